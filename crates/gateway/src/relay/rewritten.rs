//! Relays a request that may be rewritten: reads it whole, sends what the registry plans, and keeps a refusal of
//! the rewrite from the agent.
//!
//! Until a retriable attempt shows output, its head and opening events are held back. After that, or once too much
//! has been held for too long, everything is relayed and nothing is retried.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, EXPECT};
use http::{Method, Response};
use http_body::Frame;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sidewire_core::agent::Purpose;
use sidewire_core::dialect::Api;
use sidewire_upstream::DialError;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Refusal, collect, respond};
use crate::analyst::Tap;
use crate::checkpoints::Held;
use crate::exchange::{Entry, Head};
use crate::reading::Reading;
use crate::registry::{Attempt, Plan};
use crate::state::State;
use crate::upstream::{self, Sent};
use sidewire_core::settings::Settings;

const VERDICT_WAIT: Duration = Duration::from_secs(3);
/// Opening events repeat the request's instructions and tools, twice.
const HOLD_BYTES: usize = 1 << 20;
const HOLD_TIME: Duration = Duration::from_secs(5);

pub fn may_apply(settings: &Settings, head: &Head) -> bool {
    let continues =
        head.api == Some(Api::Responses) && settings.continuation.on_route(&head.route).next().is_some();
    continues || (head.api.is_some() && head.checkpoint().is_some())
}

pub async fn forward(
    state: &State,
    settings: Arc<Settings>,
    head: Head,
    body: Incoming,
) -> Result<Response<Body>, Refusal> {
    let own = collect(body).await?;
    let entry = Entry::new(&head, Purpose::Main, settings);
    let tap = Tap::open(&state.analyst, head.clone(), entry, state.work.token());
    tap.request(vec![own.clone()], own.len() as u64);
    let held = head.checkpoint().and_then(|id| state.checkpoints.get(id));
    let mut attempt = plan(&tap, held).await.unwrap_or_default();
    let sent = loop {
        let sent = send(state, attempt.head.as_deref().unwrap_or(&head), &tap, &own, attempt.body).await;
        match (sent, head.api.filter(|_| attempt.retriable)) {
            (Ok(response), Some(api)) => {
                let (response, reading) = hold(api, response).await;
                let progress = &reading.reply.progress;
                if progress.producing || reading.reply.failure().is_none() {
                    break Ok(response);
                }
                match tap.call(|registry, id| registry.retry(id, reading)).await {
                    Some(next) => attempt = next,
                    None => break Ok(response),
                }
            }
            (sent, _) => break sent,
        }
    };
    respond(sent, &head, tap, true).await
}

async fn plan(tap: &Tap, held: Option<Arc<Held>>) -> Option<Attempt> {
    let deadline = Instant::now() + VERDICT_WAIT;
    loop {
        let (patient, held) = (Instant::now() < deadline, held.clone());
        match tap.call(move |registry, id| registry.plan(id, held.as_ref(), patient)).await? {
            Plan::Send(attempt) => return Some(attempt),
            Plan::Wait(mut changed) => drop(timeout_at(deadline, changed.changed()).await),
        }
    }
}

async fn send(state: &State, head: &Head, tap: &Tap, own: &Bytes, rewritten: Option<Bytes>) -> Sent {
    let mut headers = upstream::outbound(&head.headers);
    headers.remove(EXPECT);
    let body = match rewritten {
        None => own.clone(),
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
    state.upstreams.send(Method::POST, head, headers, body.into()).await
}

/// Reads a response's opening. Returns the response as if untouched, and what the opening said.
async fn hold(api: Api, response: Response<Body>) -> (Response<Body>, Reading) {
    let (parts, body) = response.into_parts();
    let mut reading = Reading::new(api, parts.status.as_u16(), &parts.headers);
    let mut held = ReadAhead { frames: VecDeque::new(), rest: Some(body) };
    let opening = async {
        let mut size = 0;
        while let Some(rest) = &mut held.rest
            && size < HOLD_BYTES
            && !reading.reply.progress.producing
            && reading.reply.progress.end.is_none()
        {
            let frame = rest.frame().await;
            match &frame {
                Some(Ok(frame)) => frame.data_ref().into_iter().for_each(|data| {
                    size += data.len();
                    reading.push(data.clone(), drop);
                }),
                Some(Err(_)) => held.rest = None,
                None => {
                    held.rest = None;
                    reading.finish();
                }
            }
            held.frames.extend(frame);
        }
    };
    let _ = timeout(HOLD_TIME, opening).await;
    (Response::from_parts(parts, Body::new(held)), reading)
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
}
