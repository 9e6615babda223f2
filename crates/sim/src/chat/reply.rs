//! Encodes a turn as a completion and as its chunks.

use serde_json::{Value, json};

use super::Vendor;
use crate::stage::{Answer, Event, Reply, deltas};

fn usage(answer: &Answer, vendor: Vendor) -> Value {
    let usage = answer.bill.usage;
    let mut report = json!({
        "prompt_tokens": usage.prompt(), "completion_tokens": usage.output, "total_tokens": usage.prompt() + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens_details": {"reasoning_tokens": answer.turn.thinking_tokens()},
    });
    if answer.reading.plan.bills_writes {
        report["prompt_tokens_details"]["cache_write_tokens"] = usage.cache_write.into();
    }
    if vendor == Vendor::Automatic {
        report["prompt_cache_hit_tokens"] = usage.cache_read.into();
        report["prompt_cache_miss_tokens"] = usage.input.into();
    }
    report
}

/// The assistant message, and the deltas that build it.
fn message(answer: &Answer, vendor: Vendor) -> (Value, Vec<Value>) {
    let turn = answer.turn;
    let silent = turn.text.is_empty() && !turn.calls.is_empty();
    let mut message = json!({"role": "assistant", "content": (!silent).then_some(&turn.text)});
    let mut changes = vec![json!({"role": "assistant", "content": ""})];
    if let Some(thinking) = &turn.thinking {
        let field = if vendor == Vendor::Anthropic { "reasoning" } else { "reasoning_content" };
        message[field] = thinking.as_str().into();
        changes.extend(deltas(thinking).into_iter().map(|piece| json!({field: piece})));
    }
    changes.extend(deltas(&turn.text).into_iter().map(|piece| json!({"content": piece})));
    let mut calls = Vec::new();
    for (index, call) in turn.calls.iter().enumerate() {
        let (kind, field) = if call.custom { ("custom", "input") } else { ("function", "arguments") };
        let id = format!("call_{}_{index}", answer.id);
        calls.push(json!({"id": id, "type": kind, kind: {"name": call.name, field: call.input}}));
        // Mistral sends each call whole, and its SDK refuses a piece without a name.
        let is_whole = answer.reading.prompt.model.starts_with("mistral");
        let (first, rest) = if is_whole { (&*call.input, "") } else { ("", &*call.input) };
        changes.push(json!({"tool_calls": [{"index": index, "id": id, "type": kind, kind: {"name": call.name, field: first}}]}));
        changes.extend(
            deltas(rest)
                .into_iter()
                .map(|piece| json!({"tool_calls": [{"index": index, kind: {field: piece}}]})),
        );
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    (message, changes)
}

pub(crate) fn reply(answer: &Answer) -> Reply {
    let model = &answer.reading.prompt.model;
    let vendor = Vendor::of(model);
    let finish = match (answer.turn.truncated, answer.turn.calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    };
    let envelope = |object: &str, choices: Value, usage: Option<&Value>| json!({"id": format!("chatcmpl-{}", answer.id), "object": object, "created": 0, "model": model, "choices": choices, "usage": usage});
    let chunk = |choices, usage| envelope("chat.completion.chunk", choices, usage);
    let usage = usage(answer, vendor);
    let (message, changes) = message(answer, vendor);

    let mut events = Vec::new();
    for delta in changes {
        let is_text = delta["content"].as_str().is_some_and(|text| !text.is_empty());
        let data = chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), None);
        events.push(if is_text { Event::text(data) } else { Event::new(data) });
    }
    // DeepSeek puts usage on the finish chunk. OpenRouter, whose names have a slash, always sends it.
    let on_finish = model.starts_with("deepseek-");
    let last = json!([{"index": 0, "delta": {}, "finish_reason": finish}]);
    events.push(Event::new(chunk(last, on_finish.then_some(&usage))));
    if !on_finish && (model.contains('/') || answer.body["stream_options"]["include_usage"].is_true()) {
        events.push(Event::new(chunk(json!([]), Some(&usage))));
    }
    events.push(Event { name: None, data: "[DONE]".to_owned(), is_text: false });

    let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
    Reply { events, whole: envelope("chat.completion", choices, Some(&usage)) }
}
