//! Makes each response on a WebSocket an exchange like any other.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;

use super::{Event, Tracker, arrival};
use crate::budget::Budget;
use crate::conversation::matching;
use crate::conversation::socket::{Side, Socket};
use crate::dialect::socket::Lane;
use crate::endpoint::quota;
use crate::head::Head;
use crate::id::{ExchangeId, RelayId};
use crate::reader::ReplyReader;
use crate::record::{Ending, Transport};
use crate::time::Time;
use crate::wire::document::Document;

#[derive(Default)]
pub(super) struct Sockets {
    open: HashMap<RelayId, Socket>,
    unread: VecDeque<(RelayId, Side, Document)>,
}

impl Sockets {
    pub fn open(&mut self, relay: RelayId, head: Arc<Head>, budget: &Budget) {
        self.open.extend(Socket::new(head, budget).map(|socket| (relay, socket)));
    }

    /// Returns the exchanges that are lost because the socket can no longer be read.
    pub fn push(&mut self, relay: RelayId, side: Side, chunk: Option<Bytes>) -> Vec<ExchangeId> {
        let Some(socket) = self.open.get_mut(&relay) else { return Vec::new() };
        let Some(messages) = socket.messages(side, chunk) else { return socket.take_open() };
        self.unread.extend(messages.into_iter().map(|message| (relay, side, message)));
        Vec::new()
    }

    /// Returns the exchanges that were still open.
    pub fn close(&mut self, relay: RelayId) -> Vec<ExchangeId> {
        self.open.remove(&relay).map(|mut socket| socket.take_open()).unwrap_or_default()
    }

    pub fn is_busy(&self, relay: RelayId) -> bool {
        self.open.get(&relay).is_some_and(Socket::is_busy)
    }
}

/// `None` if no message waits.
pub(super) fn read_next(tracker: &mut Tracker, now: Time) -> Option<()> {
    let (relay, side, message) = tracker.sockets.unread.pop_front()?;
    match side {
        Side::Client => sent(tracker, now, relay, message),
        Side::Upstream => received(tracker, now, relay, message.bounded()),
    };
    Some(())
}

fn enqueue(tracker: &mut Tracker, now: Time, relay: RelayId, lane: Lane, size: usize) -> Option<ExchangeId> {
    let socket = tracker.sockets.open.get_mut(&relay)?;
    let (head, conversation) = (socket.head.clone(), socket.queue(lane.clone()).conversation);
    let quota = socket.quota.take();
    let exchange = tracker.open(now, head);
    let (id, record) = (exchange.id, &mut exchange.record);
    (record.transport, record.sent_bytes) = (Transport::WebSocket, size as u64);
    record.owner.conversation = conversation;
    quota.into_iter().for_each(|quota| record.meter(quota));
    tracker.sockets.open.get_mut(&relay)?.queue(lane).open.push_back(id);
    Some(id)
}

/// What a message is, is read from no more of it than any event may have. A history has limits of its own.
fn sent(tracker: &mut Tracker, now: Time, relay: RelayId, message: Document) -> Option<()> {
    let (socket, bounded) = (tracker.sockets.open.get_mut(&relay)?, message.clone().bounded());
    let Some((lane, request)) = socket.protocol.sent(bounded.bytes.clone()) else {
        socket.lost_input = socket.lost_input.or(bounded.excess);
        return None;
    };
    let size = message.size;
    let mut request = if request == bounded.bytes { message } else { Document { bytes: request, ..bounded } };
    request.excess = request.excess.or(socket.lost_input);
    let id = enqueue(tracker, now, relay, lane, size)?;
    arrival::receive(tracker, now, id, request)
}

/// A response that no request asked for.
fn steered(tracker: &mut Tracker, now: Time, relay: RelayId, lane: Lane) -> Option<()> {
    let id = enqueue(tracker, now, relay, lane.clone(), 0)?;
    let socket = tracker.sockets.open.get_mut(&relay)?;
    let handle = socket.queue(lane).handle.clone()?;
    let parent = matching::by_handle(&tracker.store, &socket.head.route, &handle);
    let request = socket.protocol.successor(&handle, parent.map(|(_, turn)| &*turn.context.request))?;
    let request = Document { excess: socket.lost_input, ..request.into() };
    arrival::receive(tracker, now, id, request)
}

fn received(tracker: &mut Tracker, now: Time, relay: RelayId, document: Document) -> Option<()> {
    let (socket, message) = (tracker.sockets.open.get_mut(&relay)?, &document.bytes);
    if let Some(quota) = quota::in_event(now.wall, &socket.head.headers, message) {
        tracker.events.push_back(Event::Metered(quota.clone()));
        match socket.first_open().and_then(|id| tracker.exchanges.get_mut(&id)) {
            Some(exchange) => exchange.record.meter(quota),
            None => socket.quota = Some(quota),
        }
        return Some(());
    }
    let (api, event) = (socket.head.api?, socket.protocol.received(message)?);
    let lane = socket.lane_of(&event);
    if event.opens && socket.queue(lane.clone()).open.is_empty() {
        steered(tracker, now, relay, lane.clone());
    }
    let queue = tracker.sockets.open.get_mut(&relay)?.queue(lane);
    let id = queue.addressee(&event)?;
    let exchange = tracker.exchanges.get_mut(&id)?;
    let before = exchange.stage();
    exchange.record.status = event.status.or(exchange.record.status).or(Some(200));
    let new = || ReplyReader::within(&tracker.budget, api, 200, &Default::default());
    exchange.reader.get_or_insert_with(new).event(document);
    if exchange.stage().has_ended {
        queue.advance(exchange, &event);
        tracker.close(now, id, Ending::Complete);
    } else if exchange.stage() != before {
        tracker.settle(now, id, false);
    }
    Some(())
}
