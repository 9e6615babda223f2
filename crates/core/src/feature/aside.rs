//! Asides: a side question's fork and where it is sent, made for a first question and extended for each follow-up
//! and round of tools.

mod round;
pub mod send_back;
mod start;

use std::path::{Path, PathBuf};

use sidewire_api::{AsideRequest, Tier};

pub use self::round::{Next, Question};
pub use self::start::{Concern, Start};
use crate::agent::Agent;
use crate::conversation::{HostRequest, Snapshot, View};
use crate::dialect::reply::{Reply, ToolCall};
use crate::fork::Fork;
use crate::id::{ConversationId, LaunchId, SessionId};
use crate::record::Record;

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
    /// The reply to the fork's last request, and its text. `None` before the first.
    last: Option<(Reply, String)>,
}

/// Whom an aside is about.
#[derive(Clone, Default)]
pub struct Subject {
    pub conversation: Option<ConversationId>,
    pub session: Option<SessionId>,
    pub launch: Option<LaunchId>,
    pub agent: Option<Agent>,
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

    pub fn subject(&self) -> Subject {
        let Self { snapshot, .. } = self;
        let (conversation, launch) = (snapshot.owner.conversation, snapshot.observed_head().launch_id());
        Subject { conversation, session: snapshot.session(), launch, agent: snapshot.agent() }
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
    pub fn prediction(&self) -> impl FnOnce(View<'_>) -> Option<u64> + Send + use<> {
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

    fn report(&self, record: &Record, predicted_read: Option<u64>) -> AsideRequest {
        let Record { usage, cost_usd, .. } = *record;
        let (model, forked) = (record.model.clone(), self.forked.clone());
        AsideRequest { tier: self.tier(), model, predicted_read, usage, cost_usd, forked }
    }
}
