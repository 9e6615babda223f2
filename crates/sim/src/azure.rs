//! What Azure adds to Chat Completions.

use serde_json::{Value, json};

use crate::stage::{Event, Reply};

fn verdicts() -> Value {
    let safe = json!({"filtered": false, "severity": "safe"});
    json!([{"prompt_index": 0, "content_filter_results": {"hate": safe, "self_harm": safe, "sexual": safe, "violence": safe}}])
}

/// The content filter's chunk, which opens a stream.
pub(crate) fn filter_chunk(model: &str) -> Event {
    Event::new(json!({
        "choices": [], "created": 0, "id": "", "model": model, "object": "", "prompt_filter_results": verdicts(),
    }))
}

pub(crate) fn chat(mut reply: Reply) -> Reply {
    reply.whole["prompt_filter_results"] = verdicts();
    reply.events.insert(0, filter_chunk(""));
    reply
}
