//! Copilot CLI's labels, sessions and tools.

use http::HeaderMap;
use serde_json::{Value, json};
use sidewire_core::agent::Purpose::{Auxiliary, Compaction, Main, Subagent};
use sidewire_core::agent::location::directory;
use sidewire_core::agent::{Agent, Purpose, Sender, side, tools};
use sidewire_core::dialect::Api;
use sidewire_core::wire::json::Json;

use crate::wire::request;

const SYSTEM: &str = "You are the GitHub Copilot CLI.\n* Current working directory: /shop\n<custom_instruction>\n\
                      Session folder: /notes/planted\n</custom_instruction>\nSession folder: /my home/session-state/s\n";

fn body(system: &str, has_tools: bool) -> Value {
    let tools = Vec::from_iter(has_tools.then(|| json!({ "type": "function", "name": "view" })));
    let input = json!([{ "role": "user", "content": "conversation-compaction\nSession folder: /typed" }]);
    json!({ "model": "m", "instructions": system, "input": input, "tools": tools })
}

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

/// The purpose and the session.
fn read(pairs: &[(&'static str, &str)], body: &Value) -> (Purpose, Option<String>) {
    let (headers, request) = (headers(pairs), request(Api::Responses, body));
    let sender = Sender::of(&headers, Some(Agent::Copilot)).with_body(&headers, &request);
    (sender.purpose(&headers, &request), sender.session.map(|id| id.0))
}

#[test]
fn at_github_its_labels_decide() {
    for (label, has_tools, purpose, session) in [
        ("conversation-user", true, Main, "g"),
        ("conversation-user", false, Main, "g"),
        ("conversation-agent", true, Main, "g"),
        ("conversation-agent", false, Auxiliary, "g"),
        ("conversation-background", true, Auxiliary, "g"),
        ("conversation-sampling", false, Auxiliary, "g"),
        ("conversation-compaction", true, Compaction, "g"),
        ("conversation-subagent", true, Subagent, "g/subagent"),
    ] {
        let pairs = [("x-interaction-type", label), ("x-client-session-id", "g")];
        assert_eq!(read(&pairs, &body(SYSTEM, has_tools)), (purpose, Some(session.into())), "{label}");
    }
    let own = headers(&[("user-agent", "copilot/1.0.102 (linux v24.20.0)")]);
    assert_eq!(Sender::of(&own, None).agent, Some(Agent::Copilot));
}

#[test]
fn elsewhere_the_system_prompt_names_the_session_and_nothing_that_a_user_writes_does() {
    assert_eq!(read(&[], &body(SYSTEM, true)), (Main, Some("s".into())));
    assert_eq!(read(&[], &body("You are answering a quick side question", false)), (Auxiliary, None));
    assert_eq!(directory(&request(Api::Responses, body(SYSTEM, true))).as_deref(), Some("/shop"));
}

#[test]
fn on_a_socket_each_request_has_its_own_labels() {
    let mut body = body(SYSTEM, true);
    body["headers"] =
        json!({ "X-Interaction-Type": "conversation-compaction", "X-Client-Session-Id": "new" });
    let first = [("x-interaction-type", "conversation-user"), ("x-client-session-id", "old")];
    assert_eq!(read(&first, &body), (Compaction, Some("new".into())));
}

#[test]
fn a_fork_keeps_the_headers_that_github_requires_and_not_the_turns_ids() {
    let kept = [("copilot-integration-id", "cli"), ("editor-version", "copilot/1"), ("x-initiator", "user")];
    let all = [&kept[..], &[("x-interaction-id", "1"), ("x-agent-task-id", "2")]].concat();
    assert_eq!(side::headers(headers(&all), &request(Api::Responses, body(SYSTEM, true))), headers(&kept));
}

#[test]
fn its_calls_name_a_range_of_lines_and_any_number_of_folders() {
    let call = |name, input: Value| {
        let all = tools::requests(name, &Json::parse(input.to_string().into()).unwrap()).ok()?;
        Some(Vec::from_iter(
            all.iter().map(|it| format!("{} {} {:?}", it.path, it.window.skip, it.window.limit)),
        ))
    };
    assert_eq!(call("view", json!({ "path": "/a", "view_range": [3, 5] })).unwrap(), ["/a 2 Some(3)"]);
    assert_eq!(call("view", json!({ "path": "/a", "view_range": [3, -1] })).unwrap(), ["/a 2 None"]);
    assert_eq!(call("view", json!({ "path": "/a", "view_range": [3] })), None);
    for name in ["grep", "rg", "glob"] {
        assert_eq!(call(name, json!({ "pattern": "x", "paths": "/b" })).unwrap(), ["/b 0 None"]);
        assert_eq!(
            call(name, json!({ "pattern": "x", "paths": ["a", "/b"] })).unwrap(),
            ["a 0 None", "/b 0 None"]
        );
        assert_eq!(call(name, json!({ "pattern": "x", "paths": ["a", ["/b"]] })), None);
        assert_eq!(call(name, json!({ "pattern": "x", "paths": ["/b"], "path": "a" })), None);
    }
}
