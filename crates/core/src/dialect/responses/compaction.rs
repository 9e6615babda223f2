//! Compaction is asked for with a trailing item, or at an endpoint of its own. Its result is an encrypted item.

use bytes::Bytes;

use super::Responses;
use crate::dialect::common::{has_text, sole_compaction, text_message};
use crate::dialect::compacting::{Compaction, Restate};
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::json::{Json, Object};

/// All that the endpoint which only compacts takes besides `input`.
const STANDALONE: [&str; 9] = [
    "model",
    "instructions",
    "tools",
    "reasoning",
    "parallel_tool_calls",
    "service_tier",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
];

impl Compaction for Responses {
    fn is_asked(&self, request: &Request) -> bool {
        request.history.last().is_some_and(|item| item.kind == Kind::CompactionTrigger)
    }

    fn request(&self, span: &Request, prompt: Option<&str>) -> Bytes {
        let mut request = prompted(span, prompt);
        request.fields.set("store", Json::FALSE);
        request.history.push(Item::new(request.api, Object::typed("compaction_trigger").into()));
        request.to_bytes()
    }

    fn feature(&self) -> (&'static str, &'static str) {
        ("x-codex-beta-features", "remote_compaction_v2")
    }

    fn replay_needs_feature(&self) -> bool {
        false
    }

    fn result(&self, reply: &Reply) -> Option<Json> {
        sole_compaction(reply.output()).filter(|item| has_text(item, "encrypted_content"))
    }

    fn restate(&self) -> Option<Restate> {
        Some(words)
    }

    fn standalone_path(&self, path: &str) -> Option<String> {
        Some(format!("{}/compact", path.trim_end_matches('/')))
    }

    fn is_standalone(&self, path: &str) -> bool {
        path.ends_with("/responses/compact")
    }

    fn standalone_request(&self, span: &Request, prompt: Option<&str>) -> Bytes {
        let mut request = prompted(span, prompt);
        let taken = STANDALONE.iter().filter_map(|key| Some((key, span.fields.get(key)?.clone())));
        request.fields = taken.fold(Object::default(), |fields, (key, value)| fields.with(key, value));
        request.to_bytes()
    }
}

fn prompted(span: &Request, prompt: Option<&str>) -> Request {
    let mut request = span.clone();
    request.history.extend(prompt.map(|text| Item::new(span.api, span.api.user_message(text))));
    request
}

/// A message with nothing but the speaker and phase of `like`, and these words.
fn words(like: &Item, text: &str) -> Json {
    let like = like.json.object();
    let (role, part) =
        if like.is("role", "assistant") { ("assistant", "output_text") } else { ("user", "input_text") };
    let mut message = text_message(role, part, text).with("type", "message");
    like.get("phase").into_iter().for_each(|phase| message.set("phase", phase.clone()));
    message.into()
}
