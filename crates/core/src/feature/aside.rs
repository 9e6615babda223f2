//! Asides: a side question's fork and where it is sent, made for a first question and extended for each follow-up
//! and round of tools.

mod agent;
mod cold;
mod prompt;
mod round;
pub mod send_back;
mod start;
mod tally;

use std::path::{Path, PathBuf};

use sidewire_api::Tier;

pub use self::agent::{Admission, AgentFork, Response, Withheld};
pub use self::cold::{Cache, Cold};
pub use self::round::{Next, Question};
pub use self::start::{Concern, Observed, Start};
pub use self::tally::Tally;
use crate::agent::Agent;
use crate::conversation::{HostRequest, Snapshot, View};
use crate::dialect::reply::{Reply, ToolCall};
use crate::fork::Fork;
use crate::id::{ConversationId, SessionId};
use crate::settings::Settings;

const NOT_RUN: &str = "This call was not run.";

#[derive(Clone)]
pub struct Thread {
    snapshot: Snapshot,
    fork: Fork,
    /// Why it is built from the host's request.
    rebuilt: Option<String>,
    /// The provider's tools, if switching them off has cost the cache.
    disabled: Option<String>,
    /// Where tools may read, or why nowhere.
    directory: Result<PathBuf, String>,
    /// SHA-256 of the request that was forked.
    forked: String,
    /// The first question as the model gets it, if the fork can be made again with that in another place.
    opening: Option<String>,
    /// The reply to the fork's last request, and its text. `None` before the first.
    last: Option<(Reply, String)>,
}

/// Whom an aside is about.
pub struct Subject {
    pub conversation: Option<ConversationId>,
    pub session: Option<SessionId>,
    pub agent: Option<Agent>,
    /// Its project, if it has a launch.
    pub directory: Option<String>,
}

impl Thread {
    /// Appends the last reply and the new question, and takes the freshest credential there is.
    pub fn follow_up(
        mut self,
        view: View<'_>,
        question: &str,
        host: Option<&HostRequest>,
    ) -> Result<Self, String> {
        self.snapshot = match host {
            Some(host) => self
                .snapshot
                .with_credential_of(host)
                .map_err(|why| format!("{}; ask a new question", why.reason))?,
            None => {
                let snapshot = view.with_newest_credential(self.snapshot);
                snapshot.may_reuse_credential(view.settings).map(|()| snapshot)?
            }
        };
        match &self.last {
            Some((reply, _)) if reply.succeeded() => {
                self.fork.advance(reply, |_| Err(NOT_RUN.into()), Some(question))
            }
            last => self.fork.advance_stopped(last.as_ref().map_or("", |(_, text)| text), question),
        }
        Ok(self)
    }

    pub fn needs_login_consent(&self, settings: &Settings) -> bool {
        self.snapshot.may_reuse_credential(settings).is_err()
    }

    pub fn is_subscription(&self) -> bool {
        self.snapshot.observed_head().subscription().is_some()
    }

    pub fn subject(&self) -> Subject {
        let Self { snapshot, .. } = self;
        let directory = snapshot.observed_head().launch.as_ref().and(snapshot.owner.directory.clone());
        Subject {
            conversation: snapshot.owner.conversation,
            session: snapshot.session(),
            agent: snapshot.agent(),
            directory,
        }
    }

    /// Where tools may read, or why nowhere.
    pub fn directory(&self) -> Result<&Path, &str> {
        self.directory.as_deref().map_err(String::as_str)
    }

    /// `call` as the agent's tool would take it. `None` if the agent has declared no such tool.
    pub fn declared_call(&self, call: &ToolCall) -> Option<ToolCall> {
        self.fork.declared_call(call)
    }

    /// The bytes that holding it costs.
    pub fn footprint(&self) -> usize {
        self.fork.footprint()
    }

    /// Reads what the next request should find in the cache. The main reply may have ended, and reported its usage,
    /// since the fork was made, so this is best asked late.
    pub fn prediction(&self) -> impl FnOnce(View<'_>) -> Option<u64> + Clone + Send + use<> {
        let (turn, conversation) = (self.snapshot.turn.clone(), self.snapshot.owner.conversation);
        let after_last = self.last.as_ref().and_then(|(reply, _)| reply.cacheable(self.snapshot.observed()));
        move |view| {
            let observed = conversation.and_then(|id| view.conversation(id)?.observation.as_ref());
            after_last.or_else(|| observed.filter(|it| it.id == turn.id)?.cacheable()).or(turn.cacheable())
        }
    }

    /// Why it is not expected to read the cache; `None` if it is exact.
    fn reason(&self) -> Option<String> {
        self.rebuilt.clone().or_else(|| self.disabled.as_ref().map(|tools| format!("switched off {tools}")))
    }

    fn tier(&self) -> Tier {
        if self.reason().is_some() { Tier::Rebuilt } else { Tier::Exact }
    }
}
