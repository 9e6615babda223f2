//! What an aside can be about: a conversation in memory, or a session that its agent can fork.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::display::{age, agent_title, one_line};
use crate::{Aside, Launch};

const SHORT_ID: usize = 13;
const LONGEST_NAME: usize = 60;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Session {
    pub conversation: String,
    /// The agent's own.
    pub id: Option<String>,
    /// Only the agent's files have it, so it is for a client to fill in.
    pub name: Option<String>,
    pub agent: Option<String>,
    pub directory: Option<String>,
    /// Without one it belongs to no project, and `directory` is only what its prompt says.
    pub launch: Option<Launch>,
    /// Its agent is running, and has not moved on to another session.
    pub live: bool,
    /// Nobody types into it.
    pub batch: bool,
    pub subagent: bool,
    /// One of its requests has succeeded, or its first is under way.
    pub answered: bool,
    #[schema(value_type = String, format = DateTime)]
    pub active: Timestamp,
    /// This and the rest are as its last request had them.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub service_tier: Option<String>,
    pub reasoning_summary: Option<String>,
    /// Whether the provider's search tool may reach the web, and not only its index.
    pub live_search: Option<bool>,
}

/// What the process that forks a session is to do. It ends the agent when the stream that brought this ends.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ForkJob {
    pub session: Session,
    /// Those that the session's agent was started with, if they are still known.
    pub arguments: Vec<String>,
    pub prompt: String,
}

/// The agent has ended, or could not be started.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ForkExit {
    pub ticket: String,
    pub message: String,
}

impl Session {
    /// `Claude Code · fix the parser · /home/ada/shop · active 2m ago`
    pub fn title(&self) -> String {
        let name = self.name.as_deref().map(|name| match name.char_indices().nth(LONGEST_NAME) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name.to_owned(),
        });
        let short_id = || self.id.as_ref().unwrap_or(&self.conversation).chars().take(SHORT_ID).collect();
        let parts = [
            Some(self.agent.as_deref().map_or("a client", agent_title).to_owned()),
            self.subagent.then(|| "subagent".to_owned()),
            Some(name.unwrap_or_else(short_id)),
            Some(self.directory.clone().unwrap_or_else(|| "no project".into())),
            Some(format!("active {} ago", age(self.active))),
        ];
        one_line(&Vec::from_iter(parts.into_iter().flatten()).join(" · "))
    }

    /// As [`title`](Self::title), with all that tells it from others in a list.
    pub fn entry(&self) -> String {
        let state = if self.live { "running" } else { "ended" };
        let state = self.launch.as_ref().map(|_| format!(" · {state}")).unwrap_or_default();
        format!("{}  {}{state}", self.conversation, self.title())
    }
}

impl Aside {
    pub fn is_about(&self, session: &Session) -> bool {
        self.conversation.as_ref() == Some(&session.conversation)
            || (self.directory.is_some() && self.session.is_some() && self.session == session.id)
    }

    /// Its session, or as much of that as the aside knows.
    pub fn session_among(&self, all: &[Session]) -> Session {
        all.iter().find(|session| self.is_about(session)).cloned().unwrap_or_else(|| Session {
            conversation: self.conversation.clone().unwrap_or_default(),
            id: self.session.clone(),
            agent: self.agent.clone(),
            directory: self.directory.clone(),
            active: self.updated,
            ..Session::default()
        })
    }
}
