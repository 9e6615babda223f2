//! Who sent a request, in which of its sessions, and why. Everything particular to one agent lives here.

pub mod credential;
pub mod place;
pub(crate) mod prompt;
pub mod remedy;
pub mod side;
pub mod tools;

use http::HeaderMap;
use memchr::memmem;
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::dialect::request::{Kind, Request};
use crate::wire::json::{Json, Object};

/// Headers with this prefix are for the gateway, and never go upstream.
pub const OWN_HEADERS: &str = "x-sidewire-";
pub const SESSION_LABEL: &str = "x-sidewire-session";
const PURPOSE_LABEL: &str = "x-sidewire-purpose";
/// Marks a request that a host lends to the gateway, and names its ticket.
pub const LOAN_LABEL: &str = "x-sidewire-loan";
/// Names the checkpoint whose portable history the request carries.
pub const CHECKPOINT_LABEL: &str = "x-sidewire-checkpoint";
const CODEX_METADATA: &str = "x-codex-turn-metadata";
/// A larger item is not searched for an environment block.
const LARGEST_BLOCK: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Agent {
    Pi,
    Codex,
    Claude,
    OpenCode,
    Dsh,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::OpenCode => "opencode",
            Self::Dsh => "dsh",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Pi, Self::Codex, Self::Claude, Self::OpenCode, Self::Dsh]
            .into_iter()
            .find(|agent| agent.name() == name)
    }

    /// Whether a plug-in of sidewire's runs inside it, and listens to its launch's events.
    pub fn has_plugin(self) -> bool {
        matches!(self, Self::Pi | Self::Dsh)
    }

    pub fn warms_itself(self) -> bool {
        self == Self::Pi
    }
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
    pub session: Option<String>,
    /// The session came from [`SESSION_LABEL`].
    pub is_labelled: bool,
}

impl Sender {
    /// `launched` is the agent that the request's launch label names. It counts when a plug-in labelled the
    /// request too: other programs inherit an agent's base URL, and Pi poses as Claude Code under its login.
    pub fn of(headers: &HeaderMap, launched: Option<Agent>) -> Self {
        let has = |name| headers.contains_key(name);
        let client = |prefix| {
            ["user-agent", "originator"]
                .iter()
                .any(|name| header(headers, name).is_some_and(|value| value.starts_with(prefix)))
        };
        let agent = launched.filter(|_| has(SESSION_LABEL) || has(PURPOSE_LABEL)).or_else(|| {
            [
                (Agent::OpenCode, has("x-opencode-session-id") || client("opencode")),
                (Agent::Dsh, client("deepseek-harness/")),
                (Agent::Pi, client("pi/") || client("pi (")),
                (Agent::Claude, has("x-claude-code-session-id")),
                (Agent::Codex, has(CODEX_METADATA) || client("codex")),
            ]
            .into_iter()
            .find_map(|(agent, matches)| matches.then_some(agent))
        });
        // Most specific first: Codex's subagents share `session-id` with their parent, but not `thread-id`.
        let names = [
            SESSION_LABEL,
            "x-claude-code-session-id",
            "x-opencode-session-id",
            "x-deepseek-harness-session-id",
            "thread-id",
            "session-id",
            "session_id",
            "x-session-id",
        ];
        let session = names.iter().find_map(|name| header(headers, name)).map(|session| {
            header(headers, "x-claude-code-agent-id")
                .map_or(session.to_owned(), |agent| format!("{session}/{agent}"))
        });
        Self { agent, session, is_labelled: header(headers, SESSION_LABEL).is_some() }
    }

    /// The session, if it can be trusted to name one conversation.
    pub fn conversation_key(&self) -> Option<&str> {
        self.session.as_deref().filter(|_| self.agent.is_some() || self.is_labelled)
    }

    pub fn purpose(&self, headers: &HeaderMap, request: &Request) -> Purpose {
        if request.compacts() {
            return Purpose::Compaction;
        }
        if request.only_warms() || (self.agent.is_some() && request.output_limit() == Some(1)) {
            return Purpose::Warm;
        }
        let label = |name| header(headers, name).and_then(Purpose::claimed);
        label(PURPOSE_LABEL).unwrap_or_else(|| match self.agent {
            None => Purpose::Main,
            Some(Agent::Codex) => codex_purpose(headers, request),
            Some(Agent::Claude) => {
                label("x-claude-code-request-class").unwrap_or_else(|| claude_purpose(headers, request))
            }
            Some(Agent::Dsh) if headers.contains_key("x-deepseek-harness-compact") => Purpose::Compaction,
            Some(Agent::Pi | Agent::OpenCode | Agent::Dsh) => {
                helper_purpose(request).unwrap_or(if headers.contains_key("x-opencode-parent-session-id") {
                    Purpose::Subagent
                } else {
                    Purpose::Main
                })
            }
        })
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
}

fn codex_metadata(headers: &HeaderMap, request: &Request) -> Object {
    // On a socket the header describes only the first request, so the body's copy comes first.
    let in_body = request.fields.object("client_metadata").string(CODEX_METADATA);
    let text = in_body.or_else(|| header(headers, CODEX_METADATA).map(str::to_owned)).unwrap_or_default();
    Object::parse(&text.into()).unwrap_or_default()
}

fn codex_purpose(headers: &HeaderMap, request: &Request) -> Purpose {
    let metadata = codex_metadata(headers, request);
    match (metadata.text("request_kind").as_deref(), metadata.text("thread_source").as_deref()) {
        (Some("prewarm"), _) => Purpose::Warm,
        (Some("compaction"), _) => Purpose::Compaction,
        (Some("turn") | None, Some("subagent")) => Purpose::Subagent,
        (Some("turn") | None, Some("user") | None) if headers.contains_key("x-openai-subagent") => {
            Purpose::Subagent
        }
        (Some("turn") | None, Some("user") | None) => Purpose::Main,
        _ => Purpose::Auxiliary,
    }
}

/// For Claude Code without its hint headers.
fn claude_purpose(headers: &HeaderMap, request: &Request) -> Purpose {
    // A turn marks its newest message. `/btw` and compaction mark the history and leave their own message out.
    let side = request.history.split_last().filter(|(last, earlier)| {
        last.markers == 0 && last.kind != Kind::System && earlier.iter().any(|item| item.markers > 0)
    });
    let is_subagent = headers.contains_key("x-claude-code-agent-id")
        || request.system.first().is_some_and(|block| block.mentions("cc_is_subagent=true"));
    match side {
        Some((last, _)) if last.mentions("<summary>") => Purpose::Compaction,
        Some(_) => Purpose::Auxiliary,
        None => {
            helper_purpose(request).unwrap_or(if is_subagent { Purpose::Subagent } else { Purpose::Main })
        }
    }
}

/// Titles and flattened summaries have a system prompt of their own, with no tools and no working directory.
fn helper_purpose(request: &Request) -> Option<Purpose> {
    if request.declares_tools() || request.parent().is_some() || directory(request).is_some() {
        return None;
    }
    if request.history.iter().any(|item| item.kind == Kind::Assistant) {
        return None;
    }
    let flattened =
        request.history.iter().any(|item| item.kind == Kind::User && item.mentions("<conversation>"));
    Some(if flattened { Purpose::Compaction } else { Purpose::Auxiliary })
}

/// The working directory in the agent's own environment block. It may name a project, and is never a root for tools:
/// a project's files can influence any text.
pub fn directory(request: &Request) -> Option<String> {
    const OPENING: usize = 12;
    let opening = request.system.iter().chain(request.history.iter().take(OPENING));
    opening.filter(|item| item.json.bytes().len() <= LARGEST_BLOCK).find_map(|item| {
        let labels: &[&str] = match item.kind {
            Kind::System => &["<cwd>", "Primary working directory: ", "Working directory: "],
            Kind::User if item.mentions("<environment_context>") => &["<cwd>"],
            _ => &[],
        };
        let bytes = item.json.bytes();
        labels.iter().find_map(|label| {
            let mut stated = memmem::find_iter(bytes, label.as_bytes())
                .filter_map(|at| Some((at, path_at(&bytes[at + label.len()..], label)?)));
            // Some agents put the project's instruction files before their block, and others after it.
            let first = stated.next();
            let own = [stated.last(), first].into_iter().flatten().find(|&(at, _)| {
                let before = String::from_utf8_lossy(&bytes[..at]).replace("\\n", "\n").replace("\\\"", "\"");
                prompt::open_instruction_file(&before).is_none()
            });
            own.map(|(_, path)| path)
        })
    })
}

/// The absolute path at the start of `escaped`, the rest of a JSON string. It ends before another `label`, or a text
/// full of labels would be read once for each.
fn path_at(escaped: &[u8], label: &str) -> Option<String> {
    let escaped = escaped.strip_prefix(br"\n").unwrap_or(escaped);
    let mut end = 0;
    while !matches!(escaped.get(end..)?, [b'"', ..] | [b'\\', b'n' | b'r', ..] | [b'<', b'/', ..] | [])
        && !escaped[end..].starts_with(label.as_bytes())
    {
        end += if escaped[end] == b'\\' { 2 } else { 1 };
    }
    let path = Json::from_escaped(&escaped[..end]).text()?.into_owned();
    (path.starts_with('/') && path.len() <= 4096).then_some(path)
}
