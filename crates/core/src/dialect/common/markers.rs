//! Anthropic's cache markers, which OpenRouter also accepts on Chat Completions.
//!
//! A request may hold four. Each one finds an entry at its own block or up to 19 blocks before it. OpenAI's
//! breakpoints have no such limit and are left where the agent put them.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Common, blocks, is_for_claude};
use crate::dialect::markers::{Markers, unmarked};
use crate::dialect::request::{Item, Kind, Request};
use crate::model::Family;
use crate::wire::json::{Json, Object, Tape, Value};

pub(super) const KEY: &str = "cache_control";
pub const LIMIT: usize = 4;
const LOOKBACK: usize = 20;
/// An item, its blocks, and the blocks inside a tool result.
const DEPTH: u8 = 3;

impl Markers for Common {
    fn limit(&self) -> usize {
        LIMIT
    }

    fn count(&self, item: &Json) -> u8 {
        u8::try_from(of(item).len()).unwrap_or(u8::MAX)
    }

    /// A top-level marker takes a slot too.
    fn used(&self, request: &Request) -> usize {
        request.items().map(|item| usize::from(item.markers)).sum::<usize>()
            + usize::from(request.fields.get(KEY).is_some())
    }

    fn place(&self, request: &mut Request, cached: usize) {
        let api = request.api;
        let has_room = self.used(request) < LIMIT;
        if let Some(automatic) = request.fields.get(KEY).cloned() {
            // The automatic marker follows the end by itself. Pin its old place only if that is out of its reach.
            if let Some(last) = last_markable(&request.history[..cached])
                && !reaches(request, last)
                && let Some(marked) = mark(&request.history[last].json, &automatic)
            {
                if !has_room {
                    let Some(oldest) = request.history[..last].iter_mut().find(|item| item.markers > 0)
                    else {
                        return;
                    };
                    *oldest = unmarked(oldest);
                }
                request.history[last] = Item::new(api, marked);
            }
            return;
        }
        follow(self, request, cached, last_markable(&request.history));
    }

    fn marked_like(&self, message: Json, model: &Json) -> Json {
        of(model).pop().and_then(|marker| mark(&message, &marker)).unwrap_or(message)
    }

    fn unmarked(&self, item: &Json) -> Json {
        strip(item, DEPTH)
    }

    fn is_unmarked(&self, request: &Request) -> bool {
        (is_for_claude(request) && self.used(request) == 0)
            || (is_explicit(request) && !request.items().any(|item| item.mentions("prompt_cache_breakpoint")))
    }

    fn caches_all(&self, request: &Request) -> bool {
        if !is_for_claude(request) {
            return !is_explicit(request);
        }
        let last = request.history.last().and_then(|item| blocks(&item.json.object()).pop());
        request.fields.get(KEY).is_some() || last.is_some_and(|block| !of(&block).is_empty())
    }

    fn is_out_of_reach(&self, before: &Request, after: &Request) -> bool {
        let family = Family::of(&after.model().unwrap_or_default());
        if is_for_claude(after) {
            return is_too_far_back([before, after].map(marked_positions));
        }
        let new = after.history.get(before.history.len()..).unwrap_or_default();
        let runs = new.chunk_by(|a, b| a.kind == Kind::ToolResult && b.kind == Kind::ToolResult);
        family.has_breakpoints()
            && runs.filter(|run| matches!(run[0].kind, Kind::User | Kind::ToolResult)).count() > LOOKBACK
    }
}

/// Marks the entry at `end` like the last marked one of the first `cached`. If there is no room, the oldest gives way.
pub fn follow(markers: &dyn Markers, request: &mut Request, cached: usize, end: Option<usize>) {
    let marked: Vec<usize> = (0..cached).filter(|&index| request.history[index].markers > 0).collect();
    let (Some(&first), Some(&last)) = (marked.first(), marked.last()) else { return };
    let Some(end) = end.filter(|&end| end >= cached) else { return };
    let marked_end = markers.marked_like(request.history[end].json.clone(), &request.history[last].json);
    if markers.used(request) >= LIMIT {
        if first == last && !reaches(request, last) {
            return;
        }
        request.history[first] = unmarked(&request.history[first]);
    }
    request.history[end] = Item::new(request.api, marked_end);
}

/// Whether a marker at the end of the history finds an entry that was written in the message at `from`.
fn reaches(request: &Request, from: usize) -> bool {
    positions(&request.history[from..]) <= LOOKBACK
}

/// Given which positions two requests mark, whether the second fails to reach the last that the first does.
pub fn is_too_far_back([before, after]: [Vec<bool>; 2]) -> bool {
    let written = before.iter().rposition(|&marked| marked);
    written.is_some_and(|written| !after.iter().skip(written).take(LOOKBACK).any(|&marked| marked))
}

/// Whether OpenAI is to write only at the request's own breakpoints.
fn is_explicit(request: &Request) -> bool {
    request.fields.object("prompt_cache_options").is("mode", "explicit")
}

/// The marker that writes a request's newest entry.
pub(super) fn newest(request: &Request) -> Option<Json> {
    let last_marked = || request.items().filter(|item| item.markers > 0).last();
    request.fields.get(KEY).cloned().or_else(|| of(&last_marked()?.json).pop())
}

/// The markers of an item, in order.
fn of(item: &Json) -> Vec<Json> {
    fn collect(value: &Json, depth: u8, found: &mut Vec<Json>) {
        let object = value.object();
        if depth > 1 {
            object.elements("content").iter().for_each(|block| collect(block, depth - 1, found));
        }
        found.extend(object.get(KEY).cloned());
    }
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(KEY));
    let mut found = Vec::new();
    if FINDER.find(item.bytes()).is_some() {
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

fn has_marker(value: Value<'_>, depth: u8) -> bool {
    value.get(KEY).is_some()
        || (depth > 1 && value.elements_of("content").any(|it| has_marker(it, depth - 1)))
}

/// For each lookback position of the history, whether it is marked. A run of calls, or of results, is one position.
fn marked_positions(request: &Request) -> Vec<bool> {
    let (mut marked, mut run, mut tape) = (Vec::new(), None, Tape::default());
    for item in &request.history {
        let entry = tape.of(&item.json);
        if entry.get("content").is_some_and(Value::is_string) {
            marked.push(false);
            run = None;
        }
        for block in entry.elements_of("content") {
            let kind = block
                .get("type")
                .and_then(|it| ["tool_use", "tool_result"].into_iter().find(|kind| it.is(kind)));
            let is_in_run = std::mem::replace(&mut run, kind) == kind && kind.is_some();
            let is_marked = item.markers > 0 && has_marker(block, DEPTH);
            let earlier = marked.pop_if(|_| is_in_run).unwrap_or(false);
            marked.push(earlier || is_marked);
        }
    }
    marked.last_mut().into_iter().for_each(|last| *last |= request.fields.get(KEY).is_some());
    marked
}
