//! Compaction as a host asks for it, and the checkpoint that the host keeps.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Usage;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CompactionMode {
    #[default]
    Host,
    Summary,
    Native,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Compact {
    pub session: String,
    /// The ticket of a host request that holds the span, and then one user message that is left out.
    pub loan: Option<String>,
    /// Without `loan`, the span is the conversation's last turn, provided that its prompt had this many tokens.
    pub last_prompt: Option<u64>,
    /// The model's context window, in tokens.
    pub window: u64,
    /// What the user wants the summary to focus on.
    pub instructions: Option<String>,
    /// Asks for ordinary text, whatever the mode.
    #[serde(default)]
    pub summary_only: bool,
    /// The checkpoint whose portable history opens the span.
    pub previous: Option<Checkpoint>,
}

/// The one event of a compaction, sent when it is over.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Compacted {
    /// For the host's visible history: a summary, or the checkpoint's marker. Null on failure.
    pub summary: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    pub error: Option<String>,
    /// Of all its requests, also those that failed.
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
}

/// A stored format: hosts keep it in their session logs, and every later release must read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Checkpoint {
    pub version: u32,
    pub id: String,
    /// With `route`, `url` and `model`, what a request must match for the checkpoint to be replayed.
    pub session: String,
    pub route: String,
    /// The endpoint, without a query.
    pub url: String,
    pub model: String,
    /// The text of a JSON array of history entries, which no host has to parse or write again.
    pub entries: String,
}

impl Checkpoint {
    pub const VERSION: u32 = 1;
}

/// How a conversation's newest request carried its checkpoint.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    pub checkpoint: String,
    /// Why it went as portable history. Null when the provider's own entry was sent.
    pub portable_because: Option<String>,
}
