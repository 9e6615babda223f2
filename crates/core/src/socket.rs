//! An HTTP request that the gateway carries on a WebSocket of its own, and the messages that come back as its reply.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};

use crate::agent::LABEL_PREFIX;
use crate::dialect::Api;
use crate::dialect::socket::Part;
use crate::endpoint::{self, quota};
use crate::head::Head;
use crate::wire::digest::Digest;
use crate::wire::document::Document;

/// They describe one body and its reply, which an upgrade has neither of.
const OF_BODY: [&str; 7] = [
    "accept",
    "accept-encoding",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "idempotency-key",
];
/// Parts of the names of headers that only trace a request. Later messages do without.
const TRACING: [&str; 8] = [
    "request-id",
    "trace",
    "baggage",
    "retry-count",
    "timeout",
    "turn-metadata",
    endpoint::TURN_STATE,
    "-b3-",
];

/// Which socket a request needs.
#[derive(Clone, Copy)]
pub struct OnSocket {
    /// Each owner has one socket between its requests.
    pub owner: Digest,
    /// Otherwise the socket is closed after the reply.
    pub keeps: bool,
    /// A socket that was opened with another [`binding`], or for another model, will not do.
    pub binding: Digest,
    /// For a delta, the digest of the handle of the reply that must have been the socket's last.
    pub parent: Option<Digest>,
}

/// Why a socket gave no reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// With the status, if there was an answer.
    #[error("the upgrade to a socket failed")]
    Upgrade(Option<u16>),
    /// The kept socket could not take the request, so no model has seen it.
    #[error("the socket had closed")]
    Gone,
    #[error("the socket closed before the reply")]
    Closed { was_kept: bool },
    #[error("the socket gave no reply")]
    Silent,
}

/// Whether the status of a failed upgrade is that of an outage or a limit, and so no plain no.
pub fn may_upgrade_later(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..)
}

/// Whether the credential may be used on a socket of the gateway's.
pub(crate) fn takes(head: &Head) -> bool {
    head.api.is_some_and(Api::has_sockets) && head.login().is_none_or(|login| login.socket_header.is_some())
}

/// Everything that is fixed when a socket is opened, and may matter to a later request: the URL, the way out, the
/// credential and the other headers.
pub(crate) fn binding(head: &Head) -> Digest {
    let binds = |name: &str| {
        !OF_BODY.contains(&name)
            && !name.starts_with(LABEL_PREFIX)
            && !TRACING.iter().any(|part| name.contains(part))
    };
    let mut headers = Vec::from_iter(head.headers.iter().filter(|(name, _)| binds(name.as_str())));
    headers.sort_by_key(|(name, _)| name.as_str());
    let headers = headers.into_iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
    let egress = head.egress.variables.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
    Digest::of_parts([head.url.as_str().as_bytes()].into_iter().chain(egress).chain(headers))
}

/// The request's headers, for the upgrade that takes its place.
pub fn upgrade_headers(head: &Head) -> HeaderMap {
    let mut headers = head.headers.clone();
    OF_BODY.iter().for_each(|name| drop(headers.remove(*name)));
    if let Some((name, value)) = head.login().and_then(|login| login.socket_header) {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers
}

/// A server's message as a reply over HTTP would have it.
pub enum Received {
    Headers(HeaderMap),
    Event(Part, Event),
}

pub struct Event {
    name: String,
    pub data: Bytes,
}

impl Received {
    /// `None` if a reply over HTTP would not have it.
    pub fn of(api: Api, message: Bytes) -> Option<Self> {
        match api.dialect().sockets()?.part(&Document::from(message.clone()).bounded().bytes) {
            Some((name, part)) => Some(Self::Event(part, Event { name, data: message })),
            None => quota::as_headers(&message).map(Self::Headers),
        }
    }
}

impl Event {
    /// As a server-sent event. JSON has line ends only between its tokens, where a space means the same.
    pub fn framed(&self) -> Bytes {
        let mut framed = Vec::with_capacity(self.name.len() + self.data.len() + 16);
        for (field, value) in [("event: ", self.name.as_bytes()), ("\ndata: ", &self.data)] {
            framed.extend_from_slice(field.as_bytes());
            framed.extend(value.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }));
        }
        framed.extend_from_slice(b"\n\n");
        framed.into()
    }
}
