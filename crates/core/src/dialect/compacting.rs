//! The providers' own compaction: how to ask for it, what counts as its result, and how a refusal reads.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};

use super::{Api, text_message};
use crate::dialect::reply::{End, Failure, Reply};
use crate::dialect::request::{Item, Request};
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

/// `span`, asking to be compacted. `prompt` follows it on Responses, and replaces the provider's on Messages.
pub fn request(span: &Request, prompt: Option<&str>) -> Bytes {
    let mut request = prompted(span, prompt);
    if request.api == Api::Messages {
        let mut wish = Object::typed("summarize");
        prompt.into_iter().for_each(|prompt| wish.set("instructions", prompt));
        request.fields =
            request.fields.without(&["context_management", "stop_sequences"]).with("compaction", wish);
    } else {
        request.fields.set("store", Json::FALSE);
        request.history.push(Item::new(request.api, Object::typed("compaction_trigger").into()));
    }
    request.to_bytes()
}

/// As [`request`], for the endpoint under the Responses URL that [`STANDALONE_PATH`] names.
pub fn standalone(span: &Request, prompt: Option<&str>) -> Bytes {
    let mut request = prompted(span, prompt);
    let taken = STANDALONE.iter().filter_map(|key| Some((key, span.fields.get(key)?.clone())));
    request.fields = taken.fold(Object::default(), |fields, (key, value)| fields.with(key, value));
    request.to_bytes()
}

pub const STANDALONE_PATH: &str = "/compact";

fn prompted(span: &Request, prompt: Option<&str>) -> Request {
    let (mut request, api) = (span.clone(), span.api);
    let prompt = prompt.filter(|_| api == Api::Responses);
    request.history.extend(prompt.map(|text| Item::new(api, api.user_message(text))));
    request
}

/// Adds the feature that a request for a compaction needs to those that the agent asks for.
pub fn announce(api: Api, headers: &mut HeaderMap) {
    let (name, feature) = match api {
        Api::Messages => ("anthropic-beta", "compact-2026-09-04"),
        Api::Responses => ("x-codex-beta-features", "remote_compaction_v2"),
        Api::Chat => return,
    };
    let own = headers.get_all(name).iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let others = own.map(<[u8]>::trim_ascii).filter(|own| !own.is_empty() && *own != feature.as_bytes());
    let merged = others.chain([feature.as_bytes()]).collect::<Vec<_>>().join(&b',');
    headers.insert(name, HeaderValue::from_bytes(&merged).expect("it is made of header values"));
}

/// As [`announce`], for a request that carries a result.
pub fn announce_replay(api: Api, headers: &mut HeaderMap) {
    if api == Api::Messages {
        announce(api, headers);
    }
}

/// The result as a history entry, if the reply finished with exactly one that has content.
pub fn opaque(api: Api, reply: &Reply) -> Option<Json> {
    let output = reply.output();
    let parts = match api {
        Api::Messages => output.first()?.object().elements("content"),
        Api::Responses | Api::Chat => output,
    };
    let found: Vec<&Json> = parts.iter().filter(|part| part.object().is("type", "compaction")).collect();
    let (&[only], Some(End::Finished)) = (&found[..], &reply.progress.end) else { return None };
    let has = |key| only.object().text(key).is_some_and(|text| !text.trim().is_empty());
    match api {
        Api::Messages => (has("signature") && (has("content") || has("encrypted_content")))
            .then(|| super::message("assistant", Json::array([only])).into()),
        Api::Responses | Api::Chat => has("encrypted_content").then(|| only.clone()),
    }
}

/// A Responses message with nothing but the speaker and phase of `like`, and these words.
pub fn words(like: &Item, text: &str) -> Json {
    let like = like.json.object();
    let (role, part) =
        if like.is("role", "assistant") { ("assistant", "output_text") } else { ("user", "input_text") };
    let mut message = text_message(role, part, text).with("type", "message");
    like.get("phase").into_iter().for_each(|phase| message.set("phase", phase.clone()));
    message.into()
}

/// The ids of the calls that an entry makes or answers.
pub fn call_ids(item: &Item) -> Vec<Json> {
    let entry = item.json.object();
    let parts = [entry.elements("content"), entry.elements("tool_calls")].concat();
    let of_parts =
        parts.iter().map(Json::object).filter_map(|part| part.get("tool_use_id").or(part.get("id")).cloned());
    entry.get("call_id").or(entry.get("tool_call_id")).cloned().into_iter().chain(of_parts).collect()
}

impl Failure {
    fn says(&self, phrases: &[&str]) -> bool {
        let said = format!("{} {}", self.code.as_deref().unwrap_or_default(), self.message).to_lowercase();
        phrases.iter().any(|phrase| said.contains(phrase))
    }

    pub fn is_overflow(&self) -> bool {
        self.says(&[
            "context_length_exceeded",
            "prompt is too long",
            "context limit",
            "context window",
            "context length",
        ])
    }

    /// Whether the request's form was refused, so that another form of the same wish may succeed.
    pub fn is_about_form(&self, status: u16) -> bool {
        matches!(status, 200 | 400 | 404 | 405 | 422 | 501)
            && !self.is_overflow()
            && !self.is_transient(status)
            && !self.says(&["quota", "usage_", "credit"])
    }

    /// Whether it may be about a replayed result.
    pub fn refuses_checkpoint(&self, status: u16) -> bool {
        self.is_about_form(status) && self.says(&["encrypted_content", "encrypted content", "compact"])
    }
}
