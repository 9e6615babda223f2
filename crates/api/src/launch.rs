//! A run of an agent, and what the gateway tells it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One run of an agent. Requests that it forwards, and those to `/@ID/ROUTE/...`, are known to come from it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Launch {
    /// Chosen by the launcher, so that it outlives a gateway: letters and digits only.
    pub id: String,
    /// The agent's command, such as `claude`, or another program's name.
    pub agent: String,
    pub directory: String,
    /// A process that every command of the agent's descends from.
    #[serde(default)]
    pub pid: Option<u32>,
    /// Nobody types into it.
    #[serde(default)]
    pub batch: bool,
    /// The session's file, for an agent that needs it to fork the session.
    #[serde(default)]
    pub log: Option<String>,
    /// A variable gives it its login, so the account that its requests name may be another.
    #[serde(default)]
    pub given_login: bool,
    /// It has options that may limit what it reads.
    #[serde(default)]
    pub restricted: bool,
    /// It answers an aside, whose ticket is its `id`. Its requests never go round the gateway.
    #[serde(default)]
    pub fork: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Attach {
    #[serde(flatten)]
    pub launch: Launch,
    /// The agent's, from which a fork takes its options. They are never saved.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// The agent's id for its one session, if it has one.
    #[serde(default)]
    pub session: Option<String>,
}

/// What the gateway tells an attached launcher.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LaunchEvent {
    Attached,
    /// The user stopped the gateway on purpose: do not start it again.
    Stopping,
    /// The user sent an aside back to one of this launch's sessions. It waits in the mailbox until it is collected.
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
    /// A model request of this launch was relayed and answered, but has no figures.
    Unread {
        reason: String,
    },
    #[serde(other)]
    Unknown,
}

impl From<Launch> for Attach {
    fn from(launch: Launch) -> Self {
        Self { launch, arguments: Vec::new(), session: None }
    }
}
