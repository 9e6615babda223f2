//! Responses over a WebSocket: which message starts a request, and which request an event belongs to.

use bytes::Bytes;

use crate::json::Object;

/// Requests on one lane are answered in order. `None` is the default lane.
pub type Lane = Option<String>;

/// The lane of a client's message, if it asks for a response.
pub fn request_lane(message: &Bytes) -> Option<Lane> {
    let message = Object::parse(message).ok()?;
    message.is("type", "response.create").then(|| message.string("stream_id"))
}

/// What a server's message says about its place.
pub struct Event {
    pub lane: Lane,
    /// It opens a response. Steering does that without a request.
    pub opens: bool,
    /// It is `response.failed`, which may only repeat the `error` before it.
    pub repeats_error: bool,
    /// The HTTP status that an error stands for.
    pub status: Option<u16>,
}

impl Event {
    pub fn of(message: &Bytes) -> Option<Self> {
        let message = Object::parse(message).ok()?;
        Some(Self {
            lane: message.string("stream_id"),
            opens: message.is("type", "response.created"),
            repeats_error: message.is("type", "response.failed"),
            status: message.get("status").or(message.get("status_code")).and_then(|status| status.number()),
        })
    }
}
