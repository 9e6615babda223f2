//! Finds the exchanges on a WebSocket: which message starts one, and which one an event belongs to.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use sidewire_api::Quota;

use super::Exchange;
use crate::budget::{Budget, Excess};
use crate::dialect::socket::{Event, Lane, Protocol};
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId};
use crate::wire::document::Document;
use crate::wire::frames::{Frames, Message};

/// Lanes, and requests that wait on one. Each event costs a look at the lanes.
const MOST_OPEN: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Upstream,
}

pub(super) struct Socket {
    pub head: Arc<Head>,
    /// From the client and from the upstream. `None` if the socket is no longer understood.
    frames: Option<(Frames, Frames)>,
    lanes: HashMap<Lane, Queue>,
    pub protocol: Box<dyn Protocol>,
    /// Reported between two exchanges. It goes into the record of the next.
    pub quota: Option<Quota>,
    /// Why input that the server may put into any later request was not kept.
    pub lost_input: Option<Excess>,
}

/// The exchanges on one lane.
#[derive(Default)]
pub(super) struct Queue {
    /// The first is the one being answered.
    pub open: VecDeque<ExchangeId>,
    /// The conversation and the handle of the last one, which a response that steering starts continues.
    pub conversation: Option<ConversationId>,
    pub handle: Option<String>,
    just_failed: bool,
}

impl Socket {
    /// `None` if it carries no conversation.
    pub fn new(head: Arc<Head>, budget: &Budget) -> Option<Self> {
        let protocol = head.api?.dialect().sockets()?.protocol();
        let frames = Some((Frames::within(budget), Frames::within(budget)));
        Some(Self { head, frames, lanes: HashMap::new(), protocol, quota: None, lost_input: None })
    }

    /// The messages that `chunk` completes. `None` from the first chunk on that was skipped or cannot be read.
    pub fn messages(&mut self, side: Side, chunk: Option<Bytes>) -> Option<Vec<Document>> {
        let open: usize = self.lanes.values().map(|queue| queue.open.len()).sum();
        let chunk = chunk.filter(|_| self.lanes.len().max(open) <= MOST_OPEN);
        let messages = self.frames.as_mut().zip(chunk).and_then(|((client, upstream), chunk)| {
            if side == Side::Client { client } else { upstream }.read(&chunk).ok()
        });
        self.frames.take_if(|_| messages.is_none());
        Some(messages?.into_iter().filter_map(Message::data).collect())
    }

    pub fn is_busy(&self) -> bool {
        let is_in_message =
            |(up, down): &(Frames, Frames)| !up.is_between_messages() || !down.is_between_messages();
        self.lanes.values().any(|queue| !queue.open.is_empty())
            || self.frames.as_ref().is_some_and(is_in_message)
    }

    pub fn queue(&mut self, lane: Lane) -> &mut Queue {
        self.lanes.entry(lane).or_default()
    }

    /// An event need not name its lane while only one is in use.
    pub fn lane_of(&self, event: &Event) -> Lane {
        let mut busy = self.lanes.iter().filter(|(_, queue)| !queue.open.is_empty()).map(|(lane, _)| lane);
        match (&event.lane, busy.next(), busy.next()) {
            (None, Some(only), None) => only.clone(),
            (lane, ..) => lane.clone(),
        }
    }

    pub fn first_open(&self) -> Option<ExchangeId> {
        self.lanes.values().filter_map(|queue| queue.open.front()).min().copied()
    }

    pub fn take_open(&mut self) -> Vec<ExchangeId> {
        self.lanes.drain().flat_map(|(_, queue)| queue.open).collect()
    }
}

impl Queue {
    /// The exchange that `event` is about. None is, if it only repeats the error that ended the last one.
    pub fn addressee(&mut self, event: &Event) -> Option<ExchangeId> {
        let is_repeat = std::mem::take(&mut self.just_failed) && event.repeats_error;
        self.open.front().copied().filter(|_| !is_repeat)
    }

    /// `event` has ended the first exchange.
    pub fn advance(&mut self, ended: &Exchange, event: &Event) {
        self.just_failed =
            ended.reply().is_some_and(|reply| reply.failure().is_some()) && !event.repeats_error;
        self.conversation = ended.record.owner.conversation;
        self.handle = ended.reply().and_then(|reply| reply.progress.handle.clone());
        self.open.pop_front();
    }
}
