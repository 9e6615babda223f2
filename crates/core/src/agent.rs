//! Who sent a request, in which of its sessions, and why.
//!
//! All that is particular to one agent is in its profile: a file, and a line in the list below. An unknown client may
//! borrow any agent's headers, tool names or prompt, so those are looked up in every profile.

mod claude;
mod cline;
mod codex;
mod copilot;
mod dsh;
mod gemini;
mod kilo;
mod kimi;
mod opencode;
mod pi;
mod qwen;
mod vibe;

pub mod credential;
mod helper;
pub mod location;
mod profile;
pub(crate) mod prompt;
pub mod remedy;
pub mod side;
pub mod tools;

use http::HeaderMap;
use strum::{EnumString, IntoStaticStr, VariantArray};

use self::profile::{Profile, Thread};
use crate::dialect::reply::Failure;
use crate::dialect::request::Request;
use crate::id::SessionId;

/// Headers with this prefix are for the gateway, and never go upstream.
pub const LABEL_PREFIX: &str = "x-sidewire-";
pub const SESSION_LABEL: &str = "x-sidewire-session";
const PURPOSE_LABEL: &str = "x-sidewire-purpose";
/// Names the session that started a subagent's.
const PARENT_LABEL: &str = "x-sidewire-parent";
/// Marks a host request, which the gateway keeps instead of relaying, and names its ticket.
pub const HOST_REQUEST_LABEL: &str = "x-sidewire-loan";
/// Names the checkpoint whose portable history the request carries.
pub const CHECKPOINT_LABEL: &str = "x-sidewire-checkpoint";
/// Session headers that are no one agent's. They are less specific than those of the profiles.
const COMMON_SESSION_HEADERS: [&str; 3] = ["session-id", "session_id", "x-session-id"];

macro_rules! agents {
    ($($agent:ident => $profile:path,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr, EnumString, VariantArray)]
        #[strum(serialize_all = "lowercase")]
        pub enum Agent {
            $($agent,)*
        }

        impl Agent {
            fn profile(self) -> &'static Profile {
                match self {
                    $(Self::$agent => &$profile,)*
                }
            }
        }
    };
}

// Where several profiles fit a request, the earliest counts.
agents! {
    Pi => pi::PROFILE,
    Claude => claude::PROFILE,
    Kilo => kilo::PROFILE,
    OpenCode => opencode::PROFILE,
    Dsh => dsh::PROFILE,
    Codex => codex::PROFILE,
    Gemini => gemini::PROFILE,
    Qwen => qwen::PROFILE,
    Kimi => kimi::PROFILE,
    Vibe => vibe::PROFILE,
    Cline => cline::PROFILE,
    Copilot => copilot::PROFILE,
}

impl Agent {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// Whether its plug-in delivers what the gateway tells its launch.
    pub fn takes_launch_events(self) -> bool {
        self.profile().takes_launch_events
    }

    pub fn judges_reads(self) -> bool {
        self.profile().judges_reads
    }

    /// Whether its own process can answer an aside.
    pub fn forks(self) -> bool {
        self.profile().forks
    }

    /// Whether its fork may be given a call to this tool, if the call only reads.
    pub(crate) fn fork_runs(self, tool: &str) -> bool {
        !self.profile().fork_would_ask || self.profile().tools.iter().any(|(name, _)| *name == tool)
    }

    /// The account of its stored login, if `request` names one.
    pub(crate) fn account(self, request: &Request) -> Option<String> {
        (self.profile().account)(request)
    }

    pub(crate) fn model(self, headers: &HeaderMap, request: &Request, on_wire: String) -> String {
        (self.profile().model)(headers, request, on_wire)
    }

    pub(crate) fn is_batch(self, headers: &HeaderMap) -> bool {
        (self.profile().is_batch)(headers)
    }

    pub(crate) fn mends(self, refusal: &Failure) -> bool {
        self.profile().mended_refusal.is_some_and(|words| refusal.message.contains(words))
    }

    pub(crate) fn limit_fills_window(self) -> bool {
        self.profile().limit_fills_window
    }

    pub(crate) fn warms_itself(self) -> bool {
        self.profile().warms_itself
    }

    /// Whether the headers alone do not say which conversation a request belongs to.
    pub(crate) fn names_thread_in_body(self) -> bool {
        self.profile().thread.is_some()
    }

    pub(crate) fn is_known_by_launch(self) -> bool {
        self.profile().is_known_by_launch
    }

    fn recognised(headers: &HeaderMap) -> Option<Self> {
        let fitting = Self::ALL.iter().copied().filter(|agent| agent.profile().signs.are_in(headers));
        fitting.min_by_key(|agent| agent.profile().signs.are_imitated)
    }
}

fn profiles() -> impl Iterator<Item = &'static Profile> {
    Agent::ALL.iter().map(|agent| agent.profile())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Main,
    Subagent,
    /// Titles, the agent's own side questions, and endpoints that carry no conversation.
    Auxiliary,
    Compaction,
    Warm,
    Aside,
    Search,
    /// A tiny request that finds out what a route can do.
    Probe,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The purposes that a client may claim.
    fn claimed(name: &str) -> Option<Self> {
        name.parse().ok().filter(|purpose| !matches!(purpose, Self::Search | Self::Probe))
    }

    /// Whether it moves a conversation forward, and so can become its observation.
    pub fn is_turn(self) -> bool {
        matches!(self, Self::Main | Self::Subagent)
    }
}

/// What a request's headers say about its sender.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sender {
    pub agent: Option<Agent>,
    /// The sender's own id for the conversation. An unknown client may share one between conversations.
    pub session: Option<SessionId>,
    /// The session that started this one, if it is a subagent's.
    pub parent: Option<SessionId>,
    /// The session came from [`SESSION_LABEL`].
    pub is_labelled: bool,
    /// Several subagents may send this session.
    pub is_shared: bool,
}

impl Sender {
    /// `launched` is the agent that the request's launch label names. It counts when a plug-in labelled the
    /// request too: other programs inherit an agent's base URL, and Pi poses as Claude Code under its login.
    pub fn of(headers: &HeaderMap, launched: Option<Agent>) -> Self {
        let is_from_plugin = headers.contains_key(SESSION_LABEL) || headers.contains_key(PURPOSE_LABEL);
        let agent = launched
            .filter(|agent| is_from_plugin || agent.is_known_by_launch())
            .or_else(|| Agent::recognised(headers));
        let label = header(headers, SESSION_LABEL);
        let mut names = profiles().filter_map(|profile| profile.session_header).chain(COMMON_SESSION_HEADERS);
        let named = label.or_else(|| names.find_map(|name| header(headers, name)));
        let subagent = profiles().find_map(|profile| header(headers, profile.subagent_header?));
        let mut names = profiles().filter_map(|profile| profile.parent_header).chain([PARENT_LABEL]);
        let parent = names.find_map(|name| header(headers, name)).or(subagent.and(named));
        let session = named.map(|session| {
            SessionId(subagent.map_or(session.to_owned(), |subagent| format!("{session}/{subagent}")))
        });
        let parent = parent.map(|parent| SessionId(parent.into()));
        Self { agent, session, parent, is_labelled: label.is_some(), is_shared: false }
    }

    /// With what the body adds.
    pub fn with_body(self, headers: &HeaderMap, request: &Request) -> Self {
        let thread = self.agent.and_then(|agent| agent.profile().thread).filter(|_| !self.is_labelled);
        match thread.map(|thread| thread(headers, request)) {
            Some(Thread { session: Some(session), subagent: Some(subagent), is_shared }) => {
                let own = SessionId(format!("{session}/{subagent}"));
                Self { session: Some(own), parent: Some(SessionId(session)), is_shared, ..self }
            }
            Some(Thread { session: Some(session), .. }) => Self { session: Some(SessionId(session)), ..self },
            Some(Thread { is_shared, .. }) => Self { is_shared, ..self },
            None => self,
        }
    }

    /// The session, if it can be trusted to name one conversation.
    pub fn conversation_key(&self) -> Option<&SessionId> {
        self.session.as_ref().filter(|_| (self.agent.is_some() || self.is_labelled) && !self.is_shared)
    }

    pub fn purpose(&self, headers: &HeaderMap, request: &Request) -> Purpose {
        if request.compacts() {
            return Purpose::Compaction;
        }
        if request.only_warms() || (self.agent.is_some() && request.output_limit() == Some(1)) {
            return Purpose::Warm;
        }
        let by_profile =
            || self.agent.map_or(Purpose::Main, |agent| (agent.profile().purpose)(headers, request));
        header(headers, PURPOSE_LABEL).and_then(Purpose::claimed).unwrap_or_else(by_profile)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
}
