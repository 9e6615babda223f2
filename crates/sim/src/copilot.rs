//! What GitHub Copilot adds to the three plain APIs: the cost of each reply.

use serde_json::{Value, json};

use crate::azure;
use crate::prompt::Api;
use crate::stage::{Answer, Event, Reply};

const BATCH: u64 = 1_000_000;

/// Every model costs $1.75 for a million input tokens, but for GPT-4o, which a plan includes. A dollar is 10^11 units.
fn cost(answer: &Answer) -> Value {
    let usage = answer.bill.usage;
    let is_billed = !answer.reading.prompt.model.starts_with("gpt-4o");
    let kinds = [
        ("input", usage.input, 175_000),
        ("cache_read", usage.cache_read, 17_500),
        ("cache_write", usage.cache_write, 218_750),
        ("output", usage.output, 1_400_000),
    ]
    .map(|(kind, count, rate)| (kind, count, rate * u64::from(is_billed)));
    let details = kinds.map(|(kind, count, rate)| {
        json!({"batch_size": BATCH, "cost_per_batch": rate * BATCH, "token_count": count, "token_type": kind})
    });
    let total: u64 = kinds.iter().map(|(_, count, rate)| count * rate).sum();
    json!({"token_details": details, "total_nano_aiu": total})
}

pub(crate) fn reply(mut reply: Reply, api: Api, answer: &Answer) -> Reply {
    let cost = cost(answer);
    if api == Api::Chat {
        // Usage is on the finish chunk, not on one of its own.
        reply.events.retain(|event| event.json()["choices"] != json!([]));
        reply.events.insert(0, azure::filter_chunk(&answer.reading.prompt.model));
    }
    // `message_stop` and `[DONE]` follow the event that has it.
    let at = reply.events.len() - if api == Api::Responses { 1 } else { 2 };
    let mut data = reply.events[at].json();
    data["copilot_usage"] = cost.clone();
    if api == Api::Chat {
        data["usage"] = reply.whole["usage"].clone();
    }
    reply.events[at] = Event::new(data);
    reply.whole["copilot_usage"] = cost;
    reply
}
