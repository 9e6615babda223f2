//! What the control API and the commands' `--json` output carry. None of it holds a credential or a handle.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Account, CompactionMode, Consent, Continuation, Miss, Replay, SearchSettings, Section};

/// Tokens as the provider reported them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
        }
    }
}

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

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub url: String,
    /// Agents that run through the gateway now.
    pub attached: Vec<Launch>,
    /// Newest first.
    pub conversations: Vec<Conversation>,
    /// Faults that the gateway is working around, such as a bad configuration file or a full disk.
    pub problems: Vec<String>,
    pub continuation: Consent,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Conversation {
    pub id: String,
    pub agent: Option<String>,
    pub directory: Option<String>,
    pub route: String,
    pub api: String,
    pub model: Option<String>,
    /// `main` or `subagent`.
    pub purpose: String,
    /// `waiting` for a reply, `replying`, running `tools`, `idle`, `failed`, `compacted`, or `moved` to another branch.
    pub state: String,
    /// The size of the newest prompt and its reply, as reported.
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub requests: u64,
    /// The host's own id for it, where it sends one.
    pub session: Option<String>,
    pub continuation: Continuation,
    pub replay: Option<Replay>,
    pub account: Account,
    /// The parts of its newest request.
    pub manifest: Vec<Section>,
    #[schema(value_type = String, format = DateTime)]
    pub updated: jiff::Timestamp,
}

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

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RouteRequest {
    /// A provider's base URL, as an agent would use it.
    pub url: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Route {
    pub name: String,
    /// The gateway path that stands for the requested URL: `/NAME`, then whatever the URL adds to the route's own.
    pub path: String,
}

/// What plug-ins need to know of the user's configuration.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HostSettings {
    /// While the agent is busy, a message that ends in a question mark is an aside.
    pub question_mark: bool,
    pub compaction: CompactionMode,
    /// In native mode, the share of the window below which history is left alone.
    pub compaction_threshold: f64,
    pub search: SearchSettings,
}

/// The body of every refusal by the control API.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub message: String,
}
