//! A chain of deltas, expanded link by link, is the request that an agent without handles would have sent.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;

use crate::wire::{request, seeded, streamed};

#[derive(Debug, Clone)]
struct Step {
    /// The earlier step that it continues, so that chains branch.
    parent: Index,
    said: Vec<&'static str>,
    /// On Messages its last entry has a cache marker. On Responses it only warms the cache.
    special: bool,
    /// It sends its instructions and tools again.
    restates: bool,
    reasons: bool,
    answer: &'static str,
    calls: usize,
}

fn step() -> impl Strategy<Value = Step> {
    let text = || select(&["a", "é😀", "\"quoted\"\n", "cache_control"][..]);
    (any::<(Index, bool, bool, bool)>(), vec(text(), 1..4), text(), 0..3usize).prop_map(
        |((parent, special, restates, reasons), said, answer, calls)| Step {
            parent,
            said,
            special,
            restates,
            reasons,
            answer,
            calls,
        },
    )
}

/// A request, the entries that its reply adds to the history, and the events of that reply.
struct Exchange {
    body: Value,
    output: Vec<Value>,
    events: Vec<Value>,
}

fn on_messages(step: &Step, parent: Option<usize>) -> Exchange {
    let user = |text| json!({"role": "user", "content": [{"type": "text", "text": text}]});
    let mut entries: Vec<Value> = step.said.iter().map(user).collect();
    if step.special {
        entries.last_mut().unwrap()["content"][0]["cache_control"] = json!({"type": "ephemeral"});
    }
    let thread = parent.map_or(
        json!({"type": "create"}),
        |parent| json!({"type": "continue", "previous_message_id": format!("msg_{parent}")}),
    );
    let mut body = json!({"model": "m", "thread": thread, "messages": entries});
    if parent.is_none() || step.restates {
        (body["system"], body["tools"]) = (json!("Be brief."), json!([{"name": "read"}]));
    }
    let thinking = step.reasons.then(|| json!({"type": "thinking", "thinking": "hm", "signature": "sig"}));
    let call = |id| json!({"type": "tool_use", "id": format!("call_{id}"), "name": "read", "input": {}});
    let text = json!({"type": "text", "text": step.answer});
    let blocks: Vec<Value> = thinking.into_iter().chain([text]).chain((0..step.calls).map(call)).collect();
    let start =
        |(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block});
    let events = [json!({"type": "message_start"})].into_iter().chain(blocks.iter().enumerate().map(start));
    let events = events.chain([json!({"type": "message_stop"})]).collect();
    Exchange { body, output: vec![json!({"role": "assistant", "content": blocks})], events }
}

fn on_responses(step: &Step, parent: Option<usize>) -> Exchange {
    let entries: Vec<Value> = step.said.iter().map(|text| json!({"role": "user", "content": text})).collect();
    let mut body = json!({"type": "response.create", "model": "m", "store": false, "input": entries});
    if let Some(parent) = parent {
        body["previous_response_id"] = format!("resp_{parent}").into();
    }
    if step.restates {
        (body["instructions"], body["tools"]) = (json!("Be brief."), json!([{"name": "read"}]));
    }
    let reasoning = step.reasons.then(|| json!({"type": "reasoning", "encrypted_content": "sealed"}));
    let call = |id| json!({"type": "function_call", "call_id": format!("call_{id}"), "arguments": "{}"});
    let content = json!([{"type": "output_text", "text": step.answer}]);
    let text = json!({"type": "message", "role": "assistant", "content": content});
    let mut output: Vec<Value> =
        reasoning.into_iter().chain([text]).chain((0..step.calls).map(call)).collect();
    if step.special {
        body["generate"] = false.into();
        output.clear();
    }
    let done =
        |(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let end = json!({"type": "response.completed", "response": {}});
    let events = output.iter().enumerate().map(done).chain([end]).collect();
    Exchange { body, output, events }
}

/// The whole request that `delta` means after `earlier`, worked out on decoded values.
fn meaning(api: Api, delta: &Value, mut earlier: Vec<Value>) -> Value {
    let mut whole = delta.clone();
    let ties = ["thread", "previous_response_id", "type", "generate"];
    whole.as_object_mut().unwrap().retain(|key, _| !ties.contains(&key.as_str()));
    let added = delta[history_key(api)].as_array().unwrap();
    if api == Api::Messages {
        (whole["system"], whole["tools"]) = (json!("Be brief."), json!([{"name": "read"}]));
        if added.iter().any(|entry| entry["content"][0].get("cache_control").is_some()) {
            let blocks = earlier.iter_mut().filter_map(|entry| entry["content"][0].as_object_mut());
            blocks.for_each(|block| drop(block.remove("cache_control")));
        }
    } else {
        // A socket streams without being asked to.
        whole["stream"] = true.into();
    }
    whole[history_key(api)] = [&earlier[..], added].concat().into();
    whole
}

fn history_key(api: Api) -> &'static str {
    if api == Api::Messages { "messages" } else { "input" }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn expanding_a_delta_restores_the_history(
        api in select(&[Api::Messages, Api::Responses][..]),
        steps in vec(step(), 2..8),
    ) {
        let mut turns: Vec<(Request, Reply, Vec<Value>)> = Vec::new();
        for step in &steps {
            let parent = (!turns.is_empty()).then(|| step.parent.index(turns.len()));
            let exchange = if api == Api::Messages { on_messages } else { on_responses }(step, parent);
            let (mut whole, mut expected) = (request(api, &exchange.body), exchange.body.clone());
            prop_assert_eq!(whole.parent().is_some(), parent.is_some());
            if let Some((before, reply, history)) = parent.map(|parent| &turns[parent]) {
                (whole, expected) = (whole.expand(before, reply), meaning(api, &expected, history.clone()));
                prop_assert_eq!(&serde_json::from_slice::<Value>(&whole.to_bytes()).unwrap(), &expected);
                let plain = request(api, &expected);
                let digests = |it: &Request| it.items().map(|item| (item.digest, item.markers)).collect::<Vec<_>>();
                prop_assert_eq!(digests(&whole), digests(&plain));
            }
            let history = [&expected[history_key(api)].as_array().unwrap()[..], &exchange.output].concat();
            turns.push((whole, streamed(api, &exchange.events), history));
        }
    }
}
