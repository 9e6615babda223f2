//! The lines in which every client shows what the gateway does with a conversation.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::display::{count, one_line};
use crate::{Conversation, Replay, Section, Status};

/// One conversation in words, by topic.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ContextViews {
    pub status: Vec<String>,
    pub continuation: Vec<String>,
    pub manifest: Vec<String>,
    pub health: Vec<String>,
}

impl ContextViews {
    pub fn new(status: &Status, conversation: Option<&Conversation>) -> Self {
        let of = |lines: fn(&Conversation) -> Vec<String>| {
            conversation.map_or_else(|| vec!["sidewire has seen no request of this session.".into()], lines)
        };
        let consent = [format!("Continuation: {}", status.continuation.summary())];
        let off = status.continuation.off.iter().map(|off| format!("Continuation is off on {off}"));
        let mut health = vec![format!("Gateway: sidewire {} on {}", status.version, status.url)];
        health.extend(status.problems.iter().map(|problem| format!("Warning: {problem}")).chain(off.clone()));
        health.extend((health.len() == 1).then(|| "No warnings.".into()));
        let shown = |lines: Vec<String>| lines.iter().map(|line| one_line(line)).collect();
        Self {
            status: shown(of(overview)),
            continuation: shown(consent.into_iter().chain(off).chain(of(continuation)).collect()),
            manifest: shown(of(manifest)),
            health: shown(health),
        }
    }
}

fn overview(conversation: &Conversation) -> Vec<String> {
    let Conversation { id, route, api, state, requests, continuation, account, .. } = conversation;
    let model = conversation.model.as_deref().unwrap_or("no model");
    let tokens = |tokens: Option<u64>| tokens.map_or_else(|| "unknown".into(), count);
    let replay =
        conversation.replay.iter().map(|Replay { checkpoint, portable_because }| match portable_because {
            None => format!("Last request: checkpoint {checkpoint} was replayed natively"),
            Some(why) => {
                format!("Last request: checkpoint {checkpoint} went as plain-text history, because {why}")
            }
        });
    let lines = [
        format!("Conversation {id}: {model} on route {route} ({api}), {state}"),
        format!(
            "Context: {} tokens, in a window of {}",
            tokens(conversation.context_tokens),
            tokens(conversation.context_window)
        ),
        format!("Cost: {}; cache misses: {}; cache: {}", account.cost(), account.misses, account.time_left()),
        format!("Keep-warm: {}", account.warm.as_deref().unwrap_or("off")),
        format!("Requests: {requests}, of which {} went as deltas", continuation.delta),
    ];
    let quota = account.quota().map(|quota| format!("Quota: {}", quota.summary()));
    lines.into_iter().chain(quota).chain(replay).collect()
}

fn continuation(conversation: &Conversation) -> Vec<String> {
    let counts = &conversation.continuation;
    let or_none = |text: &Option<String>| text.clone().unwrap_or_else(|| "none".into());
    vec![
        format!("Profile: {}", or_none(&counts.profile)),
        format!(
            "Sent: {}",
            match counts.via.as_deref() {
                Some("socket") => "over a socket",
                Some(_) => "over HTTP, and stored at the provider",
                None => "as the agent wrote it",
            }
        ),
        format!("Requests: {} full, {} delta", counts.full, counts.delta),
        format!("Items: {} sent, {} omitted", count(counts.items_sent), count(counts.items_omitted)),
        format!("Bytes: {} sent, {} omitted", count(counts.bytes_sent), count(counts.bytes_omitted)),
        format!("State: {}", or_none(&counts.state_age_ms.map(|age| format!("{} s old", age / 1000)))),
        format!("Last sent in full because: {}", counts.last_reason.as_deref().unwrap_or("-")),
        format!("Retries: {}; last outcome: {}", counts.retries, or_none(&counts.retry_outcome)),
        format!("Warnings: {}", counts.warnings),
    ]
}

fn manifest(conversation: &Conversation) -> Vec<String> {
    let line = |Section { name, count: entries, bytes, digest }: &Section| {
        let unit = if *entries == 1 { "entry" } else { "entries" };
        format!("{name:<8}{:>7} {unit:<7}{:>13} bytes  {digest}", count(*entries), count(*bytes))
    };
    conversation.manifest.iter().map(line).collect()
}
