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
use http_body::Frame;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sidewire_core::dialect::Api;
use sidewire_core::head::Head;
use sidewire_core::reader::ReplyReader;
use sidewire_upstream::DialError;
use tokio::time::timeout;

use super::{Refusal, Relay, collect, respond};
use crate::analyst::Tap;
use crate::clock;
use crate::upstream::{self, Sent};

/// Opening events repeat the request's instructions and tools, twice.
const HOLD_BYTES: usize = 1 << 20;
const HOLD_TIME: Duration = Duration::from_secs(5);

pub async fn forward(relay: &Relay, head: Head, body: Incoming) -> Result<Response<Body>, Refusal> {
    let original = collect(body).await?;
    let tap = relay.tap(clock::now(), head.clone());
    tap.request(vec![original.clone()], original.len() as u64);
    let mut attempt = tap.plan().await.unwrap_or_default();
    let sent = loop {
        let sent = send(relay, attempt.head.as_deref().unwrap_or(&head), &tap, &original, attempt.body).await;
        match (sent, head.api.filter(|_| attempt.retriable)) {
            (Ok(response), Some(api)) => {
                let (response, opening) = hold(api, response).await;
                match if opening.is_refusal() { tap.retry(opening).await } else { None } {
                    Some(next) => attempt = next,
                    None => break Ok(response),
                }
            }
            (sent, _) => break sent,
        }
    };
    respond(sent, &head, tap, true).await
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

/// Reads a response's opening. Returns the response as if untouched, and what the opening said.
async fn hold(api: Api, response: Response<Body>) -> (Response<Body>, ReplyReader) {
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
    (Response::from_parts(parts, Body::new(held)), reader)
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
