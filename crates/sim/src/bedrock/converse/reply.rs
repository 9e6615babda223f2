//! Translates a Messages reply.

use serde_json::{Value, json};

use crate::bedrock::{LATENCY_MS, event};
use crate::stage::{Answer, Event, Reply};

/// The cache's counts are there only if the request has a cache point.
fn usage(answer: &Answer) -> Value {
    let (usage, long) = (answer.bill.usage, answer.bill.long_write);
    let mut report = json!({
        "inputTokens": usage.input, "outputTokens": usage.output, "totalTokens": usage.prompt() + usage.output,
        "serverToolUsage": {},
    });
    if !answer.reading.plan.lookups.is_empty() {
        for (kind, count) in [("Read", usage.cache_read), ("Write", usage.cache_write)] {
            report[format!("cache{kind}InputTokens")] = count.into();
            report[format!("cache{kind}InputTokenCount")] = count.into();
        }
    }
    if usage.cache_write > 0 {
        let writes =
            [("1h", long), ("5m", usage.cache_write - long)].into_iter().filter(|(_, count)| *count > 0);
        report["cacheDetails"] =
            writes.map(|(ttl, count)| json!({"ttl": ttl, "inputTokens": count})).collect();
    }
    report
}

fn block(block: &Value) -> Value {
    match block["type"].as_str() {
        Some("tool_use") => {
            json!({"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}})
        }
        Some("thinking") => {
            json!({"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}})
        }
        _ => json!({"text": block["text"]}),
    }
}

fn delta(delta: &Value) -> Value {
    match delta["type"].as_str() {
        Some("input_json_delta") => json!({"toolUse": {"input": delta["partial_json"]}}),
        Some("thinking_delta") => json!({"reasoningContent": {"text": delta["thinking"]}}),
        Some("signature_delta") => json!({"reasoningContent": {"signature": delta["signature"]}}),
        _ => json!({"text": delta["text"]}),
    }
}

fn translate(source: &Event) -> Option<Event> {
    let data = source.json();
    let (index, opened) = (&data["index"], &data["content_block"]);
    let (name, payload) = match source.name.as_deref()? {
        "message_start" => ("messageStart", json!({"role": "assistant"})),
        "content_block_start" if opened["type"] == "tool_use" => {
            let start = json!({"toolUse": {"toolUseId": opened["id"], "name": opened["name"]}});
            ("contentBlockStart", json!({"contentBlockIndex": index, "start": start}))
        }
        "content_block_delta" => {
            ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta(&data["delta"])}))
        }
        "content_block_stop" => ("contentBlockStop", json!({"contentBlockIndex": index})),
        "message_delta" => ("messageStop", json!({"stopReason": data["delta"]["stop_reason"]})),
        _ => return None,
    };
    Some(event(name, payload, source.is_text))
}

pub(crate) fn reply(reply: &Reply, answer: &Answer) -> Reply {
    let mut whole = json!({"usage": usage(answer), "metrics": {"latencyMs": LATENCY_MS}});
    let metadata = event("metadata", whole.clone(), false);
    let content: Vec<_> = reply.whole["content"].as_array().into_iter().flatten().map(block).collect();
    whole["output"] = json!({"message": {"role": "assistant", "content": content}});
    whole["stopReason"] = reply.whole["stop_reason"].clone();
    Reply { events: reply.events.iter().filter_map(translate).chain([metadata]).collect(), whole }
}
