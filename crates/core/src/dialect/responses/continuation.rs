//! Continuing a stored response by its id.

use bytes::Bytes;

use super::Responses;
use crate::dialect::common::{arguments, canonical};
use crate::dialect::continuation::{Continuation, Rejection};
use crate::dialect::reply::Failure;
use crate::dialect::request::{Item, Request};
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object};

const HANDLE: &str = "previous_response_id";
/// Room for a reasoning model to finish: a reply that was cut may not be continued.
const PROBE_LIMIT: u64 = 512;
/// Encrypted reasoning has more bytes than this for each of its tokens.
const REASONING_BYTES: usize = 3;

impl Continuation for Responses {
    fn takes(&self, request: &Request) -> bool {
        request.fields.get("background") != Some(&Json::TRUE)
    }

    fn body(&self, request: &Request, entries: &[Item], handle: Option<&str>) -> Bytes {
        storing(request.fields.clone(), Json::array(entries.iter().map(|item| &item.json)), handle)
    }

    fn probe(&self, like: &Request, text: &str, handle: Option<&str>) -> Bytes {
        let mut fields = Object::default().with("max_output_tokens", PROBE_LIMIT);
        for key in ["model", "stream"] {
            like.fields.get(key).into_iter().for_each(|value| fields.set(key, value.clone()));
        }
        storing(fields, Json::array([&like.api.user_message(text)]), handle)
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

    /// Few servers give these a code, so the wording counts too.
    fn rejection(&self, status: u16, failure: &Failure) -> Option<Rejection> {
        let said = failure.said();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let has_word = |words: &[&str]| {
            said.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| words.contains(&word))
        };
        if has(&["previous_response", "previous response"]) {
            let never = has(&[
                "support",
                "zero data retention",
                "unknown parameter",
                "unrecognized",
                "not permitted",
            ]);
            Some(if never { Rejection::Handles } else { Rejection::Stale })
        } else if has(&["no tool call found", "no tool output found", "duplicate item"])
            || (has(&["resp_"]) && has(&["not found", "expired"]))
        {
            Some(Rejection::Stale)
        } else {
            (status < 500 && has_word(&["store", "storage"]) && !has(&["vector", "not found"]))
                .then_some(Rejection::Storage)
        }
    }
}

fn storing(fields: Object, input: Json, handle: Option<&str>) -> Bytes {
    let mut fields = fields.with("input", input).with("store", Json::TRUE);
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
