//! Finds the exchanges on a Responses WebSocket. Each becomes an exchange like any other.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use sidewire_core::agent::Purpose;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::socket::{Lane, Steering};

use super::{ExchangeId, Registry, matching, next_id};
use crate::exchange::{Ending, Entry, Head};
use crate::reading::Reading;
use sidewire_core::settings::Settings;
use sidewire_core::wire::frames::Frames;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Upstream,
}

pub struct Socket {
    head: Arc<Head>,
    settings: Arc<Settings>,
    /// From the client and from the upstream. `None` if the socket is not, or no longer, understood.
    frames: Option<(Frames, Frames)>,
    lanes: HashMap<Lane, Queue>,
    steering: Steering,
}

#[derive(Default)]
struct Queue {
    /// The first is the one being answered.
    open: VecDeque<ExchangeId>,
    /// The conversation and the handle of the last one, which a response that steering starts continues.
    conversation: Option<String>,
    handle: Option<String>,
    just_failed: bool,
}

impl Registry {
    pub fn open_socket(&mut self, id: ExchangeId, head: Arc<Head>, settings: Arc<Settings>) {
        let frames = head.api.map(|_| Default::default());
        self.sockets.insert(
            id,
            Socket { head, settings, frames, lanes: HashMap::new(), steering: Steering::default() },
        );
    }

    /// Bytes as they were relayed; `None` if they were skipped.
    pub fn socket_chunk(&mut self, id: ExchangeId, side: Side, chunk: Option<Bytes>) {
        let Some(mut socket) = self.sockets.remove(&id) else { return };
        let messages = socket.frames.as_mut().zip(chunk).and_then(|((client, upstream), chunk)| {
            if side == Side::Client { client } else { upstream }.push(&chunk).ok()
        });
        match messages {
            Some(messages) if side == Side::Client => {
                messages.into_iter().for_each(|message| self.sent(&mut socket, message))
            }
            Some(messages) => messages.iter().for_each(|message| self.received(&mut socket, message)),
            None => {
                socket.frames = None;
                self.end_all(&mut socket, Ending::NotAnalysed);
            }
        }
        self.sockets.insert(id, socket);
    }

    pub fn socket_is_busy(&self, id: ExchangeId) -> bool {
        self.sockets.get(&id).is_some_and(|socket| {
            socket.lanes.values().any(|queue| !queue.open.is_empty())
                || socket
                    .frames
                    .as_ref()
                    .is_some_and(|(up, down)| !up.is_between_messages() || !down.is_between_messages())
        })
    }

    pub fn close_socket(&mut self, id: ExchangeId, ending: Ending) {
        if let Some(mut socket) = self.sockets.remove(&id) {
            self.end_all(&mut socket, ending);
        }
    }

    fn end_all(&mut self, socket: &mut Socket, ending: Ending) {
        socket.lanes.drain().flat_map(|(_, queue)| queue.open).for_each(|id| self.close(id, ending));
    }

    fn enqueue(&mut self, socket: &mut Socket, lane: Lane, size: usize) -> ExchangeId {
        let (id, queue) = (next_id(), socket.lanes.entry(lane).or_default());
        let mut entry = Entry::new(&socket.head, Purpose::Main, socket.settings.clone());
        (entry.row.sent_bytes, entry.row.conversation) = (size as u64, queue.conversation.clone());
        entry.row.transport = "websocket".into();
        queue.open.push_back(id);
        self.open(id, socket.head.clone(), entry);
        id
    }

    fn sent(&mut self, socket: &mut Socket, message: Bytes) {
        let size = message.len();
        if let Some((lane, request)) = socket.steering.sent(message) {
            let id = self.enqueue(socket, lane, size);
            self.request(id, Api::Responses, &socket.head, Ok(request));
        }
    }

    /// A response that no request asked for.
    fn steered(&mut self, socket: &mut Socket, lane: Lane) {
        let handle = socket.lanes.get(&lane).and_then(|queue| queue.handle.clone());
        let id = self.enqueue(socket, lane, 0);
        let request = handle.and_then(|handle| {
            let parent = matching::by_handle(&self.conversations, &socket.head.route, &handle);
            socket.steering.successor(&handle, parent.map(|(_, turn)| &*turn.request))
        });
        if let Some(request) = request {
            self.request(id, Api::Responses, &socket.head, Ok(request));
        }
    }

    fn received(&mut self, socket: &mut Socket, message: &Bytes) {
        let Some(event) = socket.steering.received(message) else { return };
        let mut busy = socket.lanes.iter().filter(|(_, queue)| !queue.open.is_empty()).map(|(lane, _)| lane);
        // An event need not name its lane while only one is in use.
        let lane = match (event.lane, busy.next(), busy.next()) {
            (None, Some(only), None) => only.clone(),
            (lane, ..) => lane,
        };
        if event.opens && socket.lanes.get(&lane).is_none_or(|queue| queue.open.is_empty()) {
            self.steered(socket, lane.clone());
        }
        let Some(queue) = socket.lanes.get_mut(&lane) else { return };
        if std::mem::take(&mut queue.just_failed) && event.repeats_error {
            return;
        }
        let Some((id, exchange)) = queue.open.front().and_then(|id| Some((*id, self.exchanges.get_mut(id)?)))
        else {
            return;
        };
        let before = exchange.stage();
        exchange.entry.row.status = event.status.or(exchange.entry.row.status).or(Some(200));
        let reading =
            exchange.reading.get_or_insert_with(|| Reading::new(Api::Responses, 200, &Default::default()));
        reading.reply.event(message);
        if reading.reply.progress.end.is_some() {
            queue.just_failed = reading.reply.failure().is_some() && !event.repeats_error;
            queue.conversation = exchange.entry.row.conversation.clone();
            queue.handle = reading.reply.progress.handle.clone();
            queue.open.pop_front();
            self.close(id, Ending::Complete);
        } else if exchange.stage() != before {
            self.settle(id, false);
        }
    }
}
