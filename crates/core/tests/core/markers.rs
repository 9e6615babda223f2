//! The cache markers of a fork or a compacted span read all that the agent cached, and are never more than four.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::feature::checkpoint::compaction::Span;

use crate::wire::{fork, request, sent, whole};

/// A text block for each character: `.` unmarked, `5` marked for five minutes, `h` for an hour.
fn blocks(pattern: &str) -> Vec<Value> {
    let block = |mark| match mark {
        '.' => json!({"type": "text", "text": "a"}),
        _ => {
            json!({"type": "text", "text": "a", "cache_control": {"ttl": if mark == 'h' { "1h" } else { "5m" }}})
        }
    };
    pattern.chars().map(block).collect()
}

fn observed(system: &str, history: &str) -> Value {
    let messages: Vec<_> =
        blocks(history).iter().map(|block| json!({"role": "user", "content": [block]})).collect();
    json!({"system": blocks(system), "messages": messages})
}

fn automatic(system: &str, history: &str) -> Value {
    let mut body = observed(system, history);
    body["cache_control"] = json!({"ttl": "5m"});
    body
}

fn reply(length: usize) -> Reply {
    whole(Api::Messages, json!({"content": blocks(&".".repeat(length))}))
}

/// The pattern of a body's history, a character for the last block of each message.
fn pattern(body: &Value) -> String {
    let mark = |message: &Value| match message["content"].as_array().unwrap().last().unwrap()["cache_control"]
        ["ttl"]
        .as_str()
    {
        Some("1h") => 'h',
        Some(_) => '5',
        None => '.',
    };
    body["messages"].as_array().unwrap().iter().map(mark).collect()
}

fn after(observed: Value, reply_length: usize) -> String {
    pattern(&sent(&fork(Api::Messages, observed, &reply(reply_length))))
}

#[test]
fn a_free_slot_marks_the_question_and_the_agents_marker_stays() {
    assert_eq!(after(observed("55", ".5"), 30), ".5.5");
}

#[test]
fn a_history_without_markers_gets_none() {
    assert_eq!(after(observed("5", ".."), 1), "....");
}

#[test]
fn with_four_in_use_the_oldest_in_the_history_gives_way() {
    assert_eq!(after(observed("55", "55"), 30), ".5.5");
}

#[test]
fn the_only_marker_in_the_history_moves_only_within_the_lookback() {
    assert_eq!(after(observed("555", "5"), 18), "..5");
    assert_eq!(after(observed("555", "5"), 19), "5..");
}

#[test]
fn a_long_lifetime_never_follows_a_short_one() {
    assert_eq!(after(observed("h", "h5"), 1), "h5.5");
    assert_eq!(after(observed("hh", "h"), 1), "h.h");
}

#[test]
fn a_top_level_marker_is_pinned_only_when_its_old_place_is_out_of_reach() {
    assert_eq!(after(automatic("5", "."), 18), "...");
    assert_eq!(after(automatic("5", "."), 19), "5..");
    assert_eq!(after(automatic("555", "."), 19), "...");
}

#[test]
fn an_older_marker_gives_way_to_pin_a_top_level_one() {
    assert_eq!(after(automatic("55", "5."), 19), ".5..");
}

#[test]
fn every_round_keeps_the_last_rounds_marker_and_never_a_fifth() {
    let mut fork = fork(Api::Messages, observed("55", "5"), &reply(30));
    for round in 0..8 {
        assert_eq!(pattern(&sent(&fork)), "..".repeat(round) + "5.5");
        fork.advance(&reply(30), |_| Ok(String::new()), Some("And?"));
    }
}

#[test]
fn a_pinned_marker_evicts_a_marked_entry_and_not_just_the_first() {
    assert_eq!(after(automatic("55", ".5."), 19), "..5..");
}

#[test]
fn a_marker_inside_a_tool_result_counts_and_gives_way_and_one_in_deeper_data_does_neither() {
    let with_result = |inner: Value| {
        let mut body = observed("55", ".5");
        body["messages"][0]["content"] = json!([{"type": "tool_result", "content": [inner]}]);
        body
    };
    let data = json!({"type": "search_result", "content": blocks("5")});
    let mut marked = data.clone();
    marked["cache_control"] = json!({"ttl": "5m"});
    let fork = fork(Api::Messages, with_result(marked), &reply(1));
    assert_eq!(pattern(&sent(&fork)), ".5.5");
    assert_eq!(sent(&fork)["messages"][0], with_result(data)["messages"][0]);
}

#[test]
fn a_pinned_marker_turns_a_string_into_a_block_and_avoids_blocks_that_take_none() {
    let pinned = |content: Value| {
        let mut body = automatic("", ".");
        body["messages"][0]["content"] = content;
        sent(&fork(Api::Messages, body, &reply(19)))["messages"][0]["content"].take()
    };
    assert_eq!(pinned(json!("a")), json!(blocks("5")));
    for last in [
        json!({"type": "thinking"}),
        json!({"type": "redacted_thinking"}),
        json!({"type": "text", "text": ""}),
    ] {
        assert_eq!(pinned(json!([blocks(".")[0], last])), json!([blocks("5")[0], last]));
    }
}

#[test]
fn on_chat_completions_each_call_and_each_result_counts_towards_the_lookback() {
    for (calls, pinned) in [(9, false), (10, true)] {
        let call = |id: usize| json!({"id": id.to_string(), "function": {"name": "read", "arguments": "{}"}});
        let message = json!({"tool_calls": (0..calls).map(call).collect::<Vec<_>>()});
        let reply =
            whole(Api::Chat, json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}));
        let body = sent(&fork(Api::Chat, automatic("", "."), &reply));
        assert_eq!(body["messages"][0]["content"] == json!(blocks("5")), pinned, "{body}");
    }
}

/// The pattern of the span in a host request, whose last message only makes it a valid request.
fn span(host_request: Value) -> String {
    let span = Span::of_host_request(request(Api::Messages, host_request)).unwrap();
    pattern(&serde_json::from_slice(&span.request.to_bytes()).unwrap())
}

#[test]
fn a_span_ends_in_a_marker_like_the_last_of_the_request_that_it_was_cut_from() {
    assert_eq!(span(observed("5", "..5")), ".5");
    assert_eq!(span(observed("h", "h...")), "h.h");
    assert_eq!(span(observed("h", "h..5")), "h.5");
}

#[test]
fn a_span_is_marked_at_its_last_prompt_and_not_at_the_answer() {
    let mut host_request = observed("5", "..5");
    host_request["messages"][1]["role"] = json!("assistant");
    assert_eq!(span(host_request), "5.");
}

#[test]
fn a_span_keeps_its_own_last_marker_and_gets_none_from_an_unmarked_history() {
    assert_eq!(span(observed("h", ".h5")), ".h");
    assert_eq!(span(observed("5", "...")), "..");
}

#[test]
fn a_span_gets_a_fourth_marker_and_never_a_fifth() {
    assert_eq!(span(observed("55", "5...")), "5.5");
    assert_eq!(span(observed("555", "5...")), "5..");
}
