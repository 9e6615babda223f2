//! A run of an agent, and what the gateway tells it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One run of an agent. Requests that it forwards, and those to `/@ID/ROUTE/...`, are known to come from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Launch {
    /// Chosen by the launcher, so that it outlives a gateway: letters and digits only.
    pub id: String,
    /// `pi`, `codex`, `claude`, `opencode`, `dsh`, or another program's name.
    pub agent: String,
    pub directory: String,
}

/// What the gateway tells an attached launcher.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LaunchEvent {
    Attached,
    /// The user stopped the gateway on purpose: do not start it again.
    Stopping,
    /// The user sent an aside back to one of this launch's sessions.
    SendBack {
        session: String,
        text: String,
    },
    /// A turn of one of this launch's sessions has missed the cache.
    Miss {
        session: Option<String>,
        text: String,
    },
    /// Something that the user should know now.
    Notice {
        text: String,
    },
    #[serde(other)]
    Unknown,
}
