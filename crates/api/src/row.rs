//! A row of the ledger.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Miss, Usage};

/// One upstream request in the ledger.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Row {
    pub id: i64,
    /// When the request started.
    #[schema(value_type = String, format = DateTime)]
    pub time: jiff::Timestamp,
    /// Null for endpoints that carry no conversation.
    pub conversation: Option<String>,
    /// `main`, `subagent`, `auxiliary`, `compaction`, `warm`, `aside`, `search` or `probe`.
    pub purpose: String,
    pub agent: Option<String>,
    pub directory: Option<String>,
    pub route: String,
    /// `messages`, `responses` or `chat`; null for other endpoints.
    pub api: Option<String>,
    /// `http` or `websocket`.
    pub transport: String,
    pub model: Option<String>,
    /// The HTTP status; null when the client left before there was one.
    pub status: Option<u16>,
    /// False when the client left or the upstream's reply was cut.
    pub complete: bool,
    /// The provider's error code, or why the exchange ended early. Never its message, which may quote the prompt.
    pub error: Option<String>,
    pub usage: Option<Usage>,
    /// Null when usage was not reported or the model is unpriced.
    pub cost_usd: Option<f64>,
    /// Set when it read less from the cache than it could have.
    pub miss: Option<Miss>,
    /// For an aside or a compaction of the gateway's: an estimate of what its cache read saved.
    pub saved_usd: Option<f64>,
    /// The size of the request body that went upstream.
    pub sent_bytes: u64,
    pub duration_ms: u64,
}
