//! One WebSocket of the gateway's own: what it holds at the provider, and whether it is still alive.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::socket::Part;
use sidewire_core::head::Head;
use sidewire_core::socket::{Event, Failure, OnSocket, Received};
use sidewire_core::wire::digest::Digest;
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

/// Its times are the wall clock's, which runs on while the machine sleeps.
pub struct Socket {
    pub connection: Connection,
    api: Api,
    binding: Digest,
    opened: Timestamp,
    heard: Timestamp,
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
        Ok(Self { connection, api, binding, opened: now, heard: now, latest: None, headers })
    }

    /// Whether a kept socket can take that request.
    pub async fn serves(&mut self, wanted: &OnSocket) -> bool {
        let now = Timestamp::now();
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

    /// The next part of the reply under way. `None` if the socket has closed.
    pub async fn next(&mut self) -> Option<(Part, Event)> {
        loop {
            match self.read().await? {
                // Some servers end a reply twice.
                Some((Part::Last(handle @ Some(_)), _)) if handle == self.latest => {}
                Some(event) => return Some(event),
                None => {}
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
                None
            }
            None => None,
        })
    }
}
