//! A row of the ledger.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Miss, Quota, Usage};

/// One upstream request in the ledger.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Row {
    pub id: i64,
    /// When the request started.
    #[schema(value_type = String, format = DateTime)]
    pub time: jiff::Timestamp,
    /// Null for endpoints that carry no conversation.
    pub conversation: Option<String>,
    /// The agent's own id for the session. A subagent's rows have that of the session that started it.
    pub session: Option<String>,
    /// `main`, `subagent`, `auxiliary`, `compaction`, `warm`, `aside`, `search` or `probe`.
    pub purpose: String,
    pub agent: Option<String>,
    pub directory: Option<String>,
    pub route: String,
    /// Whose prices apply on that route, if it is known to lead to one provider.
    pub provider: Option<String>,
    /// `messages`, `responses` or `chat`; null for other endpoints.
    pub api: Option<String>,
    /// `http` or `websocket`.
    pub transport: String,
    /// The one that the reply names, or else the request.
    pub model: Option<String>,
    /// The request's, if the reply names another.
    pub requested_model: Option<String>,
    /// The HTTP status; null when the client left before there was one.
    pub status: Option<u16>,
    /// False when the client left or the upstream's reply was cut.
    pub complete: bool,
    /// The provider's error code, or why the exchange ended early. Never its message, which may quote the prompt.
    pub error: Option<String>,
    pub usage: Option<Usage>,
    /// Null when usage was not reported or the model is unpriced. On a subscription, what an API key would have paid.
    pub cost_usd: Option<f64>,
    /// The bill is not known in full: the final counts never came, or the row predates what pricing needs.
    pub estimated: bool,
    /// The subscription that paid for it, such as `Claude`, `ChatGPT` or `Copilot`.
    pub subscription: Option<String>,
    pub quota: Option<Quota>,
    /// Set when it read less from the cache than it could have.
    pub miss: Option<Miss>,
    /// For an aside or a compaction of the gateway's: an estimate of what its cache read saved.
    pub saved_usd: Option<f64>,
    /// The size of the request body that went upstream.
    pub sent_bytes: u64,
    pub duration_ms: u64,
}

impl Row {
    /// Whether a sum of known costs leaves out some or all of what it may have been billed.
    pub fn is_left_out(&self) -> bool {
        let Self { purpose, status, complete, .. } = self;
        let is_billable = || is_billable(purpose, *status, *complete, self.error.as_deref());
        let is_of_model = self.api.is_some() || self.model.is_some();
        self.estimated
            || (self.cost_usd.is_none() && (self.usage.is_some() || (is_of_model && is_billable())))
    }
}

/// Whether a model request that reported no usage is billed all the same. It is not if it never arrived, if it was
/// refused, or if it only prepared the provider for the next one.
pub fn is_billable(purpose: &str, status: Option<u16>, complete: bool, error: Option<&str>) -> bool {
    let is_refused = status.is_some_and(|status| status >= 300) || (complete && error.is_some());
    let is_unsent = matches!(error, Some("upstream_unreachable" | "request_too_large"));
    !(is_refused || is_unsent || (complete && purpose == "warm"))
}
