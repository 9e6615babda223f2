//! Chat Completions deltas become one valid assistant message.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;

use crate::wire::{NOT_SEEN, appended, streamed};

fn reply(deltas: &[Value], reason: &str) -> Reply {
    let mut events: Vec<_> = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    events.push(json!({"choices": [{"finish_reason": reason}]}));
    streamed(Api::Chat, &events)
}

fn piece(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

#[test]
fn parallel_calls_are_told_apart_however_the_server_numbers_them() {
    let open = |index, id| piece(index, id, "read", "{");
    let close = |index| piece(index, "", "", "}");
    let call = |id| json!({"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}});
    let result = |id| json!({"role": "tool", "tool_call_id": id, "content": NOT_SEEN});
    let turn = json!({"role": "assistant", "content": null, "tool_calls": [call("a"), call("b")]});
    for deltas in [
        [open(Some(0), "a"), open(Some(1), "b"), close(Some(0)), close(Some(1))],
        [open(None, "a"), close(None), open(None, "b"), piece(None, "b", "", "}")],
        [open(Some(0), "a"), close(Some(0)), open(Some(0), "b"), close(Some(0))],
    ] {
        let entries = appended(Api::Chat, json!({}), &reply(&deltas, "tool_calls"));
        assert_eq!(entries, json!([turn, result("a"), result("b")]), "{deltas:?}");
    }
}

#[test]
fn signed_reasoning_and_custom_calls_are_kept() {
    let call = json!({"id": "a", "type": "custom", "custom": {"name": "exec", "input": "ls"}});
    let deltas = [
        json!({"reasoning_content": "a", "reasoning_details": [{"type": "reasoning.text", "text": "a"}]}),
        json!({"reasoning_content": "b", "reasoning_details": [{"type": "reasoning.text", "text": "b", "signature": "s"}]}),
        json!({"content": "c", "tool_calls": [call]}),
    ];
    let expected = json!({"role": "assistant", "content": "c", "reasoning_content": "ab", "tool_calls": [call],
        "reasoning_details": [{"type": "reasoning.text", "text": "ab", "signature": "s"}]});
    assert_eq!(appended(Api::Chat, json!({}), &reply(&deltas, "tool_calls"))[0], expected);
}

#[test]
fn a_truncated_call_is_left_out() {
    let reply = reply(&[json!({"content": "a"}), piece(Some(0), "a", "read", "{\"p")], "length");
    assert_eq!(appended(Api::Chat, json!({}), &reply), json!([{"role": "assistant", "content": "a"}]));
}

#[test]
fn a_made_up_turn_has_reasoning_only_where_the_provider_wants_it() {
    let turn = |model| appended(Api::Chat, json!({"model": model}), &Reply::new(Api::Chat))[0].take();
    assert_eq!(turn("deepseek-v4-pro")["reasoning_content"], "");
    assert_eq!(turn("gpt-5.5").get("reasoning_content"), None);
}

#[test]
fn a_reply_that_finishes_in_an_error_has_failed() {
    assert!(reply(&[json!({"content": "a"})], "error").failure().is_some());
}
