//! A delta is sent only if the provider would expand it to the request.

use proptest::prelude::*;
use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::continuation::Via;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::feature::continuation::chain::{Break, Chain};

use crate::wire::{request, seeded, streamed, whole};

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn output() -> Vec<Value> {
    vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary",
               "content": [{"type": "output_text", "text": "On it. ", "annotations": [], "logprobs": []}]}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "read", "arguments": "{ \"b\": 1, \"a\": null }"}),
        json!({"type": "custom_tool_call", "id": "ctc_1", "call_id": "c2", "name": "patch", "input": "a b"}),
    ]
}

/// The same items as a terse agent writes them back.
fn echo() -> Vec<Value> {
    vec![
        json!({"type": "reasoning", "summary": [], "content": null, "encrypted_content": "sealed"}),
        json!({"role": "assistant", "phase": "commentary", "content": "On it. "}),
        json!({"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{\"b\":1,\"a\":null}"}),
        json!({"type": "custom_tool_call", "call_id": "c2", "name": "patch", "input": "a b", "status": "completed"}),
    ]
}

fn first() -> Value {
    json!({"model": "m", "store": false, "instructions": "be kind", "tools": [{"name": "read"}], "reasoning": {"effort": "high"},
           "max_output_tokens": 99, "input": [user("a"), user("b")]})
}

fn chain(reply: &Reply) -> Result<Chain, Break> {
    Chain::after(Via::Stored, &request(Api::Responses, first()), reply)
}

/// Each place that can be edited, and whether the model would notice.
const PLACES: [(&str, bool); 16] = [
    ("/model", true),
    ("/instructions", true),
    ("/tools/0/name", true),
    ("/reasoning/effort", true),
    ("/max_output_tokens", false),
    ("/input/0/content", true),
    ("/input/1/role", true),
    ("/input/2/encrypted_content", true),
    ("/input/3/content", true),
    ("/input/3/phase", true),
    ("/input/4/call_id", true),
    ("/input/4/name", true),
    ("/input/4/arguments", true),
    ("/input/5/input", true),
    ("/input/5/status", false),
    ("/input/6/content", false),
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_delta_is_sent_exactly_when_it_expands_to_the_request(
        edits in prop::collection::vec((0..PLACES.len(), "[x-z ]{0,3}"), 0..3),
        removal in prop::option::weighted(0.2, 0..8usize),
        swap in prop::option::weighted(0.2, (0..7usize, 0..7usize)),
        extra in prop::option::weighted(0.2, prop::sample::select(&["metadata", "temperature", "unknown"][..])),
    ) {
        let held = [vec![user("a"), user("b")], echo()].concat();
        let mut next = first();
        next["input"] = json!([&held[..], &[user("c"), user("d")]].concat());
        edits.iter().for_each(|(place, text)| *next.pointer_mut(PLACES[*place].0).unwrap() = text.as_str().into());
        let unmoved = next["input"].as_array().unwrap().clone();
        let input = next["input"].as_array_mut().unwrap();
        removal.map(|at| input.remove(at));
        swap.into_iter().for_each(|(a, b)| input.swap(a, b));
        let kept = input[..held.len()] == unmoved[..held.len()];
        extra.into_iter().for_each(|key| next[key] = 1.into());
        let same = kept && !edits.iter().any(|(place, _)| PLACES[*place].1) && extra.is_none_or(|key| key == "metadata");

        let reply = whole(Api::Responses, json!({"id": "resp_1", "status": "completed", "output": output()}));
        let delta = chain(&reply).ok().unwrap().delta(&request(Api::Responses, &next));
        prop_assert_eq!(delta.is_ok(), same);
        if let Ok(delta) = delta {
            next["input"].as_array_mut().unwrap().drain(..held.len());
            (next["store"], next["previous_response_id"]) = (true.into(), "resp_1".into());
            prop_assert_eq!(serde_json::from_slice::<Value>(&delta.body).unwrap(), next);
        }
    }
}

#[test]
fn a_delta_needs_something_new_and_arguments_in_their_order() {
    let reply = whole(Api::Responses, json!({"id": "resp_1", "output": output()}));
    let verdict = |echo: Vec<Value>, new: &[Value]| {
        let mut next = first();
        next["input"] = json!([&[user("a"), user("b")], &echo[..], new].concat());
        chain(&reply).ok().unwrap().delta(&request(Api::Responses, next)).err()
    };
    assert_eq!(verdict(output(), &[user("c")]), None);
    assert_eq!(verdict(echo(), &[]), Some(Break::NothingNew));
    let mut reordered = echo();
    reordered[2]["arguments"] = r#"{"a":null,"b":1}"#.into();
    assert_eq!(verdict(reordered, &[user("c")]), Some(Break::Output));
}

#[test]
fn only_a_finished_reply_with_an_id_and_output_starts_a_chain() {
    for (body, why) in [
        (json!({"output": output()}), Break::NoHandle),
        (json!({"id": "resp_1", "output": []}), Break::Unfinished),
        (json!({"id": "resp_1", "status": "incomplete", "output": output()}), Break::Unfinished),
    ] {
        assert_eq!(chain(&whole(Api::Responses, body)).err(), Some(why));
    }
}

#[test]
fn a_socket_is_not_trusted_with_reasoning_that_is_not_sealed() {
    let translated = Some(Break::Translated);
    for (seal, why) in [(json!("gAAAA"), None), (json!(null), translated), (json!("[{}]"), translated)] {
        let output = [json!({"type": "reasoning", "encrypted_content": seal})];
        let reply = whole(Api::Responses, json!({"id": "resp_1", "output": output}));
        assert_eq!(Chain::after(Via::Socket, &request(Api::Responses, first()), &reply).err(), why);
    }
}

#[test]
fn an_error_after_output_is_told_from_one_before_it() {
    let error = json!({"type": "error", "code": "previous_response_not_found"});
    for (event, producing) in [("response.in_progress", false), ("response.output_item.added", true)] {
        let reply = streamed(
            Api::Responses,
            &[json!({"type": "response.created"}), json!({"type": event}), error.clone()],
        );
        assert_eq!(reply.progress.producing, producing);
    }
}

#[test]
fn a_smaller_prompt_is_lost_history_only_if_the_provider_had_no_reason_to_shrink_it() {
    let billed = |tokens: u64| {
        let usage = json!({"input_tokens": tokens, "output_tokens": 1});
        whole(
            Api::Responses,
            json!({"id": "resp_1", "status": "completed", "output": [output()[1]], "usage": usage}),
        )
    };
    let sealed = output().remove(0);
    let withheld = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let compacting = json!([{"type": "compaction", "compact_threshold": 1000}]);
    for (reasoning, (key, value), lost) in [
        (&sealed, ("truncation", json!("disabled")), true),
        (&sealed, ("context_management", Value::Null), true),
        (&sealed, ("truncation", json!("auto")), false),
        (&sealed, ("context_management", compacting), false),
        (&withheld, ("truncation", json!("disabled")), false),
    ] {
        let with =
            |input: &[Value]| request(Api::Responses, json!({"model": "m", key: value, "input": input}));
        let input = [user("a"), reasoning.clone(), echo().remove(2), echo().remove(1), user("b")];
        let delta = Chain::after(Via::Stored, &with(&input[..3]), &billed(5000))
            .unwrap()
            .delta(&with(&input))
            .unwrap();
        assert_eq!(delta.fell_short(&billed(900)), lost, "{key} {value} {reasoning}");
    }
}
