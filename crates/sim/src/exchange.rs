//! The record of one request and the verdict on it.

use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use serde_json::Value;

/// Token counts, with the same meaning on every API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor billed as a write.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    /// The size of the whole prompt.
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

/// Recorded as soon as the request is judged, before any of the reply is sent.
///
/// A message on a socket has the method, path and headers of its upgrade, which is an exchange too.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// For a message on a WebSocket, the number of its connection, from 1.
    pub socket: Option<u64>,
    pub method: Method,
    /// The path with its query, if any.
    pub path: String,
    pub headers: HeaderMap,
    /// The request body as it was on the wire.
    pub raw: Bytes,
    /// The request body after decompression.
    pub body: Bytes,
    /// The input items, messages or contents: those inherited from a response or thread, then the request's own.
    pub history: Vec<Value>,
    pub status: u16,
    /// The message of a refusal, or of an error inside a stream.
    pub error: Option<String>,
    pub usage: Option<Usage>,
    /// The share of a subscription's five-hour window that it has used.
    pub quota: f64,
}

impl Exchange {
    /// The request body, or `Null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn query(&self, name: &str) -> Option<&str> {
        let mut pairs = self.path.split_once('?')?.1.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The request body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}
