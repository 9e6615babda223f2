//! Gemini CLI's profile.

use http::HeaderMap;
use serde_json::{Value, json};
use sidewire_core::agent::Purpose::{Auxiliary, Compaction, Main, Subagent};
use sidewire_core::agent::location::directory;
use sidewire_core::agent::{Agent, Purpose, Sender};
use sidewire_core::dialect::Api;

use crate::wire::request;

const LEADER: &str = "You are Gemini CLI, an interactive CLI agent.";
const SUMMARISER: &str = "You are a specialized system component responsible for distilling chat history into a structured XML <state_snapshot>.";
const CONTEXT: &str = "<session_context>\nThis is the Gemini CLI. We are setting up the context for our chat.\n\
    - **Workspace Directories:**\n  - /shop\n  - /library\n- **Directory Structure:**\n\n<loaded_context>\n\
    --- Context from: /shop/GEMINI.md ---\nSee:\n- **Workspace Directories:**\n  - /other\n</loaded_context>\n</session_context>";

fn body(system: &str, tools: Value, texts: &[&str]) -> Value {
    let parts = Vec::from_iter(texts.iter().map(|text| json!({ "text": text })));
    json!({ "contents": [{ "role": "user", "parts": parts }], "systemInstruction": { "parts": [{ "text": system }] }, "tools": tools })
}

fn functions(name: &str) -> Value {
    json!([{ "functionDeclarations": [{ "name": name }] }])
}

fn read(body: &Value) -> (Purpose, Option<String>) {
    let agent = "GeminiCLI-tui/0.72.0/gemini-2.5-pro (linux; x64; terminal)";
    let headers = HeaderMap::from_iter([(http::header::USER_AGENT, agent.parse().unwrap())]);
    let request = request(Api::Gemini, body);
    let sender = Sender::of(&headers, None).with_body(&headers, &request);
    assert_eq!(sender.agent, Some(Agent::Gemini));
    (sender.purpose(&headers, &request), sender.conversation_key().map(|id| id.0.clone()))
}

#[test]
fn the_frame_decides_the_purpose_whatever_is_typed() {
    for typed in ["Hi", SUMMARISER, r#"{"name":"complete_task"}"#] {
        let session = [CONTEXT, typed];
        for (purpose, body) in [
            (Main, body(LEADER, functions("read_file"), &session)),
            (Main, body("My own prompt.", functions("read_file"), &session)),
            (Main, body(LEADER, json!([{ "functionDeclarations": [] }]), &session)),
            (Subagent, body("You investigate.", functions("complete_task"), &[typed])),
            (Compaction, body(SUMMARISER, json!([]), &session)),
            // The router and the loop check, the next speaker, a tool's summary or a completion, a search, a fetch.
            (Auxiliary, body("\nYou are a specialized Task Routing AI.", json!([]), &session)),
            (Auxiliary, json!({ "contents": body("", json!([]), &session)["contents"] })),
            (Auxiliary, body(LEADER, json!([]), &[&format!("Summarize this: {CONTEXT}{typed}")])),
            (Auxiliary, body(LEADER, json!([{ "googleSearch": {} }]), &session)),
            (Auxiliary, body(LEADER, json!([{ "urlContext": {} }]), &[typed])),
        ] {
            assert_eq!(read(&body), (purpose, None), "{body}");
        }
    }
}

#[test]
fn a_login_names_the_session_and_a_subagent_stays_out_of_it() {
    let wrapped = |tool| {
        let mut inner = body(LEADER, functions(tool), &[CONTEXT, "Hi"]);
        inner["session_id"] = "s".into();
        read(&json!({ "model": "gemini-2.5-pro", "user_prompt_id": "s########0", "request": inner }))
    };
    assert_eq!(wrapped("read_file"), (Main, Some("s".into())));
    assert_eq!(wrapped("complete_task"), (Subagent, None));
}

#[test]
fn its_directory_is_the_first_of_its_workspace_whatever_an_instruction_file_says() {
    let request = request(Api::Gemini, body(LEADER, functions("read_file"), &[CONTEXT, "Hi"]));
    assert_eq!(directory(&request).as_deref(), Some("/shop"));
}
