//! Finds the conversation that the user means, and the turn on which a request of the gateway's own can build.

use std::path::Path;

use sidewire_core::agent::Purpose;
use sidewire_core::agent::credential::Credential;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use tokio::sync::watch;

use super::conversation::{Conversation, Outcome, Turn};
use super::{Basis, ExchangeId, NoBasis, Registry, next_id};
use crate::exchange::Head;

pub enum Wanted {
    /// By a unique prefix of its id.
    Prefix(String),
    /// By its host's own id.
    Session(String),
    /// The newest main one, preferring this directory's.
    Newest(Option<String>),
    /// As `Newest`, among those on one API.
    NewestOn(Api, Option<String>),
}

pub enum Lookup {
    Ready(Box<Basis>),
    /// The conversation's newest request has no reply yet. Look again when `changed` fires.
    Waiting {
        conversation: String,
        changed: watch::Receiver<()>,
    },
}

impl Registry {
    pub fn basis(&self, wanted: &Wanted) -> Result<Lookup, NoBasis> {
        let conversation = self.conversation(wanted)?;
        let id = conversation.id.clone();
        let turn = match conversation.pending.and_then(|pending| self.turn_in_flight(pending)) {
            Some(Some(turn)) => turn,
            Some(None) => return Ok(Lookup::Waiting { conversation: id, changed: self.changes.subscribe() }),
            None => conversation.observation.clone().ok_or_else(|| {
                let later = "ask again after the agent's next request";
                match conversation.outcome {
                    Outcome::Compacted => {
                        NoBasis::new(format!("conversation {id} was just compacted"), later)
                    }
                    Outcome::Moved => {
                        NoBasis::new(format!("conversation {id} has moved to another branch"), later)
                    }
                    _ => NoBasis::new(
                        format!("no request of conversation {id} has succeeded yet"),
                        "`sidewire log` shows what became of them",
                    ),
                }
            })?,
        };
        let basis = Basis::of(conversation, turn);
        let credential = self.credential(&id, &basis.turn.head).unwrap_or(basis.credential);
        Ok(Lookup::Ready(Box::new(Basis { credential, ..basis })))
    }

    /// A conversation's newest endpoint, model and credential, for a request that needs none of its history.
    pub fn access(&self, wanted: &Wanted) -> Result<Basis, NoBasis> {
        let conversation = self.conversation(wanted)?;
        let (access, request) =
            conversation.access.as_ref().zip(conversation.latest.clone()).ok_or_else(|| {
                NoBasis::new(
                    "the provider has accepted no credential of this conversation",
                    "send the agent a prompt",
                )
            })?;
        let turn = Turn { id: next_id(), head: access.head.clone(), reply: Reply::new(request.api), request };
        let mut basis = Basis::of(
            conversation,
            conversation
                .observation
                .clone()
                .filter(|own| own.request.model() == turn.request.model())
                .unwrap_or(turn),
        );
        basis.credential = self.credential(&conversation.id, &basis.turn.head).unwrap_or(basis.credential);
        Ok(basis)
    }

    /// A conversation's newest credential for the upstream of `head`. Its route may have been pointed elsewhere
    /// since, and a credential goes only where it came for.
    pub fn credential(&self, conversation: &str, head: &Head) -> Option<Credential> {
        let access = self.conversations.iter().rfind(|own| own.id == conversation)?.access.as_ref()?;
        (access.head.url.origin() == head.url.origin()).then(|| access.credential.clone())
    }

    /// The cacheable prefix of a turn, if its usage is known by now.
    pub fn cacheable(&self, id: ExchangeId) -> Option<u64> {
        let mut observations =
            self.conversations.iter().filter_map(|conversation| conversation.observation.as_ref());
        observations.find(|turn| turn.id == id)?.cacheable()
    }

    /// The host says that a session's history is no longer the observed one.
    pub fn abandon(&mut self, session: &str, outcome: Outcome) {
        for conversation in
            self.conversations.iter_mut().filter(|own| own.sender.session.as_deref() == Some(session))
        {
            conversation.pending = None;
            conversation.abandon(next_id(), outcome);
        }
        self.changes.send_replace(());
    }

    pub(super) fn conversation(&self, wanted: &Wanted) -> Result<&Conversation, NoBasis> {
        match wanted {
            Wanted::Prefix(prefix) => self.by_prefix(prefix),
            Wanted::Session(session) => self
                .listed()
                .rfind(|conversation| conversation.sender.session.as_ref() == Some(session))
                .ok_or_else(|| {
                    NoBasis::new("no request of this session has been observed", "send the agent a prompt")
                }),
            Wanted::Newest(directory) => self.newest(None, directory.as_deref()),
            Wanted::NewestOn(api, directory) => self.newest(Some(*api), directory.as_deref()),
        }
    }

    fn listed(&self) -> impl DoubleEndedIterator<Item = &Conversation> {
        self.conversations.iter().filter(|conversation| conversation.purpose.is_some())
    }

    /// `Some(None)` while the exchange is open but its reply has not begun.
    fn turn_in_flight(&self, id: ExchangeId) -> Option<Option<Turn>> {
        let exchange = self.exchanges.get(&id)?;
        let request = &exchange.asked.as_ref()?.request;
        let reply = exchange.reply().filter(|reply| reply.progress.begun);
        Some(reply.map(|reply| Turn {
            id,
            head: exchange.head.clone(),
            request: request.clone(),
            reply: reply.clone(),
        }))
    }

    fn by_prefix(&self, prefix: &str) -> Result<&Conversation, NoBasis> {
        let wanted = prefix.trim().to_lowercase();
        let reason = match self
            .listed()
            .filter(|conversation| conversation.id.starts_with(&wanted))
            .collect::<Vec<_>>()[..]
        {
            [only] => return Ok(only),
            [] => format!("no conversation in memory has an id that starts with {prefix:?}"),
            ref several => {
                format!("{prefix:?} is ambiguous: it starts the ids of {} conversations", several.len())
            }
        };
        Err(NoBasis::new(reason, "`sidewire status` lists them"))
    }

    fn newest(&self, api: Option<Api>, directory: Option<&str>) -> Result<&Conversation, NoBasis> {
        let main = self.conversations.iter().filter(|conversation| {
            conversation.purpose == Some(Purpose::Main)
                && (api.is_none() || api == conversation.latest.as_ref().map(|latest| latest.api))
        });
        let newest = main.max_by_key(|conversation| {
            let own = conversation.directory();
            let around =
                own.filter(|own| directory.is_some_and(|directory| Path::new(directory).starts_with(own)));
            let only_failed = conversation.pending.is_none()
                && conversation.observation.is_none()
                && conversation.outcome == Outcome::Failed;
            (around.map(str::len), !only_failed, conversation.updated)
        });
        newest.ok_or_else(|| self.nothing_observed())
    }

    fn nothing_observed(&self) -> NoBasis {
        match &self.last_unread {
            Some(cause) => NoBasis::new(
                format!(
                    "no conversation has been observed: the last request was relayed but not understood, because {cause}"
                ),
                "`sidewire log` shows it",
            ),
            None => NoBasis::new(
                "no conversation has been observed since the gateway started",
                "start an agent with `sidewire run AGENT`, send it a prompt, and ask again",
            ),
        }
    }
}
