//! One WebSocket of the gateway's own: what it holds at the provider, and whether it is still alive.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::socket::Part;
use sidewire_core::head::Head;
use sidewire_core::socket::{Event, Failure, OnSocket, Received};
use sidewire_core::wire::digest::Digest;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use super::connection::Connection;
use crate::sync::lock;
use crate::upstream::Upstreams;

/// The provider closes a socket after 60 minutes, even in mid-reply. This leaves the last reply a quarter of an hour.
const OLDEST: SignedDuration = SignedDuration::from_mins(45);
/// After this long a socket may be dead with no sign of it, as after a change of network. A ping costs one round trip,
/// which is less than the new connection that agents make after such a pause.
const QUIET: SignedDuration = SignedDuration::from_secs(4);
const PONG: Duration = Duration::from_secs(2);
/// For a ping that goes with a request. Giving up too soon then has the request billed twice.
const LATE_PONG: Duration = Duration::from_secs(4);
/// A server that takes the upgrade may still not speak the protocol.
const FIRST_EVENT: Duration = Duration::from_secs(30);
/// The upload adds to both waits, as on a slow link.
const BYTES_A_SECOND: u64 = 32 << 10;

/// Its times are the wall clock's, which runs on while the machine sleeps.
pub struct Socket {
    pub connection: Connection,
    api: Api,
    binding: Digest,
    opened: Timestamp,
    heard: Timestamp,
    /// When `headers` last grew.
    noted: Timestamp,
    /// The digest of the handle of its last reply.
    pub latest: Option<Digest>,
    /// What the upgrade and the messages have said that no reply has passed on yet.
    pub headers: Arc<Mutex<HeaderMap>>,
}

impl Socket {
    pub async fn open(upstreams: &Upstreams, head: &Head, binding: Digest) -> Result<Self, Failure> {
        let api = head.api.ok_or(Failure::Upgrade(None))?;
        let (connection, headers) = Connection::open(upstreams, head).await?;
        let (now, headers) = (Timestamp::now(), Arc::new(headers.into()));
        Ok(Self { connection, api, binding, opened: now, heard: now, noted: now, latest: None, headers })
    }

    /// Whether a kept socket can take that request.
    pub async fn serves(&mut self, wanted: &OnSocket) -> bool {
        let now = Timestamp::now();
        // A quota from before a pause would pass for the present one, which other sessions have moved on.
        if now.duration_since(self.noted) >= QUIET {
            lock(&self.headers).clear();
        }
        self.binding == wanted.binding
            && (wanted.parent.is_none() || wanted.parent == self.latest)
            && now.duration_since(self.opened) < OLDEST
            && (now.duration_since(self.heard) < QUIET || self.answers_ping().await)
    }

    async fn answers_ping(&mut self) -> bool {
        let answered = async { self.connection.ping().await && self.listen().await };
        timeout(PONG, answered).await == Ok(true)
    }

    /// Reads one message between replies. False if the socket is of no more use.
    pub async fn listen(&mut self) -> bool {
        matches!(self.read().await, Some(None | Some((Part::Event | Part::Last(_), _))))
    }

    /// Sends a request, and gives the first part of its reply. `None` if the socket has closed or died.
    pub async fn ask(&mut self, message: Bytes) -> Result<Option<(Part, Event)>, Elapsed> {
        let upload = Duration::from_secs(message.len() as u64 / BYTES_A_SECOND);
        let first = async {
            if self.latest.is_some() {
                timeout(LATE_PONG + upload, self.send_with_ping(message)).await.ok()??;
            } else {
                self.connection.send(message).await?;
            }
            loop {
                match self.next().await? {
                    // Some servers end a reply twice.
                    (Part::Last(handle @ Some(_)), _) if handle == self.latest => {}
                    first => return Some(first),
                }
            }
        };
        timeout(FIRST_EVENT + upload, first).await
    }

    /// Resolves with the first sign of life.
    async fn send_with_ping(&mut self, message: Bytes) -> Option<()> {
        self.connection.ping().await.then_some(())?;
        self.connection.send(message).await?;
        self.connection.arrival().await
    }

    /// The next part of the reply under way. `None` if the socket has closed.
    pub async fn next(&mut self) -> Option<(Part, Event)> {
        loop {
            if let Some(event) = self.read().await? {
                return Some(event);
            }
        }
    }

    pub async fn close(self) {
        let _ = timeout(PONG, self.connection.close()).await;
    }

    /// `Some(None)` for a message that is no part of a reply.
    async fn read(&mut self) -> Option<Option<(Part, Event)>> {
        let message = self.connection.read().await?;
        self.heard = Timestamp::now();
        Some(match Received::of(self.api, message) {
            Some(Received::Event(part, event)) => Some((part, event)),
            Some(Received::Headers(headers)) => {
                lock(&self.headers).extend(headers);
                self.noted = self.heard;
                None
            }
            None => None,
        })
    }
}
