//! Requests that the scenarios share.
#![allow(dead_code, reason = "each scenario uses its own subset")]

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sidewire_sim::{Sim, Usage};

pub const MESSAGES: &str = "/v1/messages";
pub const RESPONSES: &str = "/v1/responses";
pub const CHAT: &str = "/v1/chat/completions";
pub const CLAUDE: &str = "claude-sonnet-5-5";

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub fn request(sim: &Sim, key: &str, path: &str, body: impl Display) -> reqwest::RequestBuilder {
    let betas = "mid-conversation-output-config-2026-07-01,thinking-binding-controls-2026-08-01";
    client().post(sim.url() + path).bearer_auth(key).header("anthropic-beta", betas).body(body.to_string())
}

/// The body of a reply that must succeed.
pub async fn accepted(sim: &Sim, path: &str, body: impl Display) -> String {
    let response = request(sim, "key", path, body).send().await.unwrap();
    let status = response.status();
    let text = response.text().await.unwrap();
    assert_eq!(status, 200, "{text}");
    text
}

pub async fn reply(sim: &Sim, path: &str, body: impl Display) -> Value {
    serde_json::from_str(&accepted(sim, path, body).await).unwrap()
}

pub async fn usage(sim: &Sim, path: &str, body: impl Display) -> Usage {
    accepted(sim, path, body).await;
    last_usage(sim)
}

pub fn last_usage(sim: &Sim) -> Usage {
    sim.exchanges().last().unwrap().usage.unwrap()
}

pub async fn refused(sim: &Sim, path: &str, body: impl Display, fragment: &str) {
    let response = request(sim, "key", path, body).send().await.unwrap();
    assert_eq!(response.status(), 400, "expected: {fragment}");
    let text = response.text().await.unwrap();
    assert!(text.contains(fragment), "{text} lacks {fragment}");
}

pub fn events(stream: &str) -> Vec<Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data).unwrap()).collect()
}

pub fn filler(tokens: usize) -> String {
    "abc ".repeat(tokens)
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn marked(text: &str, ttl: &str) -> Value {
    json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral", "ttl": ttl}})
}

pub fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

pub fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

pub fn tool_use(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "read", "input": {}})
}

pub fn tool_result(id: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": "done"})
}

pub fn claude(messages: impl Into<Value>) -> Value {
    json!({"model": CLAUDE, "max_tokens": 1000, "messages": messages.into()})
}

pub fn with(body: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut body = body.clone();
    body[field] = value.into();
    body
}

/// The name and payload of each frame in an AWS event stream, whose checksums must hold. A chunk is decoded.
pub fn frames(mut stream: &[u8]) -> Vec<(String, Value)> {
    let mut frames = Vec::new();
    while !stream.is_empty() {
        let number = |at: usize| u32::from_be_bytes(stream[at..at + 4].try_into().unwrap());
        let (end, headers) = (number(0) as usize - 4, number(4) as usize);
        assert_eq!([number(8), number(end)], [8, end].map(|length| crc32fast::hash(&stream[..length])));
        // The name is the value of the first header.
        let value = &stream[12 + 1 + stream[12] as usize + 3..];
        let length = stream[12 + 1 + stream[12] as usize + 2] as usize;
        let mut payload: Value = serde_json::from_slice(&stream[12 + headers..end]).unwrap();
        if let Some(bytes) = payload["bytes"].as_str() {
            payload = serde_json::from_slice(&BASE64_STANDARD.decode(bytes).unwrap()).unwrap();
        }
        frames.push((String::from_utf8(value[..length].to_vec()).unwrap(), payload));
        stream = &stream[end + 4..];
    }
    frames
}

pub async fn framed(sim: &Sim, path: &str, body: impl Display) -> Vec<(String, Value)> {
    let response = request(sim, "key", path, body).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/vnd.amazon.eventstream");
    frames(&response.bytes().await.unwrap())
}
