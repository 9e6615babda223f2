//! Hosted search, and browsing with the stateful protocol.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Usage;

/// Who searches. The route and model are the host request's, else the conversation's, else the fallback's.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Caller {
    /// A conversation's id, or a unique prefix of one.
    pub conversation: Option<String>,
    /// Without `conversation` or `session`, the newest Responses conversation in this directory is preferred.
    pub directory: Option<String>,
    /// For plug-ins: the host's own id for the conversation.
    pub session: Option<String>,
    /// For plug-ins: the ticket of a request on Responses, which gives fresh credentials.
    pub loan: Option<String>,
    /// The value of the fallback's variable in the caller's environment.
    pub fallback_key: Option<String>,
    /// How the caller reaches the network, for a search that belongs to no conversation.
    pub egress: Option<crate::Egress>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Search {
    pub caller: Caller,
    pub query: String,
    pub allowed_domains: Vec<String>,
    pub blocked_domains: Vec<String>,
    /// Two letters, as in `GB`.
    pub country: Option<String>,
    pub region: Option<String>,
    pub city: Option<String>,
    /// As in `Europe/London`.
    pub timezone: Option<String>,
    /// `low`, `medium` or `high`.
    pub context_size: Option<String>,
    pub images: bool,
    /// In place of the configured one.
    pub timeout_s: Option<u64>,
}

/// The one event of a search, sent when it is over.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Searched {
    pub answer: String,
    pub sources: Vec<Source>,
    pub images: Vec<Source>,
    pub route: Option<String>,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    /// With the search fee.
    pub cost_usd: Option<f64>,
    /// Set if a subscription paid, and the cost is what an API key would have.
    pub subscription: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub url: String,
    pub title: Option<String>,
    /// The answer refers to it. Others were only consulted.
    pub cited: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Browse {
    pub caller: Caller,
    /// The text of a JSON object of commands. Without it, the route is only probed.
    pub commands: Option<String>,
}

/// The one event of a call to browse. A probe that passes has an empty output.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Browsed {
    pub output: String,
    pub error: Option<String>,
}

/// The tools that plug-ins offer, and what they need to find a credential for the fallback.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SearchSettings {
    pub enabled: bool,
    pub advanced: bool,
    pub alpha: bool,
    pub timeout_s: u64,
    pub fallback: Option<Fallback>,
    pub fallback_key_env: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Fallback {
    pub route: String,
    pub model: String,
}
