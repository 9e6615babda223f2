//! What outlasts the gateway of a conversation's last turn: enough to see and name the next turn's miss, and no text.
//!
//! A message's digest covers all messages before it, so that a short one cannot be found by guessing it alone. The
//! ledger stores this as JSON. One that no longer reads costs only a comparison.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::difference::{Finding, Section, declared_tools, system_blocks, tool_place};
use crate::cause::Cause;
use crate::conversation::{CacheEntry, CacheState};
use crate::dialect::caching;
use crate::dialect::request::{Item, Kind, Request};
use crate::id::ConversationId;
use crate::wire::digest::{Digest, Hasher};

/// A history is sampled at this many of its first entries, of its last, and in between.
const SAMPLES: usize = 16;
/// Tools or system blocks past this many share one digest.
const MOST_PARTS: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub conversation: String,
    pub(crate) state: CacheState,
    api: String,
    tools: Vec<u32>,
    system: Vec<u32>,
    /// By path, for the options that are part of the cache key and the fields that choose a cache.
    fields: BTreeMap<String, u32>,
    /// Of the dialogue, in bytes.
    size: usize,
    /// In order, and never empty. The last is of the last entry.
    history: Vec<Sample>,
    /// A later turn was not compared, so this one only says that nothing is known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_void: bool,
}

/// A position in the dialogue, the digest of the dialogue up to there, and the size of the entry.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Sample(usize, u32, usize);

/// The history without the instructions that open it and the options that trail it, and where that begins.
fn dialogue(request: &Request) -> (&[Item], usize) {
    let is_dialogue = |item: &Item| item.kind.is_dialogue();
    let start = request.history.iter().position(is_dialogue).unwrap_or(0);
    let end = request.history.iter().rposition(is_dialogue).map_or(0, |last| last + 1);
    (&request.history[start..end], start)
}

fn size(items: &[Item]) -> usize {
    items.iter().map(|item| item.json.bytes().len()).sum()
}

/// At those of the rising `positions` that `dialogue` has.
fn samples(dialogue: &[Item], positions: impl Iterator<Item = usize>) -> impl Iterator<Item = Sample> {
    let (mut hash, mut hashed) = (Hasher::default(), 0);
    positions.map_while(move |at| {
        dialogue.get(hashed..=at)?.iter().for_each(|item| hash.syntax(item.digest.as_ref()));
        hashed = at + 1;
        Some(Sample(at, hash.clone().finish().short(), dialogue[at].json.bytes().len()))
    })
}

fn shortened<'a>(parts: impl Iterator<Item = &'a Item>) -> Vec<u32> {
    let mut digests: Vec<Digest> = parts.map(|part| part.digest).collect();
    if digests.len() > MOST_PARTS {
        let rest = Digest::of_parts(digests.split_off(MOST_PARTS));
        digests.push(rest);
    }
    digests.iter().map(Digest::short).collect()
}

fn tools(request: &Request) -> Vec<Item> {
    declared_tools(request).into_iter().filter(|tool| !tool.is_deferred()).collect()
}

fn system(request: &Request) -> Vec<(usize, &Item)> {
    let mut blocks = system_blocks(request, request.api.dialect().drops_attribution(request));
    let has_field = request.api.dialect().layout().system.is_some();
    let leading = request.history[..dialogue(request).1].iter().enumerate();
    blocks.extend(leading.filter(|(_, item)| has_field && item.kind == Kind::System));
    blocks
}

fn first_change(old: &[u32], new: &[u32]) -> Option<usize> {
    (old != new).then(|| old.iter().zip(new).take_while(|(a, b)| a == b).count())
}

fn finding(section: Section, cause: Cause, index: usize, place: &str) -> Finding {
    Finding { index: Some(index), ..Finding::field(section, cause, place, ["", ""]) }
}

impl Fingerprint {
    pub(super) fn of(conversation: ConversationId, entry: &CacheEntry) -> Option<Self> {
        let (request, (dialogue, _)) = (entry.request(), dialogue(entry.request()));
        let (last, step) = (dialogue.len().checked_sub(1)?, dialogue.len() / SAMPLES + 1);
        let positions = (0..=last).filter(|at| *at < SAMPLES || last - at < SAMPLES || at % step == 0);
        let fields = caching::digests(request).into_iter().flatten();
        Some(Self {
            conversation: conversation.to_string(),
            state: entry.state.clone(),
            api: request.api.name().into(),
            tools: shortened(tools(request).iter()),
            system: shortened(system(request).into_iter().map(|(_, block)| block)),
            fields: fields.filter_map(|(path, digest)| Some((path.into(), digest?.short()))).collect(),
            size: size(dialogue),
            history: samples(dialogue, positions).collect(),
            is_void: false,
        })
    }

    pub(super) fn voided(&self, time: Timestamp) -> Self {
        let mut void = Self { is_void: true, ..self.clone() };
        void.state.used = time;
        void
    }

    pub(super) fn is_void(&self) -> bool {
        self.is_void
    }

    pub fn time(&self) -> Timestamp {
        self.state.used
    }

    /// Whether `request` holds the whole dialogue, and goes on from it.
    pub(super) fn is_continued_by(&self, request: &Request) -> bool {
        self.is_same_api(request)
            && self.divergence(request).is_none()
            && request.has_reply_after(self.end(request))
    }

    pub(crate) fn is_twice_as_long_as(&self, request: &Request) -> bool {
        size(dialogue(request).0) * 2 < self.size
    }

    pub(super) fn is_same_api(&self, request: &Request) -> bool {
        self.api == request.api.name()
    }

    /// Where in the history of `request` the dialogue would end.
    pub(super) fn end(&self, request: &Request) -> usize {
        dialogue(request).1 + self.history.last().map_or(0, |Sample(last, ..)| last + 1)
    }

    /// How many history entries of `request` are known to be the old ones. `None` if not even its first message is.
    pub(super) fn shared(&self, request: &Request) -> Option<usize> {
        match self.divergence(request) {
            None => Some(self.end(request)),
            Some(at) => Some(dialogue(request).1 + self.history[at.checked_sub(1)?].0 + 1),
        }
    }

    /// The first sample that `request` does not match.
    fn divergence(&self, request: &Request) -> Option<usize> {
        let new = samples(dialogue(request).0, self.history.iter().map(|sample| sample.0));
        let equal = self.history.iter().zip(new).take_while(|(old, new)| old.1 == new.1).count();
        (equal < self.history.len()).then_some(equal)
    }

    /// As [`first`](super::difference::first), for a request to the same model.
    pub(super) fn first_difference(&self, request: &Request) -> Option<Finding> {
        let [options, keys] = caching::digests(request);
        let field = |fields: Vec<(&str, Option<Digest>)>, section, cause| {
            let has_changed = |(path, new): &(&str, Option<Digest>)| {
                self.fields.get(*path).copied() != new.as_ref().map(Digest::short)
            };
            fields
                .into_iter()
                .find(has_changed)
                .map(|(path, _)| Finding::field(section, cause, path, ["", ""]))
        };
        (self.changed_tool(request))
            .or_else(|| self.changed_system(request))
            .or_else(|| field(options, Section::Options, Cause::Options))
            .or_else(|| field(keys, Section::Routing, Cause::Routing))
            .or_else(|| self.changed_history(request))
    }

    /// What makes `request` read little of the entry, if anything does.
    pub(crate) fn obstacle(&self, request: &Request) -> Option<&'static str> {
        if request.model().as_ref() != Some(&self.state.requested) {
            return Some("model");
        }
        match self.first_difference(request)?.section {
            Section::History => {
                (self.shared(request).unwrap_or(0) * 2 < self.end(request)).then_some("history")
            }
            Section::Tools => Some("tools"),
            Section::System => Some("system prompt"),
            _ => Some("options"),
        }
    }

    fn changed_tool(&self, request: &Request) -> Option<Finding> {
        let tools = tools(request);
        let (old, new) = (&self.tools, &shortened(tools.iter()));
        let at = first_change(old, new)?;
        let lacks = |list: &[u32], tool: Option<&u32>| tool.is_some_and(|tool| !list.contains(tool));
        let (cause, place) = match (lacks(old, new.get(at)), lacks(new, old.get(at))) {
            (true, true) => (Cause::ToolsChanged, tool_place(at, tools.get(at))),
            (true, false) => (Cause::ToolsAdded, tool_place(at, tools.get(at))),
            (false, true) => (Cause::ToolsRemoved, format!("tool {at}")),
            (false, false) => (Cause::ToolsReordered, tool_place(at, tools.get(at))),
        };
        Some(finding(Section::Tools, cause, at, &place))
    }

    fn changed_system(&self, request: &Request) -> Option<Finding> {
        let blocks = system(request);
        let at = first_change(&self.system, &shortened(blocks.iter().map(|(_, block)| *block)))?;
        let index = blocks.get(at).map_or(at, |(index, _)| *index);
        Some(finding(Section::System, Cause::SystemText, index, &format!("system block {index}")))
    }

    fn changed_history(&self, request: &Request) -> Option<Finding> {
        let (Sample(at, _, size), (new, start)) =
            (self.history[self.divergence(request)?], dialogue(request));
        let (first, last) = (self.shared(request).unwrap_or(start), start + at);
        let has_shrunk = |item: &Item| item.kind == Kind::ToolResult && item.json.bytes().len() < size;
        let cause = match new.get(at) {
            Some(item) if first == last && has_shrunk(item) => Cause::Pruning,
            _ if !request.has_reply_after(last) => Cause::Rewind,
            _ => Cause::Replay,
        };
        let place =
            if first == last { format!("message {first}") } else { format!("messages {first} to {last}") };
        Some(finding(Section::History, cause, first, &place))
    }
}
