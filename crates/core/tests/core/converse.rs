//! Converse's replies, cache points and alternating roles.

use std::sync::Arc;

use serde_json::{Value, json};
use sidewire_core::cause::Cause;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::{Cut, Reply};
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::miss::difference::compare;
use sidewire_core::fork::Fork;

use crate::wire::{NOT_SEEN, request, sent, streamed, whole};

fn point() -> Value {
    json!({"cachePoint": {"type": "default", "ttl": "1h"}})
}

fn turn(role: &str, content: Value) -> Value {
    json!({"role": role, "content": content})
}

fn to(model: &str, body: Value) -> Request {
    request(Api::Converse, body).sent_to(&format!("/model/{model}/converse"))
}

fn claude(body: Value) -> Request {
    to("us.anthropic.claude-opus-4-6-v1", body)
}

fn forked(request: Request, reply: &Reply) -> Value {
    sent(&Fork::new(Arc::new(request), reply, "Why?"))["messages"].take()
}

fn delta(index: u64, delta: Value) -> Value {
    json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}})
}

fn call(index: u64, id: &str) -> Value {
    json!({"contentBlockStart": {"contentBlockIndex": index, "start": {"toolUse": {"toolUseId": id, "name": "ls"}}}})
}

#[test]
fn signed_reasoning_and_whole_calls_are_replayed_and_the_question_joins_their_results() {
    let reasoning = |index, key: &str, text| delta(index, json!({"reasoningContent": {key: text}}));
    let events = [
        reasoning(0, "text", "h"),
        reasoning(0, "text", "m"),
        reasoning(0, "signature", "s"),
        reasoning(1, "redactedContent", "YQ=="),
        reasoning(1, "redactedContent", "Yg=="),
        reasoning(2, "text", "unsigned"),
        delta(3, json!({"text": "\n"})),
        call(4, "whole"),
        call(5, "cut"),
        delta(5, json!({"toolUse": {"input": "{\"a"}})),
        json!({"messageStop": {"stopReason": "max_tokens"}}),
        json!({"metadata": {"usage": {"inputTokens": 1}}}),
    ];
    assert!(!streamed(Api::Converse, &events[..11]).succeeded(), "its usage is still to come");
    let reply = streamed(Api::Converse, &events);
    assert_eq!(reply.cut(), Some(&Cut::OutputLimit));
    let said = json!([{"reasoningContent": {"reasoningText": {"text": "hm", "signature": "s"}}},
        {"reasoningContent": {"redactedContent": "YWI="}}, {"toolUse": {"toolUseId": "whole", "name": "ls", "input": {}}}]);
    let result = json!({"toolResult": {"toolUseId": "whole", "content": [{"text": NOT_SEEN}]}});
    let first = turn("user", json!([{"text": "a"}, point()]));
    assert_eq!(
        forked(claude(json!({"messages": [first]})), &reply),
        json!([first, turn("assistant", said), turn("user", json!([result, {"text": "Why?"}, point()]))])
    );
}

#[test]
fn roles_alternate_whichever_the_history_ends_in_and_what_was_sent_stays() {
    let history = ["user", "assistant"].map(|role| turn(role, json!([{"text": "a"}])));
    for known in [1, 2] {
        let messages = forked(claude(json!({"messages": history[..known]})), &Reply::new(Api::Converse));
        let messages = messages.as_array().unwrap();
        assert_eq!((&messages[..known], messages.len()), (&history[..known], known * 2 + 1));
        assert!(messages.iter().zip(history.iter().cycle()).all(|(ours, like)| ours["role"] == like["role"]));
    }
}

#[test]
fn with_four_points_the_oldest_in_the_history_gives_way() {
    let [marked, plain] = [json!([{"text": "a"}, point()]), json!([{"text": "a"}])];
    let body = json!({"system": [{"text": "s"}, point()], "toolConfig": {"tools": [{"toolSpec": {"name": "ls"}}, point()]},
        "messages": [turn("user", marked.clone()), turn("assistant", plain), turn("user", marked)]});
    let messages = forked(claude(body), &Reply::new(Api::Converse));
    let has_point = messages.as_array().unwrap().iter().map(|it| it.to_string().contains("cachePoint"));
    assert_eq!(Vec::from_iter(has_point), [false, false, true, false, true]);
}

#[test]
fn nova_gets_no_point_after_a_result() {
    let call = json!({"toolUse": {"toolUseId": "t", "name": "ls", "input": {}}});
    let reply = whole(
        Api::Converse,
        json!({"output": {"message": turn("assistant", json!([call]))}, "stopReason": "tool_use"}),
    );
    let body = json!({"messages": [turn("user", json!([{"text": "a"}, point()]))]});
    let mut fork = Fork::new(Arc::new(to("amazon.nova-pro-v1:0", body)), &reply, "Why?");
    fork.advance(&reply, |_| Ok(String::new()), None);
    let last = json!([{"toolResult": {"toolUseId": "t", "content": [{"text": "(No output.)"}]}}]);
    assert_eq!(sent(&fork)["messages"][4], turn("user", last));
}

#[test]
fn points_may_move_anywhere_but_out_of_reach() {
    let tool = json!({"toolSpec": {"name": "ls"}});
    let before =
        claude(json!({"system": [{"text": "s"}, point(), {"text": "t"}], "toolConfig": {"tools": [tool]},
        "messages": [turn("user", json!([{"text": "a"}, point()]))]}));
    let cause = |blocks: usize, choice: Value| {
        let messages = [
            turn("user", json!([{"text": "a"}])),
            turn("assistant", vec![json!({"text": "b"}); blocks].into()),
            turn("user", json!([{"text": "c"}, point()])),
        ];
        let tools = json!({"tools": [tool, point()], "toolChoice": choice});
        let after = claude(
            json!({"system": [{"text": "s"}, {"text": "t"}], "toolConfig": tools, "messages": messages}),
        );
        compare(&before, &after).map(|finding| finding.cause)
    };
    assert_eq!(cause(18, json!({"auto": {}})), None);
    assert_eq!(cause(19, Value::Null), Some(Cause::Lookback));
    assert_eq!(cause(1, json!({"any": {}})), Some(Cause::Options));
}

#[test]
fn writes_are_split_by_their_lifetime() {
    let details = json!([{"ttl": "1h", "inputTokens": 30}, {"ttl": "5m", "inputTokens": 10}]);
    let usage = json!({"inputTokens": 1, "cacheReadInputTokens": 2, "cacheWriteInputTokens": 40, "cacheDetails": details});
    let reply = whole(Api::Converse, json!({"usage": usage, "serviceTier": {"type": "flex"}}));
    let usage = reply.progress.usage.unwrap();
    assert_eq!((usage.last().prompt(), usage.last().cache_write_long), (43, 30));
    assert_eq!(usage.service_tier.as_deref(), Some("flex"));
}

#[test]
fn a_hosted_interpreter_is_removed_and_search_is_not() {
    let [search, code] =
        ["nova_grounding", "nova_code_interpreter"].map(|name| json!({"systemTool": {"name": name}}));
    let mut request = claude(json!({"messages": [], "toolConfig": {"tools": [search, code]}}));
    assert_eq!(request.disable_acting_tools().as_deref(), Some("nova_code_interpreter"));
    let refresh: Value = serde_json::from_slice(&request.refresh().unwrap()).unwrap();
    assert_eq!(
        refresh,
        json!({"messages": [], "toolConfig": {"tools": [search]}, "inferenceConfig": {"maxTokens": 1}})
    );
}
