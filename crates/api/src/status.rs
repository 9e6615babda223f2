//! The gateway and its conversations as they are now.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::failed_checks::FailedCheck;
use crate::{Account, Consent, Continuation, Launch, Quota, Replay, Section, Usage, Why};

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
    /// The newest that is known of each subscription's account.
    #[serde(default)]
    pub quota: Vec<Quota>,
    /// Features that `doctor --live` has switched off.
    #[serde(default)]
    pub failed_checks: Vec<FailedCheck>,
    /// Requests since the gateway started whose usage was recorded but whose history was not compared, for want of
    /// memory or past a limit.
    #[serde(default)]
    pub not_compared: u64,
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
    /// `waiting` for a reply, `replying`, running `tools`, `idle`, `failed`, `compacted`, `moved` to another branch,
    /// or `skipped` because its last turn could not be kept.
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
    pub updated: Timestamp,
}

/// A conversation with its newest requests, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Activity {
    pub conversation: Conversation,
    pub requests: Vec<Request>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Request {
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub purpose: String,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// As in the ledger's rows.
    #[serde(default)]
    pub estimated: bool,
    pub error: Option<String>,
    pub why: Option<Why>,
}
