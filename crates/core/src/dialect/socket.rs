//! Responses over a WebSocket: which message starts a request, which request an event belongs to, and what
//! steering adds to a history.

use bytes::Bytes;

use super::common;
use super::request::Request;
use crate::wire::json::{Json, Object};

/// Requests on one lane are answered in order. `None` is the default lane.
pub type Lane = Option<String>;

/// Input that a client sent during a response. The server holds it, and puts it first in that response's successor.
#[derive(Default)]
pub struct Steering(Vec<Steer>);

struct Steer {
    /// The handle of the response that it steers.
    target: Option<String>,
    /// Given when the server accepts it.
    id: Option<String>,
    input: Vec<Json>,
}

impl Steering {
    /// Reads a client's message. If it asks for a response, returns its lane and the request that it amounts to.
    pub fn sent(&mut self, bytes: Bytes) -> Option<(Lane, Bytes)> {
        let message = Object::parse(&bytes).ok()?;
        let target = message.string("previous_response_id");
        if message.is("type", "response.steer") {
            self.0.push(Steer { target, id: None, input: input(&message) });
            return None;
        }
        let lane = message.is("type", "response.create").then(|| message.string("stream_id"))?;
        let steered = target.and_then(|target| self.take(&target));
        Some((
            lane,
            steered.map_or(bytes, |steered| with_input([steered, input(&message)].concat(), message)),
        ))
    }

    /// The request that the server made for itself when it followed the response `handle` with another.
    pub fn successor(&mut self, handle: &str, parent: Option<&Request>) -> Option<Bytes> {
        let settings = parent.map(|parent| parent.fields.clone()).unwrap_or_default();
        Some(with_input(self.take(handle)?, settings.with("previous_response_id", handle)))
    }

    /// Reads a server's message. One about steering belongs to no response, even if it holds an error.
    pub fn received(&mut self, bytes: &Bytes) -> Option<Event> {
        let message = Object::parse(bytes).ok()?;
        let kind = message.text("type").unwrap_or_default();
        let Some(verdict) = kind.strip_prefix("response.steer.") else { return Some(Event::of(&message)) };
        let steer = message.object("steer");
        let (target, id) = (steer.string("previous_response_id"), steer.string("id"));
        let with_id =
            |id: Option<&str>| self.0.iter().position(|it| it.target == target && it.id.as_deref() == id);
        let at = with_id(id.as_deref()).or_else(|| with_id(None))?;
        match verdict {
            "accepted" => self.0[at].id = id,
            "failed" => drop(self.0.remove(at)),
            _ => {}
        }
        None
    }

    fn take(&mut self, target: &str) -> Option<Vec<Json>> {
        let accepted =
            self.0.extract_if(.., |steer| steer.id.is_some() && steer.target.as_deref() == Some(target));
        Some(accepted.flat_map(|steer| steer.input).collect::<Vec<_>>()).filter(|input| !input.is_empty())
    }
}

fn input(message: &Object) -> Vec<Json> {
    match message.get("input") {
        Some(text) if text.is_string() => vec![common::message("user", text.clone()).into()],
        _ => message.elements("input"),
    }
}

fn with_input(input: Vec<Json>, request: Object) -> Bytes {
    Json::from(request.with("input", Json::array(&input))).bytes().clone()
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
    fn of(message: &Object) -> Self {
        Self {
            lane: message.string("stream_id"),
            opens: message.is("type", "response.created"),
            repeats_error: message.is("type", "response.failed"),
            status: message.get("status").or(message.get("status_code")).and_then(|status| status.number()),
        }
    }
}
