//! What the gateway does with a conversation's context.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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

impl Consent {
    pub fn summary(&self) -> String {
        match (self.enabled, self.allow_provider_storage) {
            (false, _) => "off".into(),
            (true, false) => {
                "off: enabled, but allow_provider_storage is not set; run `sidewire enable continuation`"
                    .into()
            }
            (true, true) if self.profiles.is_empty() => "off: no profile is listed".into(),
            (true, true) => format!("on, with provider storage allowed, for {}", self.profiles.join(", ")),
        }
    }
}
