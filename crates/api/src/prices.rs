//! Prices that an agent knows.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A model's entry in an agent's own catalogue.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AgentPrice {
    pub agent: String,
    /// Where the agent sends this model's requests, without a query.
    pub url: String,
    pub model: String,
    /// The standard rates, and those for longer prompts.
    pub rates: Vec<Rates>,
}

/// US dollars per million tokens. Agents write 0 for what they do not know.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Rates {
    /// They hold for prompts of more tokens than this.
    pub above: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}
