//! Responses over a WebSocket: which message starts a request, which request an event belongs to, and what
//! steering adds to a history.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};

use super::Responses;
use crate::dialect::common;
use crate::dialect::request::Request;
use crate::dialect::socket::{Event, Lane, Part, Protocol, Sockets};
use crate::endpoint;
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object};

const CREATE: &str = "response.create";
/// Those that no response has taken up are forgotten after this many more.
const STEERS: usize = 256;
const EXPIRED: &str = "websocket_connection_limit_reached";

impl Sockets for Responses {
    fn protocol(&self) -> Box<dyn Protocol> {
        Box::<Steering>::default()
    }

    fn to_http(&self, headers: &mut HeaderMap) {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if headers.get("openai-beta").is_some_and(|beta| beta.as_bytes().starts_with(b"responses_websockets"))
        {
            headers.remove("openai-beta");
        }
    }

    fn part(&self, message: &Bytes) -> Option<(String, Part)> {
        let message = Object::parse(message).ok()?;
        let failure = || common::failure(&message);
        let kind = message.string("type").or_else(|| failure().map(|_| "error".into()))?;
        let handle = || message.object("response").string("id").map(|id| Digest::of_parts([id]));
        let part = match &*kind {
            "response.completed" | "response.done" | "response.incomplete" => Part::Last(handle()),
            "response.failed" | "response.cancelled" => Part::Last(None),
            "error" if failure()?.code.as_deref() == Some(EXPIRED) => Part::Expired,
            "error" | "response.error" => Part::Error(event(&message).status),
            _ if endpoint::SOCKET_EVENTS.iter().any(|start| kind.starts_with(start)) => return None,
            _ => Part::Event,
        };
        Some((kind, part))
    }
}

/// The body of an HTTP request as a message.
pub(super) fn message(body: Object) -> Object {
    let mut message = Object::typed(CREATE);
    body.without(&["type", "stream", "background"])
        .members()
        .for_each(|(key, value)| message.push(key.clone(), value.clone()));
    message
}

/// Input that a client sent during a response. The server holds it, and puts it first in that response's successor.
#[derive(Default)]
struct Steering(Vec<Steer>);

struct Steer {
    /// The handle of the response that it steers.
    target: Option<String>,
    /// Given when the server accepts it.
    id: Option<String>,
    input: Vec<Json>,
}

impl Protocol for Steering {
    fn sent(&mut self, bytes: Bytes) -> Option<(Lane, Bytes)> {
        let message = Object::parse(&bytes).ok()?;
        let target = message.string("previous_response_id");
        if message.is("type", "response.steer") {
            self.0.drain(..self.0.len().saturating_sub(STEERS));
            self.0.push(Steer { target, id: None, input: input(&message) });
            return None;
        }
        let lane = message.is("type", CREATE).then(|| message.string("stream_id"))?;
        let steered = target.and_then(|target| self.take(&target));
        Some((
            lane,
            steered.map_or(bytes, |steered| with_input([steered, input(&message)].concat(), message)),
        ))
    }

    fn successor(&mut self, handle: &str, parent: Option<&Request>) -> Option<Bytes> {
        let settings = parent.map(|parent| parent.fields.clone()).unwrap_or_default();
        Some(with_input(self.take(handle)?, settings.with("previous_response_id", handle)))
    }

    /// A message about steering belongs to no response, even if it holds an error.
    fn received(&mut self, bytes: &Bytes) -> Option<Event> {
        let message = Object::parse(bytes).ok()?;
        let kind = message.text("type").unwrap_or_default();
        let Some(verdict) = kind.strip_prefix("response.steer.") else { return Some(event(&message)) };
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
}

impl Steering {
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

fn event(message: &Object) -> Event {
    Event {
        lane: message.string("stream_id"),
        opens: message.is("type", "response.created"),
        repeats_error: message.is("type", "response.failed"),
        status: message.get("status").or(message.get("status_code")).and_then(|status| status.number()),
    }
}
