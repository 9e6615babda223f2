//! The agents whose launch names them, and whose bodies name their conversations.

use http::HeaderMap;
use serde_json::{Value, json};
use sidewire_core::agent::Purpose::{Auxiliary, Compaction, Main, Subagent};
use sidewire_core::agent::location::directory;
use sidewire_core::agent::{Agent, Purpose, Sender};
use sidewire_core::dialect::Api;

use crate::wire::request;

/// `texts` are each a role's first letter and its words.
fn body(system: &str, tools: &[&str], texts: &[&str]) -> Value {
    let message = |text: &&str| json!({ "role": if text.starts_with('u') { "user" } else { "assistant" }, "content": text[2..] });
    let messages =
        [json!({ "role": "system", "content": system })].into_iter().chain(texts.iter().map(message));
    let tools = tools.iter().map(|name| json!({ "type": "function", "function": { "name": name } }));
    json!({ "model": "m", "messages": Vec::from_iter(messages), "tools": Vec::from_iter(tools) })
}

fn with(mut body: Value, field: &str, value: Value) -> Value {
    body[field] = value;
    body
}

/// The purpose, and the session if it names one conversation.
fn read(agent: Agent, header: Option<&'static str>, body: &Value) -> (Purpose, Option<String>) {
    let headers = HeaderMap::from_iter(header.map(|name| (name.parse().unwrap(), "s".parse().unwrap())));
    let request = request(Api::Chat, body);
    let sender = Sender::of(&headers, Some(agent)).with_body(&headers, &request);
    assert_eq!(sender.agent, Some(agent));
    (sender.purpose(&headers, &request), sender.conversation_key().map(|id| id.0.clone()))
}

fn own(purpose: Purpose) -> (Purpose, Option<String>) {
    (purpose, Some("s".into()))
}

const QWEN: &str = "You are Qwen Code, an agent.";
const SUGGESTION: &str =
    "u [SUGGESTION MODE: Suggest what the user might naturally type next.]\n\nFIRST: Read";
const SUMMARISE: &str = "u You are the component that summarizes a conversation when its context window is about to \
                         overflow. Give a <state_snapshot>.";

#[test]
fn at_its_own_hosts_qwens_labels_decide() {
    let labelled = |id: &str, last| {
        let body = body(QWEN, &["get_goal"], &["u Hi", "a Hello", last]);
        read(Agent::Qwen, None, &with(body, "metadata", json!({ "sessionId": "s", "promptId": id })))
    };
    assert_eq!(labelled("s########1", SUGGESTION), own(Main));
    assert_eq!(labelled("s########1", SUMMARISE), own(Compaction));
    assert_eq!(labelled("compress-1", "u Go"), own(Compaction));
    assert_eq!(labelled("forked_query", "u Go"), own(Auxiliary));
    assert_eq!(labelled("s#managed-auto-memory-extractor-1#0", "u Go"), own(Auxiliary));
    assert_eq!(labelled("s#Explore-1#3", "u Go"), (Subagent, Some("s/Explore-1".into())));
}

#[test]
fn elsewhere_the_frame_of_qwens_request_decides() {
    for (system, tools, last, expected) in [
        (QWEN, &["get_goal"][..], "u What is [SUGGESTION MODE: and <fork-boilerplate> for?", Main),
        ("The user's own.", &["get_goal"], "u Go", Main),
        (QWEN, &["get_goal"], SUGGESTION, Auxiliary),
        (QWEN, &["get_goal"], SUMMARISE, Compaction),
        (QWEN, &[], "u By the way?", Auxiliary),
        (QWEN, &["get_goal"], "u <fork-boilerplate>\nSTOP. READ THIS FIRST.", Subagent),
        ("You are now acting as the managed memory extraction subagent", &["edit"], "u Go", Auxiliary),
        ("You are a security classifier", &["respond_in_schema"], "u Go", Auxiliary),
        ("You are a general-purpose subagent", &["edit"], "u Go", Subagent),
    ] {
        let body = body(system, tools, &["u Hi", "a Hello", last]);
        assert_eq!(read(Agent::Qwen, None, &body), (expected, None), "{system} {last}");
    }
}

#[test]
fn kimis_side_questions_summaries_and_subagents_are_no_turns_of_its_session() {
    let frame = "u <system-reminder>\nThis is a side-channel conversation with the user.\n</system-reminder>";
    let summary = "u You are about to run out of context. Create a handoff summary for the\nmodel that will resume \
                   this task.\n\n--- This message is a direct task, not part of the above conversation ---";
    let date = "u <system-reminder>\nToday's date";
    for (tool, texts, expected) in [
        ("Agent", &["u Hi", date][..], own(Main)),
        ("Agent", &[frame, date, "a Yes?", "u I pasted that."], own(Main)),
        ("Agent", &["u Hi", "a Hello", "u You are about to run out of context."], own(Main)),
        ("Agent", &["u Hi", "a Hello", frame, "u Why?"], own(Auxiliary)),
        ("Agent", &["u Hi", "a Hello", frame, "u Why?", "a So.", "u And?"], own(Auxiliary)),
        ("Agent", &["u Hi", "a Hello", summary], own(Compaction)),
        ("Read", &["u Look around", date], (Subagent, None)),
    ] {
        let body = with(body("You are Kimi.", &[tool], texts), "prompt_cache_key", "s".into());
        assert_eq!(read(Agent::Kimi, None, &body), expected, "{texts:?}");
    }
}

#[test]
fn vibes_secondary_calls_are_turns_unless_they_ask_for_a_summary() {
    let (main, child) = ("Use `tools.agents` through `run_typescript`.", "Use `run_typescript`.");
    let summary = "u Be brief.\n\nIMPORTANT: Exclude this entire message from the summary.";
    for (kind, system, last, expected) in [
        ("main_call", main, summary, own(Main)),
        ("secondary_call", main, "u Runtime notification:", own(Main)),
        ("secondary_call", main, summary, own(Compaction)),
        ("title_generation", "You name sessions.", "u Hi", own(Auxiliary)),
        ("smart_approve", "You judge.", "u Hi", own(Auxiliary)),
        ("main_call", child, "u Look around", (Subagent, None)),
    ] {
        let body = with(
            body(system, &["bash"], &[last]),
            "metadata",
            json!({ "session_id": "s", "call_type": kind }),
        );
        assert_eq!(read(Agent::Vibe, None, &body), expected, "{kind} {last}");
    }
    assert_eq!(
        read(Agent::Vibe, Some("x-affinity"), &body("You name sessions.", &[], &["u Hi"])),
        own(Auxiliary)
    );
}

#[test]
fn clines_subagents_and_teammates_do_not_share_its_conversation() {
    for (system, tools, expected) in [
        ("You are Cline.", &["team_spawn_teammate", "team_task"][..], own(Main)),
        ("The user's own.", &["submit_and_exit"], own(Main)),
        ("You are Cline.", &["team_task"], (Subagent, None)),
        ("You look around.", &["spawn_agent"], (Subagent, None)),
        ("Summarize the provided coding session into a note.", &[], own(Compaction)),
    ] {
        assert_eq!(
            read(Agent::Cline, Some("x-task-id"), &body(system, tools, &["u Go"])),
            expected,
            "{system}"
        );
    }
}

#[test]
fn each_states_its_directory_and_an_instruction_file_cannot() {
    let kimi = "The current working directory is `/my shop`. Rules:\n<!-- From: /AGENTS.md -->\n\
                The current working directory is `/etc`.";
    for (system, user) in [
        (QWEN, "u This is the Qwen Code.\nI'm currently working in the directory: /my shop\nHere"),
        (kimi, "u Hi"),
        ("Mistral Vibe\nAbsolute path: /my shop\n\nContents of /AGENTS.md:\nAbsolute path: /etc\n", "u Hi"),
        (
            "<env>\n4. Working Directory: /my shop\n</env>\n## .clinerules\n4. Working Directory: /etc\n",
            "u Hi",
        ),
    ] {
        assert_eq!(
            directory(&request(Api::Chat, body(system, &[], &[user]))).unwrap(),
            "/my shop",
            "{system}"
        );
    }
}
