//! InvokeModel on Claude: Messages, with each event in a frame.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{LATENCY_MS, event, model_name};
use crate::fault::{Fault, refuse_if};
use crate::hosted;
use crate::json::Json;
use crate::stage::{Answer, Reply};

pub(crate) fn request(body: Json, model: &str, streams: bool) -> Result<Json, Fault> {
    refuse_if(body["stream"].is_set(), "stream: Extra inputs are not permitted")?;
    let body = hosted::messages(body, model_name(model), "bedrock-2023-05-31")?;
    Ok(body.with("stream", Json::Scalar(streams.into())))
}

/// Of a reply that does not stream.
pub(crate) fn headers(answer: &Answer) -> [(String, String); 5] {
    let usage = answer.bill.usage;
    let counts = [
        ("input-token-count", usage.input),
        ("cache-read-input-token-count", usage.cache_read),
        ("cache-write-input-token-count", usage.cache_write),
        ("output-token-count", usage.output),
        ("invocation-latency", LATENCY_MS),
    ];
    counts.map(|(name, count)| (format!("x-amzn-bedrock-{name}"), count.to_string()))
}

pub(crate) fn reply(reply: Reply, answer: &Answer) -> Reply {
    let usage = answer.bill.usage;
    let chunks = reply.events.iter().filter_map(|source| {
        let mut data = source.json();
        match source.name.as_deref() {
            Some("ping") => return None,
            // The prompt's counts are in `message_start` alone.
            Some("message_delta") if !answer.reading.prompt.compacts => {
                data["usage"] = json!({"output_tokens": usage.output});
            }
            Some("message_stop") => {
                data["amazon-bedrock-invocationMetrics"] = json!({
                    "inputTokenCount": usage.input, "outputTokenCount": usage.output,
                    "invocationLatency": LATENCY_MS, "firstByteLatency": LATENCY_MS,
                });
            }
            _ => {}
        }
        Some(event("chunk", json!({"bytes": BASE64_STANDARD.encode(data.to_string())}), source.is_text))
    });
    Reply { events: chunks.collect(), ..reply }
}
