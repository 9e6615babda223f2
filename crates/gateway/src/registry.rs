//! Follows each exchange from its request to its ledger row, and keeps the conversations up to date.
//!
//! Only the analyst's thread touches it. A reply may begin before its request has been read to the end, so every
//! step works with whichever half is there.

mod attempt;
mod basis;
mod books;
mod cached;
mod chain;
mod conversation;
mod lookup;
mod matching;
mod parents;
mod place;
mod replay;
mod socket;
mod summary;
mod support;
mod warming;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use http::HeaderMap;
use sidewire_api::Why;
use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::{Agent, Purpose, Sender};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use self::attempt::Rewrite;
pub use self::attempt::{Attempt, Plan};
pub use self::basis::{Basis, NoBasis};
use self::cached::Baseline;
pub use self::conversation::Outcome;
use self::conversation::{Conversation, Turn};
pub use self::lookup::{Lookup, Wanted};
use self::matching::Origin;
pub use self::place::Place;
use self::place::Reports;
use self::replay::Replayed;
pub use self::socket::Side;
use self::socket::Socket;
use self::support::Support;
pub use self::support::{Unsupported, Verdict};
pub use self::warming::Step;
use crate::errands::Errand;
use crate::exchange::{Ending, Entry, Head};
use crate::reading::Reading;
use crate::sink::ledger::Ledger;
use crate::sink::metrics::Metrics;
use sidewire_core::wire::decode::Decoder;

/// Rises with each exchange, so it also orders them.
pub type ExchangeId = u64;

pub fn next_id() -> ExchangeId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Bounds the work of matching a request, where tiny conversations would never fill the memory budget.
const MAX_CONVERSATIONS: usize = 1000;

struct Exchange {
    head: Arc<Head>,
    entry: Entry,
    /// Set once the request is understood.
    asked: Option<Asked>,
    reading: Option<Reading>,
}

struct Asked {
    purpose: Purpose,
    /// The whole request as the model sees it, unless it continues a history that was never seen.
    request: Arc<Request>,
    /// Of the agent's own body, decoded.
    size: usize,
    baseline: Baseline,
    replayed: Option<Replayed>,
    rewrite: Option<Rewrite>,
    is_delta: bool,
    /// The agent may continue the reply by its handle.
    continuable: bool,
}

impl Exchange {
    fn reply(&self) -> Option<&Reply> {
        self.reading.as_ref().map(|reading| &reading.reply)
    }

    /// Whether the reply has begun, and whether it has ended.
    fn stage(&self) -> (bool, bool) {
        self.reply().map_or((false, false), |reply| (reply.progress.begun, reply.progress.end.is_some()))
    }
}

pub struct Registry {
    exchanges: HashMap<ExchangeId, Exchange>,
    sockets: HashMap<ExchangeId, Socket>,
    /// Least recently used first.
    conversations: Vec<Conversation>,
    /// Why the newest request that was not understood was not, for an `ask` that finds nothing.
    last_unread: Option<String>,
    reports: Reports,
    ledger: Arc<Ledger>,
    metrics: Metrics,
    /// The newest, with their excerpts.
    misses: VecDeque<Why>,
    support: Support,
    errands: UnboundedSender<Errand>,
    changes: watch::Sender<()>,
}

impl Registry {
    pub fn new(ledger: Arc<Ledger>, errands: UnboundedSender<Errand>) -> Self {
        let changes = watch::Sender::new(());
        Self {
            exchanges: HashMap::new(),
            sockets: HashMap::new(),
            conversations: Vec::new(),
            last_unread: None,
            reports: Reports::default(),
            ledger,
            metrics: Metrics::default(),
            misses: VecDeque::new(),
            support: Support::default(),
            errands,
            changes,
        }
    }

    pub fn open(&mut self, id: ExchangeId, head: Arc<Head>, entry: Entry) {
        self.exchanges.insert(id, Exchange { head, entry, asked: None, reading: None });
    }

    /// A host's prompt hook says where its session works.
    pub fn report_directory(&mut self, session: String, directory: String) {
        self.reports.note(session, directory);
    }

    /// An HTTP request's body as it was sent; `None` if it was skipped.
    pub fn request_body(&mut self, id: ExchangeId, body: Option<Bytes>, size: u64) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        exchange.entry.row.sent_bytes = size;
        let head = exchange.head.clone();
        let Some(api) = head.api else { return };
        let body = body.ok_or_else(|| std::io::Error::other("analysis had fallen behind"));
        let decoded = body.and_then(|body| Decoder::of(&head.headers)?.push(body));
        self.request(id, api, &head, decoded.map_err(|error| error.to_string()));
    }

    fn request(&mut self, id: ExchangeId, api: Api, head: &Head, body: Result<Bytes, String>) {
        let launched = head.launch.as_ref().and_then(|launch| Agent::named(&launch.agent));
        let sender = Sender::of(&head.headers, launched);
        let size = body.as_ref().map_or(0, Bytes::len);
        let parsed = body.and_then(|body| {
            let predecessor = matching::predecessor(&self.conversations, &head.route, &sender, &body);
            Request::parse(api, &body, predecessor).map_err(|error| error.to_string())
        });
        let request = match parsed {
            Ok(request) => request,
            Err(cause) => return self.last_unread = Some(cause),
        };
        #[cfg(debug_assertions)]
        assert!(!head.headers.contains_key("x-sidewire-panic"), "a test asked for a panic in analysis");
        let continuable = request.is_stored() || head.is_socket();
        let is_delta = request.parent().is_some();
        let parent = matching::parent(&self.conversations, &head.route, &request);
        let whole = parent.filter(|(_, turn)| turn.request.parent().is_none());
        let request =
            Arc::new(whole.map(|(_, turn)| request.expand(&turn.request, &turn.reply)).unwrap_or(request));
        let reported = sender.session.as_deref().and_then(|session| self.reports.of(session));
        let origin = Origin::new(head, sender, &request, reported);
        let mut purpose = origin.sender.purpose(&head.headers, &request);
        if Api::compacts(head.url.path()) {
            purpose = Purpose::Compaction;
        }
        let found =
            matching::find(&self.conversations, &origin, purpose, &request, parent.map(|(index, _)| index));
        let mut conversation =
            found.map_or_else(|| Conversation::new(&origin), |index| self.conversations.remove(index));
        if purpose.is_turn() && conversation.is_warmed_by(&request) {
            purpose = Purpose::Warm;
            conversation.warming.is_by_agent = true;
        }
        let baseline = self.baseline(&conversation, &request);
        if purpose.is_turn() {
            conversation.begin(id, purpose, &origin, request.clone());
        }
        if let Some(exchange) = self.exchanges.get_mut(&id) {
            let row = &mut exchange.entry.row;
            row.conversation = Some(conversation.id.clone());
            row.purpose = purpose.name().into();
            row.model = request.model();
            row.agent = origin.agent_name();
            row.directory = conversation.directory().map(str::to_owned);
            exchange.asked = Some(Asked {
                purpose,
                request,
                size,
                baseline,
                replayed: None,
                rewrite: None,
                is_delta,
                continuable,
            });
        }
        self.conversations.push(conversation);
        self.settle(id, false);
    }

    /// The size of a rewritten body as it goes upstream.
    pub fn sent_bytes(&mut self, id: ExchangeId, size: u64) {
        self.exchanges.entry(id).and_modify(|exchange| exchange.entry.row.sent_bytes = size);
    }

    pub fn response(&mut self, id: ExchangeId, status: u16, headers: &HeaderMap) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        exchange.entry.row.status = Some(status);
        exchange.reading = exchange.head.api.map(|api| Reading::new(api, status, headers));
    }

    /// A piece of an HTTP response's body; `None` if it was skipped.
    pub fn chunk(&mut self, id: ExchangeId, chunk: Option<Bytes>) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        let before = exchange.stage();
        match (chunk, &mut exchange.reading) {
            (Some(chunk), Some(reading)) => reading.push(chunk, drop),
            _ => exchange.reading = None,
        }
        if exchange.stage() != before {
            self.settle(id, false);
        }
    }

    pub fn close(&mut self, id: ExchangeId, ending: Ending) {
        if let Some(reading) = self.exchanges.get_mut(&id).and_then(|exchange| exchange.reading.as_mut())
            && ending == Ending::Complete
        {
            reading.finish();
        }
        self.settle(id, true);
        let Some(Exchange { head, entry, asked, reading }) = self.exchanges.remove(&id) else { return };
        let (settings, is_turn) =
            (entry.settings.clone(), asked.as_ref().is_some_and(|asked| asked.purpose.is_turn()));
        let reply = reading.filter(Reading::is_readable).map(|reading| reading.reply);
        let mut row = entry.close(ending, reply.as_ref());
        let excerpt = asked
            .zip(reply)
            .and_then(|(asked, reply)| self.judge(id, head, asked, &reply, &mut row, &settings));
        if let Some(conversation) = row.conversation.as_ref().filter(|_| is_turn) {
            self.start_warming(conversation, &settings);
        }
        self.record(row, excerpt, &settings);
        self.evict((settings.gateway.memory_mib as usize) << 20);
    }

    /// Applies what is known of an exchange to its conversation. It runs again whenever more becomes known.
    fn settle(&mut self, id: ExchangeId, closed: bool) {
        self.changes.send_replace(());
        let Some(exchange) = self.exchanges.get(&id) else { return };
        let (Some(asked), Some(name)) = (&exchange.asked, &exchange.entry.row.conversation) else {
            return;
        };
        let Some(conversation) = self.conversations.iter_mut().rfind(|conversation| conversation.id == *name)
        else {
            return;
        };
        if exchange.entry.row.status.is_some_and(|status| !matches!(status, 401 | 403)) {
            conversation.adopt(id, &exchange.head, Credential::of(&exchange.head.headers));
        }
        let Some(reply) = exchange.reply().filter(|reply| reply.succeeded()) else {
            if closed || exchange.stage().1 {
                conversation.fail(id);
                self.conclude(id);
            }
            return;
        };
        let turn =
            Turn { id, head: exchange.head.clone(), request: asked.request.clone(), reply: reply.clone() };
        if asked.continuable {
            conversation.parents.add(turn.clone(), asked.is_delta);
        }
        match asked.purpose {
            Purpose::Compaction => conversation.abandon(id, Outcome::Compacted),
            purpose if purpose.is_turn() => conversation.observe(turn),
            _ => {}
        }
        self.conclude(id);
    }

    /// Forgets the least recently used conversations until the rest fit. One with an open turn stays.
    fn evict(&mut self, budget: usize) {
        let mut held: usize = self.conversations.iter().map(Conversation::footprint).sum();
        let mut count = self.conversations.len();
        self.conversations.retain(|conversation| {
            let keep = (held <= budget && count <= MAX_CONVERSATIONS) || conversation.pending.is_some();
            if !keep {
                held -= conversation.footprint();
                count -= 1;
            }
            keep
        });
    }
}
