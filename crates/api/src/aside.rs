//! Asides as the control API carries them. An aside is a log of events, which every client folds the same way.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Usage;

/// A question. Without `aside` or `follow` it starts a new aside on a fresh fork.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Ask {
    pub question: String,
    /// A conversation's id, or a unique prefix of one.
    pub conversation: Option<String>,
    /// Without `conversation`, the newest main conversation in this directory or above it, else one of no project.
    pub directory: Option<String>,
    /// For plug-ins: the host's own id for the conversation.
    pub session: Option<String>,
    /// Follow up on the aside with this id, or a unique prefix of it.
    pub aside: Option<String>,
    /// Follow up on the last aside.
    pub follow: bool,
    /// Follow up on a new fork, which has what the agent has done since and the discussion so far.
    pub refork: bool,
    /// The asker starts `sidewire internal fork` if the `question` event has a ticket.
    pub can_fork: bool,
    /// Lower the effort, if that keeps the cache.
    pub quick: bool,
    /// Go on answering after the asker has left.
    pub detached: bool,
    /// For plug-ins: the ticket of a request that the host's own client has just made for the gateway to keep.
    pub loan: Option<String>,
    /// For plug-ins: the host's extensions whose request hooks that request has not passed.
    pub unfiltered_by: Option<String>,
    /// For plug-ins: those whose hooks a rebuilt aside would skip, if they are more, as when one edits the system prompt.
    pub rebuilt_unfiltered_by: Option<String>,
    /// The asker answers `permission` events. Otherwise what needs the user's yes is refused.
    pub interactive: bool,
    /// The user lets the aside read files from now on, unless the host's permission hooks refuse.
    pub files: bool,
    /// The user accepts a cold cache, and losing it where that is the price of switching off the provider's own tools.
    pub uncached: bool,
}

/// The progress of an aside. Each question starts with `question` and ends with `done` or `failed`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AskEvent {
    Question {
        aside: String,
        text: String,
        /// The ticket for the agent's own process, if that is to answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fork: Option<String>,
    },
    /// The main request has no reply yet, so its cache entry cannot be read.
    Waiting,
    /// The provider is throttling or overloaded.
    Retrying {
        delay_ms: u64,
    },
    Text {
        text: String,
    },
    Thinking {
        text: String,
    },
    /// Something that the user should know, and need not decide.
    Notice {
        text: String,
    },
    Tool(Step),
    /// The host's permission hooks take their time over a read, and may be asking the user there.
    Consulting,
    /// The aside waits for the user's decision.
    Permission(Permission),
    /// Either wait is over, whoever ended it.
    Decided,
    /// One upstream request is over, whatever became of it after the provider accepted it.
    Request(AsideRequest),
    Done {
        answer: Answer,
    },
    Failed {
        message: String,
    },
    #[serde(other)]
    Unknown,
}

/// A tool call in an aside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub name: String,
    /// The path or pattern that it was about.
    pub subject: String,
    /// Why it gave no result.
    pub error: Option<String>,
}

/// Something that an aside does only if the user says yes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Permission {
    /// For the decision.
    pub id: String,
    /// The question to the user.
    pub text: String,
    /// `always` is a possible verdict.
    pub repeats: bool,
}

/// A host whose permission hooks can be consulted about one session, for as long as it holds the stream.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HookOffer {
    /// The host's own id.
    pub session: String,
}

/// A tool call of an aside's, for the host's permission hooks to judge.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HookCheck {
    /// For the decision.
    pub id: String,
    pub name: String,
    /// The call's arguments, as JSON text.
    pub input: String,
}

/// The user's answer to a permission, or a host's to a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub id: String,
    pub verdict: Verdict,
    /// From a host: why it refuses, or why it leaves the decision to the user.
    #[serde(default)]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    /// From the user: this read, and all others of the aside.
    Always,
    Deny,
    /// From a host: the user has to decide.
    Ask,
}

/// What a host needs to count one request of an aside.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AsideRequest {
    pub tier: Tier,
    pub model: Option<String>,
    /// The tokens that it was expected to read from the cache.
    pub predicted_read: Option<u64>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// SHA-256 of the request that was forked.
    pub forked: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// Checked to extend the request that the agent really sent.
    Exact,
    /// Built from the agent's own history, and not expected to read the cache.
    Rebuilt,
    /// Sent by the agent's own process, from its fork of the session.
    Agent,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub answer: String,
    pub aside: String,
    /// Null only for a rebuilt aside on a session that the gateway has not seen.
    pub conversation: Option<String>,
    pub tier: Tier,
    /// Why the tier is not `exact`.
    pub reason: Option<String>,
    /// The tokens that the main request, or for a follow-up the aside's last one, left in the cache; null until reported.
    pub cacheable: Option<u64>,
    /// Of the question's first request.
    pub usage: Option<Usage>,
    /// Of all the question's requests.
    pub cost_usd: Option<f64>,
    /// Set if a subscription paid, and the cost is what an API key would have.
    pub subscription: Option<String>,
    /// The user stopped it, and `answer` is what had arrived.
    pub stopped: bool,
    /// Why the provider ended it early, if it did.
    #[serde(default)]
    pub cut: Option<String>,
    /// The effort was lowered.
    pub quick: bool,
}

/// An aside in the gateway's memory, or a saved one.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Aside {
    pub id: String,
    pub conversation: Option<String>,
    #[serde(default)]
    pub agent: Option<String>,
    /// The agent's own id for the conversation.
    #[serde(default)]
    pub session: Option<String>,
    /// The project, if the conversation has one.
    #[serde(default)]
    pub directory: Option<String>,
    /// The first one.
    pub question: String,
    pub questions: u64,
    pub replying: bool,
    #[schema(value_type = String, format = DateTime)]
    pub updated: jiff::Timestamp,
}

/// What to send back in place of the whole discussion.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SendBack {
    pub text: Option<String>,
}

/// What became of sending an aside back to its agent.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SentBack {
    /// False if the agent has no way to take it.
    pub delivered: bool,
    /// Its session is not running, and gets it once it is resumed.
    #[serde(default)]
    pub waits: bool,
    /// The discussion, framed for the agent.
    pub text: String,
}

/// Something that happened in a host's session, which the wire shows late or never.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SessionEvent {
    /// The host's own id.
    pub session: String,
    pub kind: SessionEventKind,
    /// Where the session works now, if the host says so.
    #[serde(default)]
    pub directory: Option<String>,
    /// For `opened`, the launch's id.
    #[serde(default)]
    pub launch: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionEventKind {
    /// The user has sent a prompt. The answer carries what was sent back since the last one.
    Prompt,
    /// The agent has had a reply. The answer to this and to `prompt` carries the misses that the user has yet to see.
    Replied,
    Compacted,
    /// The user moved to another branch.
    Moved,
    /// The user switched to another session.
    Left,
    /// The launch has started or resumed it.
    Opened,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct SessionReply {
    pub sent_back: Vec<String>,
    #[serde(default)]
    pub misses: Vec<String>,
}
