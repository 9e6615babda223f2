//! Recovers a refusal that an HTTP/1 upstream gave on the headers alone before it hung up on the upload.
//!
//! hyper stops at a failed write without reading what has arrived, so a 401 or 413 would become a 502. The headers are
//! then sent once more with no byte of the body, which cannot make a model answer.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use reqwest::{Body, Client, Request, Response};

/// An upstream that says nothing for this long is waiting for the body.
const PATIENCE: Duration = Duration::from_secs(2);

/// hyper tells this kind of error from the others only in words.
pub fn may_be_lost(cause: &str) -> bool {
    cause.contains("error writing a body")
}

pub async fn refusal(client: &Client, mut head: Request) -> Option<Response> {
    *head.body_mut() = Some(Body::wrap_stream(stream::pending::<Result<Bytes, Infallible>>()));
    let response = tokio::time::timeout(PATIENCE, client.execute(head)).await.ok()?.ok()?;
    (!response.status().is_success()).then_some(response)
}
