//! Relays a request that may be rewritten: reads it whole, sends what the engine plans, and keeps a refusal of
//! the rewrite from the agent.
//!
//! Until a retriable attempt shows output, its head and opening events are held back. After that, or once too much
//! has been held for too long, everything is relayed and nothing is retried.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, EXPECT};
use http::{Method, Response};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sidewire_core::budget::{Budget, Buffer, Held};
use sidewire_core::conversation::Setback;
use sidewire_core::dialect::Api;
use sidewire_core::head::Head;
use sidewire_core::reader::ReplyReader;
use sidewire_core::socket::OnSocket;
use sidewire_upstream::DialError;
use tokio::time::timeout;

use super::body::MAX_BODY;
use super::{Refusal, Relay, respond};
use crate::analyst::Tap;
use crate::clock;
use crate::sync::lock;
use crate::upstream::{self, Sent};

/// Opening events repeat the request's instructions and tools, twice.
const HOLD_BYTES: usize = 1 << 20;
/// Writing a body anew makes this many copies of it at once.
const REWRITES: usize = 2;
const HOLD_TIME: Duration = Duration::from_secs(5);

pub async fn forward(relay: &Relay, head: Head, body: Incoming) -> Result<Response<Body>, Refusal> {
    let (original, rewrites) = match read_whole(&relay.analyst.budget, Body::new(body)).await? {
        Ok(whole) => whole,
        Err(body) => return relay.forward(head, Method::POST, Body::new(body)).await,
    };
    let tap = relay.tap(clock::now(), head.clone());
    tap.request(original.clone().into(), original.len() as u64);
    let mut attempt = tap.plan().await.unwrap_or_default();
    let sent = loop {
        let head = attempt.head.as_deref().unwrap_or(&head);
        let (setback, refusal) = match (attempt.socket.zip(attempt.body.clone()), head.api) {
            (Some((socket, message)), Some(api)) => {
                match over_socket(relay, api, head, &tap, socket, message).await {
                    Ok(response) => break Ok(response),
                    Err(setback) => (setback, None),
                }
            }
            (_, api) => match (send(relay, head, &tap, &original, attempt.body).await, api) {
                (Ok(response), Some(api)) if attempt.retriable => match hold(api, response).await {
                    (response, Opening::Refusal(reader)) => (Setback::Refused(reader), Some(response)),
                    (response, _) => break Ok(response),
                },
                (sent, _) => break sent,
            },
        };
        attempt = match (tap.retry(setback).await, refusal) {
            (None, Some(refusal)) => break Ok(refusal),
            (next, _) => next.unwrap_or_default(),
        };
    };
    drop(rewrites);
    respond(sent, &head, tap, true).await
}

/// The body, with room for its rewrites. Without that it is given back, to go as it came: every rewrite can be dropped.
async fn read_whole(budget: &Budget, mut body: Body) -> Result<Result<(Bytes, Held), ReadAhead>, Refusal> {
    let (mut buffer, mut rewrites) = (Buffer::new(budget), budget.hold());
    let (mut has_room, mut unkept) =
        (buffer.reserve(body.size_hint().lower() as usize).is_ok(), Bytes::new());
    while has_room && let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| Refusal::broken_body())?.into_data().unwrap_or_default();
        if (buffer.as_ref().len() + data.len()) as u64 > MAX_BODY {
            return Err(Refusal::too_large());
        }
        if buffer.push(&data).is_err() {
            (has_room, unkept) = (false, data);
        }
    }
    let (read, rest) = (buffer.freeze(), (!has_room).then_some(body));
    if has_room && rewrites.reserve(REWRITES * read.len()).is_ok() {
        return Ok(Ok((read, rewrites)));
    }
    let frames = [read, unkept].into_iter().filter(|data| !data.is_empty()).map(|data| Ok(Frame::data(data)));
    Ok(Err(ReadAhead { frames: frames.collect(), rest }))
}

/// The agent gets no failure of a socket that comes before output.
async fn over_socket(
    relay: &Relay,
    api: Api,
    head: &Head,
    tap: &Tap,
    socket: OnSocket,
    message: Bytes,
) -> Result<Response<Body>, Setback> {
    tap.sent(message.len() as u64);
    let answer = relay.sockets.send(head, socket, message).await.map_err(Setback::Socket)?;
    match hold(api, answer.response).await {
        (_, Opening::Refusal(reader)) => Err(Setback::Refused(reader)),
        (_, Opening::Cut) => Err(Setback::Socket(answer.if_cut)),
        (mut response, Opening::Other) => {
            response.headers_mut().extend(std::mem::take(&mut *lock(&answer.headers)));
            Ok(response)
        }
    }
}

async fn send(relay: &Relay, head: &Head, tap: &Tap, original: &Bytes, rewritten: Option<Bytes>) -> Sent {
    let mut headers = upstream::outbound(&head.headers);
    headers.remove(EXPECT);
    let body = match rewritten {
        None => original.clone(),
        Some(body) => {
            // Another body under the same key would get the first one's answer, or a conflict.
            headers.remove("idempotency-key");
            headers.remove(CONTENT_LENGTH);
            if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "zstd") {
                zstd::bulk::compress(&body, 0).map_err(|error| DialError::Failed(error.to_string()))?.into()
            } else {
                headers.remove(CONTENT_ENCODING);
                body
            }
        }
    };
    tap.sent(body.len() as u64);
    relay.upstreams.send(Method::POST, head, headers, body.into()).await
}

/// How a reply began. A refusal or a cut came before any output.
enum Opening {
    Refusal(Box<ReplyReader>),
    Cut,
    Other,
}

/// Reads a response's opening, and returns the response as if untouched.
async fn hold(api: Api, response: Response<Body>) -> (Response<Body>, Opening) {
    let (parts, body) = response.into_parts();
    let mut reader = ReplyReader::new(api, parts.status.as_u16(), &parts.headers);
    let mut held = ReadAhead { frames: VecDeque::new(), rest: Some(body) };
    let opening = async {
        let mut size = 0;
        while let Some(rest) = &mut held.rest
            && size < HOLD_BYTES
            && reader.is_opening()
        {
            let frame = rest.frame().await;
            match &frame {
                Some(Ok(frame)) => frame.data_ref().into_iter().for_each(|data| {
                    size += data.len();
                    reader.push(data.clone(), drop);
                }),
                Some(Err(_)) => held.rest = None,
                None => {
                    held.rest = None;
                    reader.finish();
                }
            }
            held.frames.extend(frame);
        }
    };
    let _ = timeout(HOLD_TIME, opening).await;
    let opening = match held.frames.back() {
        _ if reader.is_refusal() => Opening::Refusal(reader.into()),
        Some(Err(_)) => Opening::Cut,
        _ => Opening::Other,
    };
    (Response::from_parts(parts, Body::new(held)), opening)
}

/// The frames that were read ahead, then the rest.
struct ReadAhead {
    frames: VecDeque<Result<Frame<Bytes>, axum::Error>>,
    rest: Option<Body>,
}

impl http_body::Body for ReadAhead {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        match (self.frames.pop_front(), &mut self.rest) {
            (None, Some(rest)) => Pin::new(rest).poll_frame(context),
            (frame, _) => Poll::Ready(frame),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.frames.is_empty() && self.rest.as_ref().is_none_or(http_body::Body::is_end_stream)
    }

    /// A length would make what broke off look whole.
    fn size_hint(&self) -> SizeHint {
        let sizes = self.frames.iter().map(|frame| Some(frame.as_ref().ok()?.data_ref()?.len() as u64));
        let rest = self.rest.as_ref().map_or(SizeHint::with_exact(0), Body::size_hint);
        sizes.sum::<Option<u64>>().map_or_else(SizeHint::default, |ahead| SizeHint::with_exact(ahead) + rest)
    }
}
