//! Continuing a response by its id.

use bytes::Bytes;

use super::Responses;
use crate::dialect::common::{arguments, canonical};
use crate::dialect::continuation::{Continuation, Via};
use crate::dialect::request::{Item, Request};
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object};

const HANDLE: &str = "previous_response_id";
/// Room for a reasoning model to finish: a reply that was cut may not be continued.
const PROBE_LIMIT: u64 = 512;
/// Encrypted reasoning has more bytes than this for each of its tokens.
const REASONING_BYTES: usize = 3;

impl Continuation for Responses {
    /// A socket's reply is always a stream.
    fn takes(&self, via: Via, request: &Request) -> bool {
        let is_set = |key| request.fields.get(key) == Some(&Json::TRUE);
        !is_set("background") && (via == Via::Stored || is_set("stream"))
    }

    fn body(&self, via: Via, request: &Request, entries: &[Item], handle: Option<&str>) -> Bytes {
        written(via, request.fields.clone(), Json::array(entries.iter().map(|item| &item.json)), handle)
    }

    fn probe(&self, via: Via, like: &Request, text: &str, handle: Option<&str>) -> Bytes {
        let mut fields = Object::default().with("max_output_tokens", PROBE_LIMIT).with("store", Json::FALSE);
        for key in ["model", "stream"] {
            like.fields.get(key).into_iter().for_each(|value| fields.set(key, value.clone()));
        }
        written(via, fields, Json::array([&like.api.user_message(text)]), handle)
    }

    fn projection(&self, json: &Json) -> Digest {
        let item = json.object();
        let pick = |kind: &str, keys: &[&str]| {
            let present = keys.iter().filter_map(|key| Some((*key, item.get(key)?.clone())));
            present.fold(Object::typed(kind), |picked, (key, value)| picked.with(key, value))
        };
        let projected = match item.text("type").as_deref().unwrap_or("message") {
            "message" => pick("message", &["role", "phase"]).with("said", said(&item)),
            "reasoning" if item.get("encrypted_content").is_some() => {
                pick("reasoning", &["encrypted_content"])
            }
            "function_call" => pick("function_call", &["call_id", "name", "namespace"])
                .with("arguments", arguments(item.get("arguments"))),
            "custom_tool_call" => pick("custom_tool_call", &["call_id", "name", "namespace", "input"]),
            _ => {
                let mut rest = Object::default();
                rest.update(&item);
                rest.without(&["id", "status", "internal_chat_message_metadata_passthrough"])
            }
        };
        canonical::digest(&projected.into())
    }

    /// Reasoning that only the provider holds may have any length.
    fn reasoning_tokens(&self, item: &Item) -> u64 {
        let entry = item.json.object();
        if !entry.is("type", "reasoning") {
            0
        } else if entry.get("encrypted_content").is_none() && entry.elements("content").is_empty() {
            u64::MAX
        } else {
            (item.json.bytes().len() / REASONING_BYTES) as u64
        }
    }

    /// A provider's own is sealed. LiteLLM leaves the seal out, or puts a JSON list in its place.
    fn is_translated(&self, item: &Json) -> bool {
        let item = item.object();
        item.is("type", "reasoning")
            && item.text("encrypted_content").is_none_or(|seal| seal.starts_with('['))
    }

    /// Hosted tools count their own steps as input, and a provider that compacts or truncates shrinks the prompt.
    fn only_grows(&self, request: &Request, output: &[Json]) -> bool {
        let plain = |item: &Json| {
            let item = item.object();
            ["message", "reasoning", "function_call", "custom_tool_call"]
                .iter()
                .any(|kind| item.is("type", kind))
        };
        !request.fields.is("truncation", "auto")
            && request.fields.elements("context_management").is_empty()
            && output.iter().all(plain)
    }
}

/// On a socket `store` stays the agent's: one that has its replies stored may refer to them later.
fn written(via: Via, fields: Object, input: Json, handle: Option<&str>) -> Bytes {
    let fields = fields.with("input", input);
    let mut fields = match via {
        Via::Socket => super::socket::message(fields),
        Via::Stored => fields.with("store", Json::TRUE),
    };
    handle.into_iter().for_each(|handle| fields.set(HANDLE, handle));
    Json::from(fields).bytes().clone()
}

/// A message's words as one string, then its parts that are not words.
fn said(message: &Object) -> Json {
    let mut words = message.get("content").and_then(Json::escaped).unwrap_or_default().to_vec();
    let mut others = Vec::new();
    for part in message.elements("content") {
        match part.object().get("text").and_then(Json::escaped) {
            Some(text) => words.extend_from_slice(text),
            None => others.push(part),
        }
    }
    Json::array([Json::from_escaped(&words)].iter().chain(&others))
}
