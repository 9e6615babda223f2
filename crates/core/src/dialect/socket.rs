//! Requests over a WebSocket, for an API that takes them.

use bytes::Bytes;
use http::HeaderMap;

use super::request::Request;
use crate::wire::digest::Digest;

pub(crate) trait Sockets {
    /// For a socket that has just been opened.
    fn protocol(&self) -> Box<dyn Protocol>;

    /// Makes the headers that opened a socket fit for a request over HTTP.
    fn to_http(&self, headers: &mut HeaderMap);

    /// A server's message on a socket that has one request at a time, with its name as an event. `None` if a reply
    /// over HTTP would not have it.
    fn part(&self, message: &Bytes) -> Option<(String, Part)>;
}

/// What a server's message is to the reply under way.
#[derive(PartialEq, Eq)]
pub enum Part {
    Event,
    /// With the digest of the reply's handle, if it can be continued.
    Last(Option<Digest>),
    /// With the HTTP status that it stands for.
    Error(Option<u16>),
    /// The socket has reached its greatest age.
    Expired,
}

/// Reads the messages of one socket.
pub(crate) trait Protocol: Send {
    /// A client's message. If it asks for a response, returns its lane and the request that it amounts to.
    fn sent(&mut self, bytes: Bytes) -> Option<(Lane, Bytes)>;

    /// A server's message. `None` if it belongs to no response.
    fn received(&mut self, bytes: &Bytes) -> Option<Event>;

    /// The request that the server made for itself when it followed the response `handle` with another.
    fn successor(&mut self, handle: &str, parent: Option<&Request>) -> Option<Bytes>;
}

/// Requests on one lane are answered in order. `None` is the default lane.
pub type Lane = Option<String>;

/// What a server's message says about its place.
pub struct Event {
    pub lane: Lane,
    /// It opens a response. Steering does that without a request.
    pub opens: bool,
    /// It may only repeat the error before it.
    pub repeats_error: bool,
    /// The HTTP status that an error stands for.
    pub status: Option<u16>,
}
