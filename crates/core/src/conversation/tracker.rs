//! Follows each relayed exchange from its first byte to its end, and keeps the conversations up to date.
//!
//! Give it [`Traffic`] with [`Tracker::handle`], then call [`Tracker::poll`] until that has no more [`Event`]s.

mod arrival;
mod skipping;
mod sockets;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use jiff::Timestamp;
use sidewire_api::{Quota, Why};

use self::sockets::Sockets;
use super::location::ReportedDirectories;
use super::store::Store;
use super::{CacheEntry, Context, Exchange, Outcome, Side, Turn, View};
use crate::agent::Purpose;
use crate::budget::Budget;
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId, RelayId, SessionId};
use crate::reader::ReplyReader;
use crate::record::{Ending, ErrorCode, Record, Transport};
use crate::settings::Settings;
use crate::time::Time;
use crate::wire::decode::Decoder;
use crate::wire::document::Document;

/// A copy of what the relay has seen. Bytes are as they travelled, and `None` where they were skipped.
pub enum Traffic {
    /// An HTTP request's head.
    Request(Arc<Head>),
    /// All of its body. On an endpoint that is not analysed only the size counts.
    Body {
        body: Document,
        size: u64,
    },
    /// The size of an attempt's body as it goes upstream.
    Sent(u64),
    Response {
        status: u16,
        headers: HeaderMap,
    },
    Chunk(Option<Bytes>),
    /// Both ends have switched to WebSocket.
    Socket(Arc<Head>),
    Frames(Side, Option<Bytes>),
    /// The last word on an HTTP request or a socket.
    Close(Ending),
}

pub(crate) enum Event {
    /// The request has been given to a conversation.
    Understood(ExchangeId),
    /// What looked like a turn only refreshes the conversation's cache entry.
    Refreshing(ConversationId),
    /// The reply has succeeded or failed, and its conversation knows. It comes again when the exchange closes.
    Replied(ExchangeId),
    /// The conversation, or one that is not in memory, has had a request that cannot be compared or built on.
    Skipped(Option<ConversationId>, Timestamp),
    /// A provider has said how much of a quota is used.
    Metered(Quota),
    /// Nothing more will arrive for it. [`Tracker::take`] must follow.
    Closed(ExchangeId, Ending),
}

pub(crate) struct Tracker {
    pub budget: Budget,
    pub(super) store: Store,
    pub(super) exchanges: HashMap<ExchangeId, Exchange>,
    over_http: HashMap<RelayId, ExchangeId>,
    sockets: Sockets,
    last_id: ExchangeId,
    /// Why the newest request that was not understood was not, for an `ask` that finds nothing.
    pub(super) last_unread: Option<String>,
    directories: ReportedDirectories,
    events: VecDeque<Event>,
}

impl Tracker {
    pub fn new(seed: &[u8], budget: Budget) -> Self {
        Self {
            store: Store::new(seed, &budget),
            budget,
            exchanges: HashMap::new(),
            over_http: HashMap::new(),
            sockets: Sockets::default(),
            last_id: ExchangeId::default(),
            last_unread: None,
            directories: ReportedDirectories::default(),
            events: VecDeque::new(),
        }
    }

    pub fn view<'a>(&'a self, now: Time, settings: &'a Settings) -> View<'a> {
        View { now, settings, tracker: self }
    }

    pub fn handle(&mut self, now: Time, relay: RelayId, traffic: Traffic) {
        let exchange = self.over_http.get(&relay).and_then(|id| self.exchanges.get_mut(id));
        match (traffic, exchange) {
            (Traffic::Request(head), _) => {
                let id = self.open(now, head).id;
                self.over_http.insert(relay, id);
            }
            (Traffic::Socket(head), _) => self.sockets.open(relay, head, &self.budget),
            (Traffic::Frames(side, chunk), _) => {
                let lost = self.sockets.push(relay, side, chunk);
                lost.into_iter().for_each(|id| self.close(now, id, Ending::NotAnalysed));
            }
            (Traffic::Close(ending), _) => {
                let open = self.over_http.remove(&relay).into_iter().chain(self.sockets.close(relay));
                open.for_each(|id| self.close(now, id, ending));
            }
            (_, None) => {}
            (Traffic::Body { body, size }, Some(exchange)) => {
                exchange.record.sent_bytes = size;
                if exchange.head.api.is_some() {
                    let (id, body) =
                        (exchange.id, Decoder::request(&exchange.head.headers, body, &self.budget));
                    arrival::receive(self, now, id, body);
                }
            }
            (Traffic::Sent(size), Some(exchange)) => exchange.record.sent_bytes = size,
            (Traffic::Response { status, headers }, Some(exchange)) => {
                exchange.record.respond(now, &exchange.head.headers, status, &headers);
                self.events.extend(exchange.record.quota.clone().map(Event::Metered));
                exchange.reader =
                    exchange.head.api.map(|api| ReplyReader::within(&self.budget, api, status, &headers));
            }
            (Traffic::Chunk(chunk), Some(exchange)) => {
                let (id, before) = (exchange.id, exchange.stage());
                match (chunk, &mut exchange.reader) {
                    (Some(chunk), Some(reader)) => reader.push(chunk, drop),
                    (_, reader) => reader.iter_mut().for_each(ReplyReader::give_up),
                }
                if exchange.stage() != before {
                    self.settle(now, id, false);
                }
            }
        }
    }

    /// A socket's next message is read only when the events of the one before have been taken.
    pub fn poll(&mut self, now: Time) -> Option<Event> {
        while self.events.is_empty() {
            sockets::read_next(self, now)?;
        }
        self.events.pop_front()
    }

    pub fn exchange_of(&self, relay: RelayId) -> Option<&Exchange> {
        self.exchanges.get(self.over_http.get(&relay)?)
    }

    pub fn is_socket_busy(&self, relay: RelayId) -> bool {
        self.sockets.is_busy(relay)
    }

    /// The exchange's next attempt shows the model `context`.
    pub fn set_attempt(&mut self, id: ExchangeId, context: Context, transport: Transport) {
        if let Some(Exchange { request: Some(request), record, .. }) = self.exchanges.get_mut(&id) {
            (request.context, record.transport) = (context, transport);
        }
    }

    pub fn set_error(&mut self, id: ExchangeId, error: ErrorCode) {
        self.exchanges.entry(id).and_modify(|exchange| exchange.record.error = Some(error));
    }

    /// Starts the exchange's record over for another attempt, and returns that of the attempt so far.
    pub fn restart(&mut self, now: Time, id: ExchangeId) -> Option<Record> {
        let record = &mut self.exchanges.get_mut(&id)?.record;
        Some(std::mem::replace(record, Record { started: now, ..record.clone() }))
    }

    /// A closed exchange, without a reply that could not be read to its end.
    pub fn take(&mut self, id: ExchangeId) -> Option<Exchange> {
        let mut exchange = self.exchanges.remove(&id)?;
        exchange.reader.take_if(|reader| !reader.is_readable());
        Some(exchange)
    }

    /// `entry` is what one of its turns has left in the cache.
    pub fn keep_cache_entry(&mut self, conversation: ConversationId, entry: CacheEntry) {
        if let Some(conversation) = self.store.get_mut(conversation)
            && conversation.released.is_none()
            && conversation.skipped < entry.exchange
            && conversation.cache_entry.as_ref().is_none_or(|old| old.exchange < entry.exchange)
        {
            conversation.cache_entry = Some(entry);
            conversation.measure();
        }
    }

    /// Counts a finished request, relayed or not, for its conversation.
    pub fn charge(&mut self, record: &Record, why: Option<Why>) {
        let Some(conversation) = record.owner.conversation.and_then(|id| self.store.get_mut(id)) else {
            return;
        };
        conversation.spending.add(record, why);
        if let Some(entry) = &mut conversation.cache_entry
            && !record.purpose.is_turn()
            && entry.is_read_by(record)
        {
            entry.state.used = entry.state.used.max(record.started.wall);
            entry.is_summarised |= record.purpose == Purpose::Compaction;
        }
    }

    /// Returns the conversations that are forgotten.
    pub fn evict(&mut self, now: Time, settings: &Settings) -> Vec<ConversationId> {
        self.store.evict(now, settings.gateway.memory())
    }

    /// A host's prompt hook says where its session works.
    pub fn report_directory(&mut self, session: SessionId, directory: String) {
        self.directories.insert(session, directory);
    }

    /// The host says that a session's history is no longer the observed one, nor that of a turn in flight.
    pub fn abandon(&mut self, now: Time, session: &SessionId, outcome: Outcome) {
        self.last_id = self.last_id.next();
        for conversation in self.store.iter_mut().filter(|it| it.identity.session.as_ref() == Some(session)) {
            conversation.abandon(now.wall, self.last_id, outcome);
            conversation.measure();
        }
    }

    fn open(&mut self, now: Time, head: Arc<Head>) -> &mut Exchange {
        self.last_id = self.last_id.next();
        let record =
            Record::open(now, &head, if head.api.is_some() { Purpose::Main } else { Purpose::Auxiliary });
        let exchange = Exchange { id: self.last_id, head, record, request: None, reader: None };
        self.exchanges.entry(self.last_id).or_insert(exchange)
    }

    fn close(&mut self, now: Time, id: ExchangeId, ending: Ending) {
        if let Some(reader) = self.exchanges.get_mut(&id).and_then(|exchange| exchange.reader.as_mut())
            && ending == Ending::Complete
        {
            reader.finish();
        }
        self.settle(now, id, true);
        self.events.push_back(Event::Closed(id, ending));
    }

    /// Applies what is known of an exchange to its conversation. It runs again whenever more becomes known.
    fn settle(&mut self, now: Time, id: ExchangeId, is_closed: bool) {
        skipping::reply(self, now, id, is_closed);
        let Some(exchange @ Exchange { request: Some(request), .. }) = self.exchanges.get(&id) else {
            return;
        };
        let is_over = is_closed || exchange.stage().has_ended;
        self.events.extend(is_over.then_some(Event::Replied(id)));
        let Some(conversation) = self.store.get_mut(request.conversation) else { return };
        if exchange.record.status.is_some_and(|status| !matches!(status, 401 | 403)) {
            conversation.accept(id, &request.context.head);
        }
        let Some(reply) = exchange.reply().filter(|reply| reply.succeeded() && reply.excess().is_none())
        else {
            if is_over {
                conversation.fail(id);
            }
            return;
        };
        let turn = Turn { id, context: request.context.clone(), reply: Arc::new(reply.clone()) };
        // It may have been released between the end of this reply and the close of its exchange.
        let keeps = conversation.released.is_none();
        if keeps && request.transcript.is_continuable {
            conversation.parents.add(turn.clone(), request.transcript.is_delta);
        }
        match request.purpose {
            Purpose::Compaction => conversation.abandon(now.wall, id, Outcome::Compacted),
            purpose if keeps && purpose.is_turn() => conversation.observe(now.wall, turn),
            _ => {}
        }
        conversation.measure();
    }
}
