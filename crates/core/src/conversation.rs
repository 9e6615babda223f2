//! What the wire shows of each conversation. These are the values that features share: the [`Tracker`] alone
//! changes them, and features read them through a [`View`].

mod cache_entry;
mod cache_state;
mod exchange;
mod forms;
mod location;
mod matching;
mod memory;
mod parents;
mod snapshot;
mod socket;
mod spending;
mod store;
mod tracker;
mod view;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use self::cache_entry::{Baseline, CacheEntry};
pub(crate) use self::cache_state::CacheState;
pub(crate) use self::exchange::{Exchange, Understood};
pub use self::forms::{Attempt, Setback};
pub(crate) use self::forms::{Context, Transcript};
use self::location::Location;
use self::matching::{Identity, Origin, Outline};
use self::parents::Parents;
pub use self::snapshot::{HostRequest, Snapshot, Unavailable};
pub use self::socket::Side;
use self::spending::Spending;
pub use self::tracker::Traffic;
pub(crate) use self::tracker::{Event, Tracker};
pub use self::view::{Lookup, Selector, View};
use crate::agent::Purpose;
use crate::budget::{Excess, Held};
use crate::dialect::Api;
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Request};
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId, SessionId};
use crate::record::Owner;

/// The output limit up to which a repeated request is a cache refresh. Not every API accepts a lower one.
const REFRESH_LIMIT: u64 = 16;

/// A request and its reply.
#[derive(Clone)]
pub(crate) struct Turn {
    pub id: ExchangeId,
    pub context: Context,
    pub reply: Arc<Reply>,
}

impl Turn {
    fn without_reply(id: ExchangeId, context: Context) -> Self {
        Self { id, reply: Arc::new(Reply::new(context.request.api)), context }
    }

    pub fn cacheable(&self) -> Option<u64> {
        self.reply.cacheable(&self.context.request)
    }
}

/// How the newest turn that is over ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Answered,
    Failed,
    Compacted,
    /// The user went to another branch.
    Moved,
    /// It was recorded, but could not be kept.
    Skipped(Excess),
}

/// What the newest turn asked for. It outlasts that turn's bytes.
pub(crate) struct TurnKind {
    pub purpose: Purpose,
    pub api: Api,
    pub model: Option<String>,
}

pub(crate) struct Conversation {
    pub id: ConversationId,
    pub route: String,
    pub identity: Identity,
    /// The session that the user started: its own, or the one that it is a subagent of.
    root: Option<SessionId>,
    agent_name: Option<String>,
    /// What the prompt says.
    stated_directory: Option<String>,
    location: Location,
    /// `None` until it has had a turn: a title's thread has an id, but is not worth listing.
    pub newest: Option<TurnKind>,
    /// The newest turn's request, whatever became of it. The next one is compared with it.
    pub latest: Option<Transcript>,
    /// Of `latest`, once a request has been matched by content.
    outline: OnceCell<Outline>,
    /// The newest turn that succeeded.
    pub observation: Option<Turn>,
    /// The turns in flight that may still become the observation. A client may send several at once.
    open: BTreeSet<ExchangeId>,
    parents: Parents,
    pub cache_entry: Option<CacheEntry>,
    pub spending: Spending,
    pub outcome: Outcome,
    /// The newest request whose credential an upstream did not refuse.
    accepted: Option<(ExchangeId, Arc<Head>)>,
    pub requests: u64,
    pub updated: Timestamp,
    /// Turns older than this exchange may not become the observation.
    settled: ExchangeId,
    newest_failed: ExchangeId,
    /// The newest exchange that was not compared. What the cache held before it says nothing of any after it.
    pub skipped: ExchangeId,
    /// The bytes and the entries that it keeps, as of its last change.
    size: usize,
    entries: usize,
    /// For all but its bodies.
    held: Held,
    /// What it kept when it was found too large, and let go of its requests.
    released: Option<usize>,
}

impl Conversation {
    fn new(now: Timestamp, id: ConversationId, origin: &Origin<'_>, held: Held) -> Self {
        Self {
            id,
            route: origin.head.route.clone(),
            identity: origin.identity.clone(),
            root: None,
            agent_name: origin.agent_name(),
            stated_directory: origin.directory.clone(),
            location: origin.location.clone(),
            newest: None,
            latest: None,
            outline: OnceCell::new(),
            observation: None,
            open: BTreeSet::new(),
            parents: Parents::default(),
            cache_entry: None,
            spending: Spending::default(),
            outcome: Outcome::Failed,
            accepted: None,
            requests: 0,
            updated: now,
            settled: ExchangeId::default(),
            newest_failed: ExchangeId::default(),
            skipped: ExchangeId::default(),
            size: 0,
            entries: 0,
            held,
            released: None,
        }
    }

    /// Its project. Text that a project's files could supply names it only where there is no launch.
    fn directory(&self) -> Option<&str> {
        self.location.project().or(self.stated_directory.as_deref())
    }

    pub fn owner(&self) -> Owner {
        let directory = self.directory().map(str::to_owned);
        let session = self.root.clone().map(|SessionId(root)| root);
        Owner { conversation: Some(self.id), session, agent: self.agent_name.clone(), directory }
    }

    pub fn is_main(&self) -> bool {
        self.newest.as_ref().is_some_and(|newest| newest.purpose == Purpose::Main)
    }

    /// The turns in flight, newest first.
    pub fn open_turns(&self) -> impl Iterator<Item = ExchangeId> {
        self.open.iter().rev().copied()
    }

    /// Whether `request` repeats the newest turn only to keep its cache entry alive.
    fn is_refreshed_by(&self, request: &Request) -> bool {
        let repeats = |latest: &Request| {
            latest.output_limit() != request.output_limit()
                && latest.history.len() == request.history.len()
                && latest.shared_history(request) == request.history.len()
        };
        request.output_limit().is_some_and(|limit| limit <= REFRESH_LIMIT)
            && self.observation.is_some()
            && self.latest.as_ref().is_some_and(|latest| repeats(&latest.request))
    }

    fn begin(
        &mut self,
        now: Timestamp,
        id: ExchangeId,
        purpose: Purpose,
        origin: &Origin<'_>,
        turn: Transcript,
    ) {
        self.count(now, TurnKind { purpose, api: turn.request.api, model: turn.request.model() }, origin);
        (self.latest, self.outline, self.released) = (Some(turn), OnceCell::new(), None);
        self.open.insert(id);
        self.measure();
    }

    fn count(&mut self, now: Timestamp, turn: TurnKind, origin: &Origin<'_>) {
        self.stated_directory = origin.directory.clone().or(self.stated_directory.take());
        self.location.update(&origin.location);
        (self.newest, self.updated) = (Some(turn), now);
        self.requests += 1;
    }

    /// Lets go of what the exchange `id` has made out of date. A reply's handle still means what it did.
    fn skip(&mut self, now: Timestamp, id: ExchangeId, excess: Excess) {
        self.skipped = self.skipped.max(id);
        if self.end(now, id, Outcome::Skipped(excess)) {
            if !self.identity.is_trusted {
                self.outline();
            }
            (self.observation, self.released) = (None, None);
            self.cache_entry.take_if(|entry| entry.exchange < id);
            self.latest.take_if(|_| self.open.is_empty());
            self.measure();
        }
    }

    fn accept(&mut self, id: ExchangeId, head: &Arc<Head>) {
        if self.accepted.as_ref().is_none_or(|(newest, _)| *newest < id) {
            self.accepted = Some((id, head.clone()));
        }
    }

    fn observe(&mut self, now: Timestamp, turn: Turn) {
        if self.end(now, turn.id, Outcome::Answered) {
            if turn.id < self.newest_failed {
                self.outcome = Outcome::Failed;
            }
            self.observation = Some(turn);
        }
    }

    /// The agent has replaced its history, so an aside on the old one would answer about the past.
    fn abandon(&mut self, now: Timestamp, id: ExchangeId, outcome: Outcome) {
        if self.end(now, id, outcome) {
            self.observation = None;
            self.cache_entry.iter_mut().for_each(|entry| entry.is_replaced |= outcome == Outcome::Compacted);
        }
    }

    /// An older turn that is still open may yet become the observation.
    fn fail(&mut self, id: ExchangeId) {
        if self.open.remove(&id) {
            (self.outcome, self.newest_failed) = (Outcome::Failed, self.newest_failed.max(id));
        }
    }

    /// False if a newer exchange has ended already.
    fn end(&mut self, now: Timestamp, id: ExchangeId, outcome: Outcome) -> bool {
        self.open.retain(|&open| open > id);
        let is_newest = id >= self.settled;
        if is_newest {
            (self.settled, self.outcome, self.updated) = (id, outcome, now);
        }
        is_newest
    }

    fn outline(&self) -> Option<&Outline> {
        match &self.latest {
            Some(latest) => Some(self.outline.get_or_init(|| Outline::of(&latest.request))),
            None => self.outline.get(),
        }
    }

    fn measure(&mut self) {
        let latest = self.latest.as_ref().map(Context::from);
        let turns = self.observation.iter().chain(self.parents.turns());
        let cached = self.cache_entry.as_ref().map(|entry| &entry.context);
        let outline = self.outline.get().map_or(0, Outline::size);
        let size = memory::total(turns, cached.into_iter().chain(&latest));
        (self.size, self.entries) = (size.bytes + outline, size.entries + outline / size_of::<Item>());
        self.held.set(self.size - size.bodies);
    }

    /// Lets go of its requests and replies. It keeps its id, its spending and what recognises its next request.
    fn release(&mut self) {
        if !self.identity.is_trusted {
            self.outline();
        }
        (self.latest, self.observation, self.cache_entry) = (None, None, None);
        (self.parents, self.released) = (Parents::default(), Some(self.size));
        self.measure();
    }
}
