//! One WebSocket of the gateway's own: opening it, reading it, and knowing whether it is still alive.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::socket::Part;
use sidewire_core::head::Head;
use sidewire_core::socket::{Event, Failure, OnSocket, Received, upgrade_headers};
use sidewire_core::wire::digest::Digest;
use sidewire_upstream::headers::end_to_end;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::sync::lock;
use crate::upstream::{self, Upstreams};

const READ_BUFFER: usize = 16 << 10;
/// A reply's last event repeats all of it, with any images.
const LARGEST_MESSAGE: usize = 128 << 20;
/// The provider closes a socket after 60 minutes, even in mid-reply. This leaves the last reply a quarter of an hour.
const OLDEST: SignedDuration = SignedDuration::from_mins(45);
/// After this long a socket may be dead with no sign of it, as after a change of network. A ping costs one round trip,
/// which is less than the new connection that agents make after such a pause.
const QUIET: SignedDuration = SignedDuration::from_secs(4);
const PONG: Duration = Duration::from_secs(2);

/// Its times are the wall clock's, which runs on while the machine sleeps.
pub struct Socket {
    stream: WebSocketStream<TokioIo<Upgraded>>,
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
        let (unanswered, key) = (Failure::Upgrade(None), generate_key());
        let mut headers = upstream::outbound(&upgrade_headers(head));
        let fixed = [(CONNECTION, "Upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, "13")];
        headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
        headers.insert(SEC_WEBSOCKET_KEY, key.parse().expect("Base64 is fit for a header"));
        let mut response =
            upstreams.send(Method::GET, head, headers, Body::empty()).await.or(Err(unanswered))?;
        let proof = response.headers().get(SEC_WEBSOCKET_ACCEPT);
        if response.status() != StatusCode::SWITCHING_PROTOCOLS
            || proof.is_none_or(|proof| proof != &derive_accept_key(key.as_bytes()))
        {
            return Err(Failure::Upgrade(Some(response.status().as_u16())));
        }
        let io = TokioIo::new(hyper::upgrade::on(&mut response).await.or(Err(unanswered))?);
        let limits = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .max_message_size(Some(LARGEST_MESSAGE))
            .max_frame_size(Some(LARGEST_MESSAGE));
        let headers = end_to_end(response.headers(), |name| {
            ["sec-websocket-", "content-"].iter().any(|start| name.as_str().starts_with(start))
        });
        let (api, now) = (head.api.ok_or(unanswered)?, Timestamp::now());
        let stream = WebSocketStream::from_raw_socket(io, Role::Client, Some(limits)).await;
        Ok(Self {
            stream,
            api,
            binding,
            opened: now,
            heard: now,
            latest: None,
            headers: Arc::new(headers.into()),
        })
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
        let answered = async { self.ping().await && self.listen().await };
        timeout(PONG, answered).await == Ok(true)
    }

    pub async fn ping(&mut self) -> bool {
        self.stream.send(Message::Ping(Bytes::new())).await.is_ok()
    }

    /// Reads one message between replies. False if the socket is of no more use.
    pub async fn listen(&mut self) -> bool {
        matches!(self.read().await, Some(None | Some((Part::Event | Part::Last(_), _))))
    }

    /// A message that is not UTF-8 cannot be sent.
    pub async fn send(&mut self, message: Bytes) -> Option<()> {
        self.stream.send(Message::Text(message.try_into().ok()?)).await.ok()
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

    pub async fn close(mut self) {
        let _ = timeout(PONG, self.stream.close(None)).await;
    }

    /// Reading is also what answers the server's pings.
    async fn read(&mut self) -> Option<Option<(Part, Event)>> {
        let message = self.stream.next().await?.ok().filter(|message| !message.is_close())?;
        self.heard = Timestamp::now();
        Some(match Received::of(self.api, message.into_data()) {
            Some(Received::Event(part, event)) => Some((part, event)),
            Some(Received::Headers(headers)) => {
                lock(&self.headers).extend(headers);
                None
            }
            None => None,
        })
    }
}
