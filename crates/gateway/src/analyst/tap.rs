//! Gives the analyst a copy of one HTTP exchange or WebSocket.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use sidewire_core::budget::{Budget, Held, SMALL};
use sidewire_core::conversation::{Attempt, Setback, Side, Traffic};
use sidewire_core::engine::{Answer, Command, Input};
use sidewire_core::id::RelayId;
use sidewire_core::record::Ending;
use sidewire_core::time::Time;
use sidewire_core::wire::document::Document;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Analyst, Job};
use crate::sync::lock;

/// What a head's copy takes.
const HEAD: usize = 4 << 10;
/// About what the buffers of both connections grow to under a large upload.
const BUFFERS: usize = 512 << 10;

/// Both directions hold it, and the exchange closes when both let go.
pub struct Tap {
    id: RelayId,
    analyst: Analyst,
    ending: Mutex<Option<Ending>>,
    buffers: Mutex<Held>,
    _work: TaskTrackerToken,
}

impl Tap {
    /// `opening` is a request's head, or a socket's, and came at `time`.
    pub fn open(analyst: &Analyst, time: Time, opening: Traffic, work: TaskTrackerToken) -> Arc<Self> {
        let id = RelayId(analyst.shared.relays.fetch_add(1, Relaxed));
        analyst.push_at(time, Job::Input(Input::Traffic(id, opening)), HEAD);
        let buffers = Mutex::new(analyst.budget.hold());
        Arc::new(Self { id, analyst: analyst.clone(), ending: Mutex::new(None), buffers, _work: work })
    }

    pub fn budget(&self) -> &Budget {
        &self.analyst.budget
    }

    /// Takes note that `size` bytes of the body have come.
    pub fn uploading(&self, size: usize) {
        lock(&self.buffers).set(size.min(BUFFERS));
    }

    /// The request's body as it was sent. It is empty on an endpoint that is not analysed.
    pub fn request(&self, body: Document, size: u64) {
        // The budget refuses neither a small body nor an abridged one, so the queue must bound those.
        let size_in_queue = Some(body.bytes.len()).filter(|&size| size <= SMALL || body.excess.is_some());
        self.analyst.push(
            Job::Input(Input::Traffic(self.id, Traffic::Body { body, size })),
            size_in_queue.unwrap_or(0),
        );
    }

    /// What to wait for before another chunk is read, if anything.
    pub fn room(&self) -> Option<BoxFuture<'static, ()>> {
        self.analyst.room()
    }

    /// `None` if the request is to go as it came.
    pub async fn plan(&self) -> Option<Attempt> {
        self.attempt(Command::Plan(self.id)).await
    }

    /// `None` if there is nothing more to try.
    pub async fn retry(&self, setback: Setback) -> Option<Attempt> {
        self.attempt(Command::Retry(self.id, setback)).await
    }

    pub fn sent(&self, size: u64) {
        self.post(Traffic::Sent(size));
    }

    pub fn response(&self, status: u16, headers: HeaderMap) {
        self.post(Traffic::Response { status, headers });
    }

    pub fn chunk(&self, chunk: Bytes) {
        self.post_bytes(chunk, Traffic::Chunk);
    }

    pub fn frames(&self, side: Side, chunk: Bytes) {
        self.post_bytes(chunk, |chunk| Traffic::Frames(side, chunk));
    }

    /// Whether a reply is under way on the socket.
    pub async fn is_busy(&self) -> bool {
        let id = self.id;
        self.analyst.read(move |engine, _| engine.is_socket_busy(id)).await == Some(true)
    }

    /// Records why the exchange ends. The first reason stands; with none, the client left.
    pub fn end(&self, ending: Ending) -> Ending {
        *lock(&self.ending).get_or_insert(ending)
    }

    async fn attempt(&self, command: Command) -> Option<Attempt> {
        if let Answer::Attempt(attempt) = self.analyst.command(command).await? { attempt } else { None }
    }

    fn post(&self, traffic: Traffic) {
        self.analyst.post(Input::Traffic(self.id, traffic));
    }

    /// The bytes are skipped if the analyst is stuck.
    fn post_bytes(&self, bytes: Bytes, traffic: impl FnOnce(Option<Bytes>) -> Traffic) {
        let bytes =
            Some(bytes).filter(|_| self.analyst.has_room() || !self.analyst.shared.is_stuck.load(Relaxed));
        let size = bytes.as_ref().map_or(0, Bytes::len);
        self.analyst.push(Job::Input(Input::Traffic(self.id, traffic(bytes))), size);
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.post(Traffic::Close(self.end(Ending::ClientLeft)));
        self.analyst.shared.is_due.notify_one();
    }
}
