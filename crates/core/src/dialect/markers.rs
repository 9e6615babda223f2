//! Anthropic's cache markers, which OpenRouter also accepts on Chat Completions.
//!
//! A request may hold four. Each one finds an entry at its own block or up to 19 blocks before it. OpenAI's
//! breakpoints have no such limit and are left where the agent put them.

use crate::dialect::request::{Item, Kind, Request};
use crate::wire::json::{Json, Object};

pub(super) const KEY: &str = "cache_control";
pub const LIMIT: usize = 4;
pub(super) const LOOKBACK: usize = 20;
/// An item, its blocks, and the blocks inside a tool result.
const DEPTH: u8 = 3;

pub fn count(item: &Json) -> u8 {
    u8::try_from(of(item).len()).unwrap_or(u8::MAX)
}

/// The slots that a request uses. A top-level marker takes one.
pub fn used(request: &Request) -> usize {
    request.items().map(|item| usize::from(item.markers)).sum::<usize>()
        + usize::from(request.fields.get(KEY).is_some())
}

/// Marks a request whose history grew past its first `cached` entries, so that it reads everything those
/// entries left in the cache and, where a slot can be had, caches the rest for the next round.
pub fn place(request: &mut Request, cached: usize) {
    let api = request.api;
    let has_room = used(request) < LIMIT;
    let reaches = |request: &Request, from: usize| positions(&request.history[from..]) <= LOOKBACK;
    if let Some(automatic) = request.fields.get(KEY).cloned() {
        // The automatic marker follows the end by itself. Pin its old place only if that is out of its reach.
        if let Some(last) = last_markable(&request.history[..cached])
            && !reaches(request, last)
            && let Some(marked) = mark(&request.history[last].json, &automatic)
        {
            if !has_room {
                let Some(oldest) = request.history[..last].iter_mut().find(|item| item.markers > 0) else {
                    return;
                };
                *oldest = unmarked(api, oldest);
            }
            request.history[last] = Item::new(api, marked);
        }
        return;
    }
    let marked: Vec<usize> = (0..cached).filter(|&index| request.history[index].markers > 0).collect();
    let (Some(&first), Some(&last)) = (marked.first(), marked.last()) else { return };
    let Some(marker) = of(&request.history[last].json).pop() else { return };
    let Some(end) = last_markable(&request.history).filter(|&end| end >= cached) else { return };
    let Some(marked_end) = mark(&request.history[end].json, &marker) else { return };
    if !has_room {
        if first == last && !reaches(request, last) {
            return;
        }
        request.history[first] = unmarked(api, &request.history[first]);
    }
    request.history[end] = Item::new(api, marked_end);
}

/// `message` with the last marker of `model`, if that has one.
pub fn marked_like(message: Json, model: &Json) -> Json {
    of(model).pop().and_then(|marker| mark(&message, &marker)).unwrap_or(message)
}

/// Marks the last prompt of a history that was cut out of `whole`. An earlier request ended, and wrote its entry, there.
pub fn mark_last_prompt(part: &mut Request, whole: &Request) {
    let Some(model) = whole.history.iter().rfind(|item| item.markers > 0).filter(|_| used(part) < LIMIT)
    else {
        return;
    };
    let is_prompt = |item: &&mut Item| matches!(item.kind, Kind::User | Kind::ToolResult);
    if let Some(last) = part.history.iter_mut().rfind(is_prompt).filter(|last| last.markers == 0) {
        *last = Item::new(part.api, marked_like(last.json.clone(), &model.json));
    }
}

pub fn unmarked(api: super::Api, item: &Item) -> Item {
    if item.markers == 0 { item.clone() } else { Item::new(api, strip(&item.json, DEPTH)) }
}

/// The markers of an item, in order.
pub(super) fn of(item: &Json) -> Vec<Json> {
    fn collect(value: &Json, depth: u8, found: &mut Vec<Json>) {
        let object = value.object();
        if depth > 1 {
            object.elements("content").iter().for_each(|block| collect(block, depth - 1, found));
        }
        found.extend(object.get(KEY).cloned());
    }
    let mut found = Vec::new();
    if memchr::memmem::find(item.bytes(), KEY.as_bytes()).is_some() {
        collect(item, DEPTH, &mut found);
    }
    found
}

fn strip(value: &Json, depth: u8) -> Json {
    if !value.is_object() {
        return value.clone();
    }
    let mut object = value.object().without(&[KEY]);
    if depth > 1 && object.get("content").is_some_and(Json::is_array) {
        let blocks: Vec<Json> =
            object.elements("content").iter().map(|block| strip(block, depth - 1)).collect();
        object.set("content", Json::array(&blocks));
    }
    object.into()
}

pub(super) fn blocks(message: &Object) -> Vec<Json> {
    match message.get("content") {
        Some(text) if text.is_string() => vec![Object::typed("text").with("text", text.clone()).into()],
        _ => message.elements("content"),
    }
}

fn takes_marker(block: &Json) -> bool {
    let block = block.object();
    !(block.is("type", "thinking") || block.is("type", "redacted_thinking") || block.is("text", ""))
}

fn last_markable(history: &[Item]) -> Option<usize> {
    history.iter().rposition(|item| blocks(&item.json.object()).iter().any(takes_marker))
}

fn mark(message: &Json, marker: &Json) -> Option<Json> {
    let message = message.object();
    let mut blocks = blocks(&message);
    let block = blocks.iter_mut().rfind(|block| takes_marker(block))?;
    *block = block.object().with(KEY, marker.clone()).into();
    Some(message.with("content", Json::array(&blocks)).into())
}

/// An upper bound on lookback positions. Anthropic counts a run of calls or results once; other hosts may not.
fn positions(history: &[Item]) -> usize {
    let count = |message: Object| blocks(&message).len() + message.elements("tool_calls").len();
    history.iter().map(|item| count(item.json.object())).sum()
}
