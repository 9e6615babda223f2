//! What the gateway does with a conversation's context.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The `[continuation]` settings in force, and the routes that turned out not to support it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Consent {
    pub enabled: bool,
    pub allow_provider_storage: bool,
    /// Where handles may be stored.
    pub profiles: Vec<String>,
    /// Where sockets are tried. `*/*` is every route.
    #[serde(default)]
    pub socket_profiles: Vec<String>,
    /// Each route with its reason.
    pub off: Vec<String>,
}

/// One conversation's counts. A refused attempt counts as sent, and as omitting nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Continuation {
    /// The profile that its newest request matched.
    pub profile: Option<String>,
    /// How its newest request went: `socket`, `stored`, or null for the agent's own bytes.
    #[serde(default)]
    pub via: Option<String>,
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
        let sockets = self.socket_profiles.join(", ").replace("*/*", "every route");
        let stored = if self.allow_provider_storage { self.profiles.join(", ") } else { String::new() };
        match (&*sockets, &*stored) {
            _ if !self.enabled => "off".into(),
            ("", "") if self.profiles.is_empty() => "off: no profile is listed".into(),
            ("", "") => "off: sockets is false, and allow_provider_storage is not set".into(),
            (_, "") => format!("on, over sockets with nothing stored, for {sockets}"),
            ("", _) => format!("on, with provider storage allowed, for {stored}"),
            _ => {
                format!("on, with provider storage allowed, for {stored}; sockets come first, for {sockets}")
            }
        }
    }
}
