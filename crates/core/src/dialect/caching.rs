//! What each API's cache makes of a request: the options in its key, how far it looks back, and how long it lasts.

use std::time::Duration;

use bytes::Bytes;

use super::{Api, arguments, markers, stored};
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Kind, Request};
use crate::model::{gpt_version, has_breakpoints};
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object};

/// A field's path, and the JSON that its absence stands for.
type Field = (&'static str, &'static str);

const CLAUDE_OPTIONS: [Field; 7] = [
    ("speed", r#""standard""#),
    ("tool_choice.type", r#""auto""#),
    ("tool_choice.name", ""),
    ("thinking.type", r#""disabled""#),
    ("thinking.budget_tokens", ""),
    ("output_config.effort", r#""high""#),
    ("output_config.format", ""),
];
const OPENAI_OPTIONS: [Field; 11] = [
    ("reasoning.effort", ""),
    ("reasoning.context", ""),
    ("reasoning_effort", ""),
    ("thinking.type", ""),
    ("text.format", r#"{"type":"text"}"#),
    ("text.verbosity", r#""medium""#),
    ("verbosity", r#""medium""#),
    ("response_format", r#"{"type":"text"}"#),
    ("parallel_tool_calls", "true"),
    ("service_tier", r#""auto""#),
    ("prompt_cache_options.mode", r#""implicit""#),
];
/// Different values have separate caches.
const CACHE_KEY: [Field; 1] = [("prompt_cache_key", "")];
/// Relays and account pools route by these.
const AFFINITY: [Field; 3] = [("metadata.user_id", ""), ("session_id", ""), ("user", "")];

/// A field with its value in two requests.
pub struct Changed {
    pub path: &'static str,
    pub values: [String; 2],
}

fn changed(fields: &[Field], requests: [&Request; 2]) -> Option<Changed> {
    fields.iter().find_map(|&(path, default)| {
        let values = requests.map(|request| {
            let value = match path.split_once('.') {
                Some((outer, inner)) => request.fields.object(outer).get(inner).cloned(),
                None => request.fields.get(path).cloned(),
            };
            value.or_else(|| Json::parse(Bytes::from_static(default.as_bytes())).ok())
        });
        let [old, new] = values.each_ref().map(|value| value.as_ref().map(Digest::of_item));
        let shown = |value: Option<Json>| value.map(|value| format!("{value:?}")).unwrap_or_default();
        (old != new).then(|| Changed { path, values: values.map(shown) })
    })
}

pub fn changed_option(requests: [&Request; 2]) -> Option<Changed> {
    changed(if requests[1].api == Api::Messages { &CLAUDE_OPTIONS } else { &OPENAI_OPTIONS }, requests)
}

pub fn changed_cache_key(requests: [&Request; 2]) -> Option<Changed> {
    changed(&CACHE_KEY, requests)
}

pub fn changed_affinity(requests: [&Request; 2]) -> Option<Changed> {
    changed(&AFFINITY, requests)
}

/// A deferred tool is not in the prompt until a result refers to it.
pub fn is_deferred(tool: &Item) -> bool {
    tool.mentions("defer_loading") && tool.json.object().get("defer_loading") == Some(&Json::TRUE)
}

/// Whether a history entry declares tools of which some are deferred.
pub fn declares_deferred(entry: &Item) -> bool {
    entry.kind == Kind::Tools && entry.mentions("defer_loading")
}

/// The declarations in a history entry that holds tools.
pub fn declared(entry: &Item) -> Vec<Item> {
    entry.json.object().elements("tools").into_iter().map(|json| Item::of_kind(Kind::Tools, json)).collect()
}

pub fn tool_name(tool: &Item) -> Option<String> {
    let tool = tool.json.object();
    tool.string("name").or(tool.object("function").string("name")).or(tool.string("type"))
}

pub fn has_image(item: &Item) -> bool {
    [r#""image""#, r#""input_image""#, r#""image_url""#].iter().any(|kind| item.mentions(kind))
}

pub fn has_reasoning(item: &Item) -> bool {
    item.kind == Kind::Assistant && (item.mentions(r#""reasoning""#) || item.mentions(r#""thinking""#))
}

/// Whether two entries differ at most as an agent's copy does from what the provider gave it.
pub fn are_copies(api: Api, a: &Item, b: &Item) -> bool {
    let blocks = |item: &Item| {
        let bare = |block: &Json| Digest::of_item(&block.object().without(&["caller", "citations"]).into());
        markers::blocks(&item.json.object()).iter().map(bare).collect::<Vec<_>>()
    };
    a.kind == b.kind
        && match api {
            Api::Responses => {
                a.kind.is_dialogue() && stored::projection(&a.json) == stored::projection(&b.json)
            }
            Api::Messages => a.kind == Kind::Assistant && blocks(a) == blocks(b),
            Api::Chat => false,
        }
}

/// Whether `new` is the message `old` with further blocks. Messages caches by block, so that keeps the prefix.
pub fn adds_blocks(api: Api, old: &Item, new: &Item) -> bool {
    let blocks =
        |item: &Item| markers::blocks(&item.json.object()).iter().map(Digest::of_item).collect::<Vec<_>>();
    api == Api::Messages && old.kind == new.kind && blocks(new).starts_with(&blocks(old))
}

/// `value` with every object's keys sorted, also in arguments that travel as text, and without markers.
pub fn in_key_order(value: &Json, depth: u8) -> Json {
    let Some(depth) = depth.checked_sub(1) else { return value.clone() };
    if value.is_array() {
        return Json::array(
            &value.elements().iter().map(|element| in_key_order(element, depth)).collect::<Vec<_>>(),
        );
    }
    if !value.is_object() {
        return value.clone();
    }
    let object = value.object().without(&[markers::KEY]);
    let mut members: Vec<_> = object.members().collect();
    members.sort_by_key(|(key, _)| key.bytes());
    let mut sorted = Object::default();
    for (key, value) in members {
        let value = if key.is("arguments") { arguments(Some(value)) } else { value.clone() };
        sorted.push(key.clone(), in_key_order(&value, depth));
    }
    sorted.into()
}

/// The words of a message or system block, if it has any.
pub fn words(item: &Item) -> String {
    item.json.object().string("text").unwrap_or_else(|| item.text())
}

fn is_claude(request: &Request) -> bool {
    request.model().is_some_and(|model| model.contains("claude"))
}

/// Whether the request asks a provider that caches only on request to cache nothing.
pub fn is_unmarked(request: &Request) -> bool {
    let is_explicit = request.fields.object("prompt_cache_options").is("mode", "explicit");
    (is_claude(request) && markers::used(request) == 0)
        || (is_explicit && !request.items().any(|item| item.mentions("prompt_cache_breakpoint")))
}

/// Whether the entry that `before` wrote last is too far back for `after`, which extends it, to find.
pub fn is_out_of_reach(before: &Request, after: &Request) -> bool {
    if is_claude(after) {
        let Some(written) = positions(before).iter().rposition(|&marked| marked) else { return false };
        return !positions(after).iter().skip(written).take(markers::LOOKBACK).any(|&marked| marked);
    }
    let new = after.history.get(before.history.len()..).unwrap_or_default();
    let runs = new.chunk_by(|a, b| a.kind == Kind::ToolResult && b.kind == Kind::ToolResult);
    has_breakpoints(&after.model().unwrap_or_default())
        && runs.filter(|run| matches!(run[0].kind, Kind::User | Kind::ToolResult)).count() > markers::LOOKBACK
}

/// For each lookback position of the history, whether it is marked. A run of calls, or of results, is one position.
fn positions(request: &Request) -> Vec<bool> {
    let blocks: Vec<Json> =
        request.history.iter().flat_map(|item| markers::blocks(&item.json.object())).collect();
    let in_run = |a: &Json, b: &Json| {
        ["tool_use", "tool_result"]
            .iter()
            .any(|kind| a.object().is("type", kind) && b.object().is("type", kind))
    };
    let mut marked: Vec<bool> =
        blocks.chunk_by(in_run).map(|run| run.iter().any(|block| !markers::of(block).is_empty())).collect();
    marked.last_mut().into_iter().for_each(|last| *last |= request.fields.get(markers::KEY).is_some());
    marked
}

/// What a reply's usage says about the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Count {
    /// It is that of the prompt that was sent.
    Prompt,
    /// Hosted tools ran, and their passes and results are summed in.
    Summed,
    /// The provider compacted the history of its own accord.
    Compacted,
}

impl Reply {
    pub fn count(&self) -> Count {
        let items: Vec<Object> = self.output().iter().map(Json::object).collect();
        let blocks = items.iter().flat_map(|item| item.elements("content")).map(|block| block.object());
        let parts: Vec<Object> = blocks.chain(items.iter().cloned()).collect();
        let is_hosted = |part: &Object| {
            part.text("type").is_some_and(|kind| {
                kind.ends_with("_tool_use") || (kind.ends_with("_call") && part.text("call_id").is_none())
            })
        };
        let is_one_sum = self.progress.usage.as_ref().is_some_and(|usage| usage.calls.len() == 1);
        if parts.iter().any(|part| part.is("type", "compaction")) {
            Count::Compacted
        } else if is_one_sum && parts.iter().any(is_hosted) {
            Count::Summed
        } else {
            Count::Prompt
        }
    }
}

impl Request {
    /// How long its newest cache entry lasts from its start, where the provider publishes that.
    pub fn cache_lifetime(&self) -> Option<Duration> {
        let minutes = match gpt_version(&self.model()?) {
            Some(version) if version >= (5, 6) => {
                if self.fields.object("prompt_cache_options").is("ttl", "12h") { 720 } else { 30 }
            }
            Some(_) if self.fields.is("prompt_cache_retention", "in_memory") => 5,
            Some(_) => 30,
            None if is_claude(self) => {
                let own = self
                    .items()
                    .filter(|item| item.markers > 0)
                    .last()
                    .and_then(|item| markers::of(&item.json).pop());
                let marker = self.fields.get(markers::KEY).cloned().or(own)?;
                if marker.object().is("ttl", "1h") { 60 } else { 5 }
            }
            None => return None,
        };
        Some(Duration::from_mins(minutes))
    }

    /// The same prompt and options with as little output as the API allows, or why there is no such request.
    pub fn refresh(&self) -> Result<Bytes, &'static str> {
        let mut request = self.clone();
        if request.resumes_work() {
            return Err("repeating the request would resume the agent's code or tool call at the provider");
        }
        if request.disable_acting_tools().is_some() {
            return Err(
                "the provider runs tools for it that can act, and switching them off loses the cache",
            );
        }
        let fields = &mut request.fields;
        match self.api {
            Api::Messages if fields.object("thinking").is("type", "enabled") => {
                return Err(
                    "the output limit must exceed the thinking budget, and lowering that loses the cache",
                );
            }
            Api::Messages => {
                let forces = ["any", "tool"].iter().any(|kind| fields.object("tool_choice").is("type", kind));
                let needs_output = forces || fields.object("output_config").get("format").is_some();
                fields.set("max_tokens", u64::from(needs_output));
                fields.remove("stream");
            }
            Api::Responses => {
                fields.set("store", Json::FALSE);
                if has_breakpoints(&self.model().unwrap_or_default()) {
                    fields.set(
                        "prompt_cache_options",
                        fields.object("prompt_cache_options").with("prewarm", Json::TRUE),
                    );
                }
                fields.set("max_output_tokens", 16);
            }
            Api::Chat if self.output_limit().is_some() => request.set_output_limit(1),
            // OpenAI's reasoning models refuse the older field.
            Api::Chat if gpt_version(&self.model().unwrap_or_default()).is_some() => {
                fields.set("max_completion_tokens", 1);
            }
            Api::Chat => fields.set("max_tokens", 1),
        }
        Ok(request.to_bytes())
    }
}
