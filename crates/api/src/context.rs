//! What the gateway does with a conversation's context, and the lines in which every client shows that.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::display::{count, one_line};
use crate::{Conversation, Replay, Status};

/// The `[continuation]` settings in force, and the routes that turned out not to support it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Consent {
    pub enabled: bool,
    pub allow_provider_storage: bool,
    pub profiles: Vec<String>,
    /// Each route with its reason.
    pub off: Vec<String>,
}

/// One conversation's counts. A refused attempt counts as sent, and as omitting nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Continuation {
    /// The profile that its newest request matched.
    pub profile: Option<String>,
    pub full: u64,
    pub delta: u64,
    pub items_sent: u64,
    pub items_omitted: u64,
    pub bytes_sent: u64,
    pub bytes_omitted: u64,
    /// Null without a chain.
    pub state_age_ms: Option<u64>,
    /// Why the newest request that was no delta was none.
    pub last_reason: Option<String>,
    pub retries: u64,
    /// What became of the newest refused attempt: `retrying`, `succeeded`, `failed` or `relayed`.
    pub retry_outcome: Option<String>,
    pub warnings: u64,
}

/// `options`, `tools`, `system` or `history`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Section {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    pub digest: String,
}

/// One conversation in words, by topic.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ContextViews {
    pub status: Vec<String>,
    pub continuation: Vec<String>,
    pub manifest: Vec<String>,
    pub health: Vec<String>,
}

impl Consent {
    pub fn summary(&self) -> String {
        match (self.enabled, self.allow_provider_storage) {
            (false, _) => "off".into(),
            (true, false) => "off: enabled, but allow_provider_storage is not set".into(),
            (true, true) if self.profiles.is_empty() => "off: no profile is listed".into(),
            (true, true) => format!("on, with provider storage allowed, for {}", self.profiles.join(", ")),
        }
    }
}

impl ContextViews {
    pub fn new(status: &Status, conversation: Option<&Conversation>) -> Self {
        let of = |lines: fn(&Conversation) -> Vec<String>| {
            conversation.map_or_else(|| vec!["No request of this session has been observed.".into()], lines)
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
                format!("Last request: checkpoint {checkpoint} went as portable history, because {why}")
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
    lines.into_iter().chain(replay).collect()
}

fn continuation(conversation: &Conversation) -> Vec<String> {
    let counts = &conversation.continuation;
    let or_none = |text: &Option<String>| text.clone().unwrap_or_else(|| "none".into());
    vec![
        format!("Profile: {}", or_none(&counts.profile)),
        format!("Attempts: {} full, {} delta", counts.full, counts.delta),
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
        format!("{name:<8}{:>7} entries{:>13} bytes  {digest}", count(*entries), count(*bytes))
    };
    conversation.manifest.iter().map(line).collect()
}
