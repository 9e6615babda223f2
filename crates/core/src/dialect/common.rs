//! What Messages, Responses and Chat Completions share: messages with a role, made of typed blocks.
//!
//! Relays take one API's fields on another, so the names of all three are understood on each. The other APIs borrow
//! what they have in common with these.

pub mod canonical;
mod content;
pub mod declared;
mod fields;
pub mod hosted;
pub mod markers;
pub mod usage;

use super::reply::Failure;
use super::request::{Item, Kind, Request};
use super::{Conventions, google};
use crate::endpoint;
use crate::model::Family;
use crate::wire::json::{Json, Object, Value};

pub const CONVENTIONS: Conventions =
    Conventions { fields: &Common, content: &Common, markers: Some(&Common), failure };

struct Common;

/// The types of the blocks that are words.
const TEXT_TYPES: [&str; 3] = ["text", "input_text", "output_text"];

/// Every body for Claude on Vertex or InvokeModel has this, and no other does.
pub const CLOUD_VERSION: &str = "anthropic_version";

/// On a cloud, a model may go by a name of the customer's.
pub fn is_for_claude(request: &Request) -> bool {
    request.fields.get(CLOUD_VERSION).is_some() || request.model().is_some_and(|it| Family::of(&it).is_claude)
}

/// A part of a path, as text.
pub fn decoded(segment: &str) -> String {
    percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into()
}

pub fn message(role: &str, content: Json) -> Object {
    Object::default().with("role", role).with("content", content)
}

pub fn text_message(role: &str, part: &str, text: &str) -> Object {
    message(role, Json::array([&Object::typed(part).with("text", text).into()]))
}

pub fn role_kind(entry: Value<'_>) -> Kind {
    match entry.get("role").and_then(Value::text).as_deref() {
        Some(b"system" | b"developer") => Kind::System,
        Some(b"user") => Kind::User,
        Some(b"assistant") => Kind::Assistant,
        Some(b"tool" | b"function") => Kind::ToolResult,
        _ => Kind::Other,
    }
}

pub fn blocks(message: &Object) -> Vec<Json> {
    match message.get("content") {
        Some(text) if text.is_string() => vec![Object::typed("text").with("text", text.clone()).into()],
        _ => message.elements("content"),
    }
}

/// Whether `new` is the message `old` with further blocks.
pub fn adds_blocks(old: &Item, new: &Item) -> bool {
    let digests = |item: &Item| blocks(&item.json.object()).iter().map(canonical::digest).collect::<Vec<_>>();
    old.kind == new.kind && digests(new).starts_with(&digests(old))
}

/// Says why the output limit cannot be lowered, if Claude's `fields` give it a budget for thinking.
pub fn room_for_thinking(fields: &Object) -> Result<(), &'static str> {
    match fields.object("thinking").is("type", "enabled") {
        true => Err("the output limit must exceed the thinking budget, and lowering that loses the cache"),
        false => Ok(()),
    }
}

/// The joined `text` of those parts that have this type.
pub fn text_of(parts: &[Json], kind: &str) -> String {
    parts
        .iter()
        .map(Json::object)
        .filter(|part| part.is("type", kind))
        .filter_map(|part| part.string("text"))
        .collect()
}

/// Tool arguments that travel as JSON inside a string. Text that is no JSON stays a string.
pub fn arguments(encoded: Option<&Json>) -> Json {
    let Some(encoded) = encoded else { return Object::default().into() };
    let parsed = encoded.text().and_then(|text| Json::parse(text.into_owned().into()).ok());
    parsed.unwrap_or_else(|| encoded.clone())
}

/// The error in a body or an event: nested under `error`, or flat in an event of that type.
pub fn failure(body: &Object) -> Option<Failure> {
    let error = match body.get("error") {
        Some(text) if text.is_string() => Object::default().with("message", text.clone()),
        Some(nested) if nested.is_object() => nested.object(),
        _ if body.is("type", "error") => body.clone(),
        _ if body.members().count() == 1 => Object::default()
            .with("message", body.get(endpoint::BARE_REFUSAL).filter(|text| text.is_string())?.clone()),
        _ => return None,
    };
    let code = error.object("details").string("error_code").or(error.string("code")).or(error.string("type"));
    let failure = Failure::new(code.or(error.string("status")), error.string("message").unwrap_or_default());
    Some(google::detailed(failure, &error))
}

/// The agent's newest change of options.
pub fn configuration(request: &Request) -> Option<Object> {
    request.history.iter().rfind(|item| item.kind == Kind::Configuration).map(|item| item.json.object())
}

/// The configuration `item` with low effort under `key`, unless `request` is at or below that already.
pub fn at_low_effort(request: &Request, item: Object, key: &str) -> Option<Json> {
    let effort = item.object(key).string("effort").or(request.fields.object(key).string("effort"));
    let is_low = matches!(effort.as_deref(), Some("none" | "minimal" | "low"));
    let options = item.object(key).with("effort", "low");
    (!is_low).then(|| item.with(key, options).into())
}

/// The result of a compaction among `parts`, if there is exactly one.
pub fn sole_compaction(parts: Vec<Json>) -> Option<Json> {
    let mut found = parts.into_iter().filter(|part| part.object().is("type", "compaction"));
    found.next().filter(|_| found.next().is_none())
}

pub fn has_text(part: &Json, key: &str) -> bool {
    part.object().text(key).is_some_and(|text| !text.trim().is_empty())
}
