//! Sends a request on a WebSocket of the gateway's own, and gives its reply as HTTP would.
//!
//! A socket carries one request at a time, and is kept only after a reply that can be continued. So no reply can get
//! another's events, and dropping a reply's body closes its socket, which cancels it.

mod connection;
mod idle;
mod socket;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Response};
use sidewire_core::dialect::socket::Part;
use sidewire_core::head::Head;
use sidewire_core::socket::{Event, Failure, OnSocket};
use tokio::time::timeout;

use self::idle::Idle;
use self::socket::Socket;
use crate::config::Config;
use crate::upstream::Upstreams;

const UPGRADE: Duration = Duration::from_secs(5);
/// An error may be followed by the reply's last event, or by nothing.
const AFTER_ERROR: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Sockets {
    upstreams: Upstreams,
    idle: Idle,
}

pub struct Answer {
    /// An error that has a status has that, and every other reply 200.
    pub response: Response<Body>,
    /// They may grow while the body is read.
    pub headers: Arc<Mutex<HeaderMap>>,
    /// What it means if the body breaks off.
    pub if_cut: Failure,
}

impl Sockets {
    pub fn new(upstreams: Upstreams, config: Config) -> Self {
        Self { upstreams, idle: Idle::new(config) }
    }

    /// Resolves with the first event.
    pub async fn send(&self, head: &Head, wanted: OnSocket, message: Bytes) -> Result<Answer, Failure> {
        let (mut socket, was_kept) = self.socket_for(head, &wanted).await?;
        let if_cut = Failure::Closed { was_kept };
        let first = socket.ask(message).await.or(Err(Failure::Silent))?.ok_or(if_cut)?;
        let headers = socket.headers.clone();
        let (status, kind, body) = match first {
            (Part::Expired, _) => return Err(if was_kept { Failure::Gone } else { if_cut }),
            (Part::Error(Some(status @ 400..600)), error) => (status, "application/json", error.data.into()),
            _ => {
                let reply =
                    Reply { socket, next: Some(first), has_failed: false, wanted, idle: self.idle.clone() };
                (200, "text/event-stream", Body::from_stream(stream::unfold(Some(reply), Reply::step)))
            }
        };
        let response = Response::builder().status(status).header(CONTENT_TYPE, kind).body(body);
        Ok(Answer { response: response.expect("the status and the header are valid"), headers, if_cut })
    }

    /// With whether it was kept from an earlier request.
    async fn socket_for(&self, head: &Head, wanted: &OnSocket) -> Result<(Socket, bool), Failure> {
        if let Some(mut kept) = self.idle.take(wanted.owner).await
            && kept.serves(wanted).await
        {
            return Ok((kept, true));
        }
        if wanted.parent.is_some() {
            return Err(Failure::Gone);
        }
        let opened = timeout(UPGRADE, Socket::open(&self.upstreams, head, wanted.binding)).await;
        Ok((opened.or(Err(Failure::Upgrade(None)))??, false))
    }
}

struct Reply {
    socket: Socket,
    /// It has been read already.
    next: Option<(Part, Event)>,
    has_failed: bool,
    wanted: OnSocket,
    idle: Idle,
}

impl Reply {
    /// The next event, and the reply unless that was its last.
    async fn step(reply: Option<Self>) -> Option<(io::Result<Bytes>, Option<Self>)> {
        let mut reply = reply?;
        let next = match reply.next.take() {
            None if reply.has_failed => Some(timeout(AFTER_ERROR, reply.socket.next()).await.ok()??),
            None => reply.socket.next().await,
            first => first,
        };
        Some(match next {
            // An agent tries again after a cut, but not after an error that it does not know.
            None | Some((Part::Expired, _)) => (Err(io::ErrorKind::ConnectionAborted.into()), None),
            Some((Part::Event, event)) => (Ok(event.framed()), Some(reply)),
            Some((Part::Error(status), event)) => {
                (Ok(event.framed()), status.is_none().then_some(Self { has_failed: true, ..reply }))
            }
            Some((Part::Last(handle), event)) => {
                // The agent may send its next request as soon as it has this event.
                if handle.is_some() && reply.wanted.keeps && !reply.has_failed {
                    reply.socket.latest = handle;
                    reply.idle.keep(reply.wanted.owner, reply.socket);
                } else {
                    tokio::spawn(reply.socket.close());
                }
                (Ok(event.framed()), None)
            }
        })
    }
}
