//! The built binary between a recorded client and an upstream that plays the recorded reply.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::Bytes;
use serde_json::Value;

use crate::common::{Gateway, http, route, within};
use crate::data::Exchange;

/// Headers that belong to one connection. The length is among them because the recordings were edited.
const PER_HOP: [&str; 5] = ["host", "connection", "keep-alive", "transfer-encoding", "content-length"];

#[derive(Default)]
struct Script {
    next: Option<Exchange>,
    received: Option<Exchange>,
}

pub struct Stage {
    pub gateway: Gateway,
    script: Arc<Mutex<Script>>,
    client: reqwest::Client,
    requests: usize,
}

impl Stage {
    pub async fn new() -> Self {
        let script = Arc::default();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let upstream = axum::Router::new().fallback(answer).with_state(Arc::clone(&script));
        tokio::spawn(axum::serve(listener, upstream).into_future());
        let gateway = Gateway::start(&(route(&url) + "reuse_login = true\n")).await;
        Self { gateway, script, client: http(), requests: 0 }
    }

    /// Returns the request as the upstream got it, with the reply as the client got it.
    pub async fn play(&mut self, exchange: &Exchange) -> Exchange {
        self.script.lock().unwrap().next = Some(exchange.clone());
        let url = format!("{}/up{}", self.gateway.url, exchange.path);
        let mut request = self.client.request(exchange.method.parse().unwrap(), url);
        for (name, value) in end_to_end(&exchange.headers) {
            request = request.header(name, value);
        }
        let response = within(request.body(exchange.body.clone()).send()).await.unwrap();
        let (status, response_headers) = (response.status().as_u16(), listed(response.headers()));
        let (response, frames) = match String::from_utf8(within(response.bytes()).await.unwrap().into()) {
            Ok(text) => (text, Vec::new()),
            Err(binary) => (String::new(), binary.into_bytes()),
        };
        Exchange { status, response_headers, response, frames, ..self.received().expect("it was relayed") }
    }

    /// The request that an aside on this conversation sends, if any. The upstream refuses it.
    pub async fn aside(&mut self, conversation: &str) -> Option<Exchange> {
        self.gateway.run(&["ask", "-c", conversation, "Why?"]).await;
        self.received()
    }

    /// The ledger, once it holds every request so far.
    pub async fn rows(&self) -> Vec<Value> {
        self.gateway.rows(self.requests).await
    }

    fn received(&mut self) -> Option<Exchange> {
        self.script.lock().unwrap().received.take().inspect(|_| self.requests += 1)
    }
}

pub fn end_to_end(headers: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    headers.clone().into_iter().filter(|(name, _)| !PER_HOP.contains(&name.as_str())).collect()
}

fn listed(headers: &HeaderMap) -> BTreeMap<String, String> {
    assert_eq!(headers.len(), headers.keys_len(), "a header is repeated");
    headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())).collect()
}

fn text(bytes: Bytes) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let received = Exchange {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: listed(&head.headers),
        body: text(to_bytes(body, usize::MAX).await.unwrap()),
        ..Exchange::default()
    };
    let mut script = script.lock().unwrap();
    script.received = Some(received);
    let next = script.next.take().unwrap_or(Exchange { status: 400, ..Exchange::default() });
    let mut response = Response::builder().status(next.status);
    for (name, value) in end_to_end(&next.response_headers) {
        response = response.header(name, value);
    }
    // A prime size, so that chunks end inside lines and characters.
    let chunks: Vec<_> = next.reply().chunks(509).map(Bytes::copy_from_slice).collect();
    let stream = futures_util::stream::iter(chunks.into_iter().map(Ok::<_, Infallible>));
    response.body(Body::from_stream(stream)).unwrap()
}
