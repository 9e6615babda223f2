//! Builds requests and replies from text, and reads results back with `serde_json`.

use std::sync::Arc;

use bytes::Bytes;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::fork::Fork;

pub fn seeded() -> Config {
    Config { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn bytes(text: impl ToString) -> Bytes {
    text.to_string().into()
}

pub fn request(api: Api, body: impl ToString) -> Request {
    Request::parse(api, &bytes(body), None).unwrap()
}

pub fn streamed(api: Api, events: &[impl ToString]) -> Reply {
    let mut reply = Reply::new(api);
    events.iter().for_each(|event| drop(reply.event(&event.to_string().into())));
    reply
}

pub fn whole(api: Api, body: impl ToString) -> Reply {
    let mut reply = Reply::new(api);
    reply.whole(200, &bytes(body));
    reply
}

pub fn fork(api: Api, body: impl ToString, reply: &Reply) -> Fork {
    Fork::new(Arc::new(request(api, body)), reply, "Why?")
}

pub fn sent(fork: &Fork) -> Value {
    serde_json::from_slice(&fork.body().unwrap()).unwrap()
}

/// What a fork puts between an empty history and its question, in a request with these fields.
pub fn appended(api: Api, mut fields: Value, reply: &Reply) -> Value {
    let key = if api == Api::Responses { "input" } else { "messages" };
    fields[key] = json!([]);
    let mut entries = sent(&fork(api, fields, reply))[key].take();
    let question = entries.as_array_mut().unwrap().pop().unwrap();
    assert_eq!((&question["role"], &question["content"][0]["text"]), (&json!("user"), &json!("Why?")));
    entries
}

pub const NOT_SEEN: &str = "The result of this call is not seen yet.";
