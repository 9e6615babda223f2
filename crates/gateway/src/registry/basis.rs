//! What a request of the gateway's own takes from a conversation: its last turn, its headers and a credential.

use std::sync::Arc;

use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::remedy::resend_history;
use sidewire_core::agent::{self, Agent, Purpose, Sender, side};
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;

use super::conversation::{Conversation, Turn};
use super::{Place, next_id};
use crate::exchange::{Entry, Head};
use crate::loans::Loan;
use sidewire_core::settings::Settings;

#[derive(Clone)]
pub struct Basis {
    /// `None` for a loan from a session that has not been observed.
    pub conversation: Option<String>,
    pub agent: Option<String>,
    pub directory: Option<String>,
    /// Empty for a loan, whose own launch says where it works.
    pub place: Place,
    /// Its reply may be unfinished.
    pub turn: Turn,
    pub credential: Credential,
}

/// Why there is nothing to build on.
#[derive(Debug, thiserror::Error)]
#[error("{reason}; {remedy}")]
pub struct NoBasis {
    pub reason: String,
    remedy: &'static str,
}

impl NoBasis {
    pub fn new(reason: impl ToString, remedy: &'static str) -> Self {
        Self { reason: reason.to_string(), remedy }
    }
}

impl Basis {
    /// With the turn's own credential.
    pub(super) fn of(conversation: &Conversation, turn: Turn) -> Self {
        Self {
            conversation: Some(conversation.id.clone()),
            agent: conversation.agent.clone(),
            directory: conversation.directory().map(str::to_owned),
            place: conversation.place.clone(),
            credential: Credential::of(&turn.head.headers),
            turn,
        }
    }

    /// A loan on its own, with no reply.
    pub fn of_loan(Loan { head, request }: Loan, conversation: Option<String>) -> Self {
        let launch = head.launch.clone();
        Self {
            conversation,
            agent: launch.as_ref().map(|launch| launch.agent.clone()),
            place: Place::default(),
            directory: launch.map(|launch| launch.directory.clone()).or_else(|| agent::directory(&request)),
            credential: Credential::of(&head.headers),
            turn: Turn { id: next_id(), head, reply: Reply::new(request.api), request: Arc::new(request) },
        }
    }

    /// With the loan's credential, if that came for the same endpoint.
    pub fn with_loan(mut self, loan: &Loan) -> Result<Self, NoBasis> {
        let (old, new) = (&self.turn.head.url, &loan.head.url);
        if old.origin() != new.origin() || old.path() != new.path() {
            return Err(NoBasis::new("the model's endpoint has changed", "send the agent a prompt"));
        }
        self.credential = Credential::of(&loan.head.headers);
        Ok(self)
    }

    /// For a request that sidewire starts without the host.
    pub fn may_reuse_credential(&self, settings: &Settings) -> Result<(), String> {
        let route = &self.turn.head.route;
        if self.head().needs_login_consent(settings) {
            return Err(format!(
                "this conversation uses a subscription login, and the provider's terms may restrict its use by other programs; to allow it, put `reuse_login = true` under [routes.{route}] in config.toml"
            ));
        }
        Ok(())
    }

    /// The observed request, without what holds for the agent's own request only.
    pub fn whole_request(&self) -> Result<Request, NoBasis> {
        let request = &self.turn.request;
        let remedy = match (request.uses_provider_conversation(), request.parent()) {
            (false, None) => return Ok(side::request(Request::clone(request))),
            (false, Some(_)) => resend_history(self.agent.as_deref().and_then(Agent::named)),
            (true, _) => "only the provider has that history, so ask in the agent itself",
        };
        Err(NoBasis::new(
            "cannot fork this conversation: the agent sent only what was new, continuing a history that the gateway has not seen",
            remedy,
        ))
    }

    pub fn session(&self) -> Option<String> {
        Sender::of(&self.turn.head.headers, None).session
    }

    /// The observed URL and headers, with the newest credential.
    pub fn head(&self) -> Head {
        let mut head = Head::clone(&self.turn.head);
        self.credential.apply(&mut head.headers);
        Head { headers: side::headers(head.headers, &self.turn.request), ..head }
    }

    pub fn entry(&self, purpose: Purpose, settings: Arc<Settings>) -> Entry {
        let mut entry = Entry::new(&self.turn.head, purpose, settings);
        entry.row.model = self.turn.request.model();
        self.charge(&mut entry);
        entry
    }

    /// Makes the row this conversation's.
    pub fn charge(&self, entry: &mut Entry) {
        entry.row.conversation = self.conversation.clone();
        (entry.row.agent, entry.row.directory) = (self.agent.clone(), self.directory.clone());
    }
}
