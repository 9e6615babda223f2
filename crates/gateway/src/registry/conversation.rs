//! One conversation: its observation, the turn in flight, and the credential that its asides reuse.

use std::cell::OnceCell;
use std::sync::Arc;

use jiff::Timestamp;
use sidewire_api::Replay;
use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::{Purpose, Sender};
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::model::cacheable;

use super::books::Books;
use super::cached::Cached;
use super::chain::Continued;
use super::matching::{Origin, Outline};
use super::parents::Parents;
use super::warming::Warming;
use super::{ExchangeId, Place};
use crate::exchange::Head;

/// The output limit up to which a repeated request is a cache refresh. Responses accepts none lower.
const WARMING_LIMIT: u64 = 16;

/// A request and its reply.
#[derive(Clone)]
pub struct Turn {
    pub id: ExchangeId,
    pub head: Arc<Head>,
    pub request: Arc<Request>,
    pub reply: Reply,
}

impl Turn {
    pub fn cacheable(&self) -> Option<u64> {
        let usage = self.reply.progress.usage.as_ref()?;
        Some(cacheable(&self.request.model().unwrap_or_default(), usage.last()))
    }
}

/// How the newest turn that is over ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Answered,
    Failed,
    Compacted,
    /// The user went to another branch.
    Moved,
}

/// The newest credential that an upstream did not refuse.
pub struct Access {
    id: ExchangeId,
    pub head: Arc<Head>,
    pub credential: Credential,
}

pub struct Conversation {
    pub id: String,
    pub route: String,
    pub sender: Sender,
    pub agent: Option<String>,
    /// What the prompt says.
    pub stated_directory: Option<String>,
    pub place: Place,
    /// `None` until it has had a turn: a title's thread has an id, but is not worth listing.
    pub purpose: Option<Purpose>,
    /// The newest turn's request, whatever became of it. The next one is compared with it.
    pub latest: Option<Arc<Request>>,
    /// Of `latest`, once a request has been matched by content.
    pub outline: OnceCell<Outline>,
    /// The newest turn that succeeded.
    pub observation: Option<Turn>,
    pub pending: Option<ExchangeId>,
    pub parents: Parents,
    pub continued: Continued,
    pub replay: Option<Replay>,
    pub cached: Option<Cached>,
    pub books: Books,
    pub warming: Warming,
    pub outcome: Outcome,
    pub access: Option<Access>,
    pub requests: u64,
    pub updated: Timestamp,
    /// Turns older than this exchange may not become the observation.
    settled: ExchangeId,
    latest_size: usize,
    observed_size: usize,
}

impl Conversation {
    pub fn new(origin: &Origin<'_>) -> Self {
        Self {
            id: origin.conversation_id(),
            route: origin.head.route.clone(),
            sender: origin.sender.clone(),
            agent: origin.agent_name(),
            stated_directory: origin.directory.clone(),
            place: origin.place.clone(),
            purpose: None,
            latest: None,
            outline: OnceCell::new(),
            observation: None,
            pending: None,
            parents: Parents::default(),
            continued: Continued::default(),
            replay: None,
            cached: None,
            books: Books::default(),
            warming: Warming::default(),
            outcome: Outcome::Failed,
            access: None,
            requests: 0,
            updated: Timestamp::now(),
            settled: 0,
            latest_size: 0,
            observed_size: 0,
        }
    }

    /// Its project. Text that a project's files could supply names it only where there is no launch.
    pub fn directory(&self) -> Option<&str> {
        self.place.project().or(self.stated_directory.as_deref())
    }

    /// Whether `request` repeats the newest turn only to keep its cache entry alive.
    pub fn is_warmed_by(&self, request: &Request) -> bool {
        request.output_limit().is_some_and(|limit| limit <= WARMING_LIMIT)
            && self.latest.as_ref().filter(|_| self.observation.is_some()).is_some_and(|latest| {
                latest.output_limit() != request.output_limit()
                    && latest.history.len() == request.history.len()
                    && latest.shared_history(request) == request.history.len()
            })
    }

    pub fn begin(&mut self, id: ExchangeId, purpose: Purpose, origin: &Origin<'_>, request: Arc<Request>) {
        self.stated_directory = origin.directory.clone().or(self.stated_directory.take());
        self.place.update(&origin.place);
        self.purpose = Some(purpose);
        // Any other request is planned, which says more.
        self.replay = origin.head.checkpoint().map(|id| Replay {
            checkpoint: id.to_owned(),
            portable_because: Some("requests on a socket are not rewritten".into()),
        });
        self.latest_size = request.footprint();
        (self.latest, self.outline) = (Some(request), OnceCell::new());
        self.pending = Some(id);
        self.requests += 1;
        self.updated = Timestamp::now();
    }

    pub fn adopt(&mut self, id: ExchangeId, head: &Arc<Head>, credential: Credential) {
        if self.access.as_ref().is_none_or(|access| access.id < id) {
            self.access = Some(Access { id, head: head.clone(), credential });
        }
    }

    pub fn observe(&mut self, turn: Turn) {
        if self.end(turn.id, Outcome::Answered) {
            self.observed_size = turn.request.footprint() + turn.reply.footprint();
            self.observation = Some(turn);
        }
    }

    /// The agent has replaced its history, so an aside on the old one would answer about the past.
    pub fn abandon(&mut self, id: ExchangeId, outcome: Outcome) {
        if self.end(id, outcome) {
            self.observation = None;
            self.cached.iter_mut().for_each(|cached| cached.is_replaced |= outcome == Outcome::Compacted);
        }
    }

    pub fn fail(&mut self, id: ExchangeId) {
        if self.pending.take_if(|pending| *pending == id).is_some() {
            self.outcome = Outcome::Failed;
        }
    }

    /// False if a newer exchange has ended already.
    fn end(&mut self, id: ExchangeId, outcome: Outcome) -> bool {
        self.pending.take_if(|pending| *pending == id);
        let is_newest = id >= self.settled;
        if is_newest {
            (self.settled, self.outcome, self.updated) = (id, outcome, Timestamp::now());
        }
        is_newest
    }

    pub fn footprint(&self) -> usize {
        let shared = self
            .latest
            .as_ref()
            .zip(self.observation.as_ref())
            .is_some_and(|(a, b)| Arc::ptr_eq(a, &b.request));
        self.parents.footprint(self.observation.as_ref())
            + self.observed_size
            + if shared { 0 } else { self.latest_size }
    }
}
