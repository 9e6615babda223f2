//! Anthropic's blocks become valid input again.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::usage::Tokens;

use crate::wire::{NOT_SEEN, appended, streamed};

fn reply(blocks: &[(Value, Vec<Value>)], stop_reason: &str) -> Reply {
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 7,
        "cache_creation": {"ephemeral_1h_input_tokens": 3}, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
    }
    let usage = json!({"input_tokens": null, "output_tokens": 9});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    streamed(Api::Messages, &events)
}

fn call(kind: &str, id: &str, pieces: &[&str]) -> (Value, Vec<Value>) {
    let deltas = pieces.iter().map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
    (json!({"type": kind, "id": id, "name": "read", "input": {}}), deltas.collect())
}

#[test]
fn signatures_unknown_blocks_and_parallel_calls_are_kept_and_each_call_is_answered() {
    let thinking = vec![json!({"thinking": "a"}), json!({"thinking": "b"}), json!({"signature": "sig"})];
    let blocks = [
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking),
        (json!({"type": "redacted_thinking", "data": "x"}), vec![]),
        (json!({"type": "text", "text": ""}), vec![]),
        (json!({"type": "novel", "k": [1]}), vec![]),
        call("tool_use", "1", &["{\"p\":", "\"q\"}"]),
        call("tool_use", "2", &[""]),
    ];
    let result =
        |id| json!({"type": "tool_result", "tool_use_id": id, "content": NOT_SEEN, "is_error": false});
    let expected = json!([
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "ab", "signature": "sig"},
            {"type": "redacted_thinking", "data": "x"},
            {"type": "novel", "k": [1]},
            {"type": "tool_use", "id": "1", "name": "read", "input": {"p": "q"}},
            {"type": "tool_use", "id": "2", "name": "read", "input": {}}]},
        {"role": "user", "content": [result("1"), result("2")]}]);
    assert_eq!(appended(Api::Messages, json!({}), &reply(&blocks, "tool_use")), expected);
}

#[test]
fn what_the_output_limit_cut_short_is_left_out() {
    let text = json!({"type": "text", "text": "a"});
    for cut in [
        call("tool_use", "1", &["{\"p\":"]),
        call("server_tool_use", "1", &["{}"]),
        (json!({"type": "thinking", "thinking": "b"}), vec![]),
    ] {
        let reply = reply(&[(text.clone(), vec![]), cut], "max_tokens");
        assert_eq!(
            appended(Api::Messages, json!({}), &reply),
            json!([{"role": "assistant", "content": [text]}])
        );
    }
}

#[test]
fn later_usage_replaces_only_the_counts_that_it_states() {
    let expected = Tokens { input: 1, cache_read: 2, cache_write: 7, cache_write_long: 3, output: 9 };
    assert_eq!(reply(&[], "end_turn").progress.usage.unwrap().total(), expected);
}

#[test]
fn an_error_inside_the_stream_fails_the_reply() {
    let events =
        [json!({"type": "message_start"}), json!({"type": "error", "error": {"type": "overloaded_error"}})];
    assert_eq!(streamed(Api::Messages, &events).failure().unwrap().code.as_deref(), Some("overloaded_error"));
}
