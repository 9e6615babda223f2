//! Encodes a turn as a message and as its stream.

use serde_json::{Value, json};

use crate::stage::{Answer, Event, Reply, deltas};

/// A content block: finished, as it starts, and the deltas in between.
struct Content {
    whole: Value,
    start: Value,
    deltas: Vec<Value>,
}

fn pieces(kind: &str, field: &str, text: &str) -> Vec<Value> {
    deltas(text).into_iter().map(|piece| json!({"type": kind, field: piece})).collect()
}

/// A compaction that fails is a reply without content.
fn compaction(answer: &Answer) -> Option<Content> {
    let Answer { id, turn, reading, .. } = answer;
    let signature = reading.seal.sign(id, &turn.text);
    (!turn.text.is_empty() && !turn.truncated).then(|| Content {
        whole: json!({"type": "compaction", "content": turn.text, "signature": signature}),
        start: json!({"type": "compaction", "content": null, "signature": signature}),
        deltas: vec![json!({"type": "compaction_delta", "content": turn.text, "encrypted_content": null})],
    })
}

fn content(answer: &Answer) -> Vec<Content> {
    let Answer { id, turn, .. } = answer;
    if answer.reading.prompt.compacts {
        return compaction(answer).into_iter().collect();
    }
    let mut blocks = Vec::new();
    if let Some(thinking) = &turn.thinking {
        let shown = if answer.body["thinking"]["display"].str() == "omitted" { "" } else { thinking };
        let signature = answer.reading.seal.sign(id, shown);
        let mut deltas = pieces("thinking_delta", "thinking", shown);
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        blocks.push(Content {
            whole: json!({"type": "thinking", "thinking": shown, "signature": signature}),
            start: json!({"type": "thinking", "thinking": "", "signature": ""}),
            deltas,
        });
    }
    if !turn.text.is_empty() {
        blocks.push(Content {
            whole: json!({"type": "text", "text": turn.text}),
            start: json!({"type": "text", "text": ""}),
            deltas: pieces("text_delta", "text", &turn.text),
        });
    }
    for (index, call) in turn.calls.iter().enumerate() {
        let input = if call.custom { json!({"input": call.input}).to_string() } else { call.input.clone() };
        let start = json!({
            "type": "tool_use", "id": format!("toolu_{id}_{index}"), "name": call.name,
            "input": {}, "caller": {"type": "direct"},
        });
        let mut whole = start.clone();
        if let Ok(parsed) = serde_json::from_str(&input) {
            whole["input"] = parsed;
        }
        blocks.push(Content { whole, start, deltas: pieces("input_json_delta", "partial_json", &input) });
    }
    blocks
}

pub(crate) fn reply(answer: &Answer) -> Reply {
    let Answer { turn, bill, reading, .. } = answer;
    let stop_reason = match (turn.truncated, turn.calls.is_empty()) {
        (true, _) => "max_tokens",
        (false, _) if reading.prompt.compacts && !turn.text.is_empty() => "compaction",
        (false, true) => "end_turn",
        (false, false) => "tool_use",
    };
    let mut totals = json!({
        "input_tokens": bill.usage.input,
        "cache_read_input_tokens": bill.usage.cache_read,
        "cache_creation_input_tokens": bill.usage.cache_write,
        "output_tokens": bill.usage.output,
    });
    if reading.prompt.compacts {
        // The top level leaves a compaction out.
        totals["type"] = "compaction".into();
        totals = json!({"input_tokens": 0, "output_tokens": 0, "iterations": [totals]});
    }
    let mut message = json!({
        "id": format!("msg_{}", answer.id), "type": "message", "role": "assistant", "model": reading.prompt.model,
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": totals,
    });
    message["usage"]["output_tokens"] = bill.usage.output.min(1).into();
    message["usage"]["service_tier"] = "standard".into();
    message["usage"]["cache_creation"] = json!({
        "ephemeral_5m_input_tokens": bill.usage.cache_write - bill.long_write,
        "ephemeral_1h_input_tokens": bill.long_write,
    });
    if !reading.transformations.is_empty() {
        message["input_transformations"] = reading.transformations.clone().into();
    }

    let content = content(answer);
    let mut events = vec![
        Event::new(json!({"type": "message_start", "message": message})),
        Event::new(json!({"type": "ping"})),
    ];
    for (index, block) in content.iter().enumerate() {
        events.push(Event::new(
            json!({"type": "content_block_start", "index": index, "content_block": block.start}),
        ));
        events.extend(block.deltas.iter().map(|delta| Event {
            is_text: delta["type"] == "text_delta",
            ..Event::new(json!({"type": "content_block_delta", "index": index, "delta": delta}))
        }));
        events.push(Event::new(json!({"type": "content_block_stop", "index": index})));
    }
    let delta = json!({"stop_reason": stop_reason, "stop_sequence": null});
    events.push(Event::new(json!({"type": "message_delta", "delta": delta, "usage": totals})));
    events.push(Event::new(json!({"type": "message_stop"})));

    message["content"] = content.into_iter().map(|block| block.whole).collect();
    message["stop_reason"] = stop_reason.into();
    message["usage"]["output_tokens"] = bill.usage.output.into();
    Reply { events, whole: message }
}
