//! Compaction: the requests that make a checkpoint or a summary, and the replay of a checkpoint.
//!
//! After a checkpoint, a host sends portable history: one user message that carries the checkpoint's tag. Replay
//! swaps that message for the checkpoint's entries, so a request that is not rewritten is still a good one.

mod retain;
mod span;

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

pub use self::span::Span;
use crate::dialect::Api;
use crate::dialect::compacting::{self, Compaction};
use crate::dialect::reply::{End, Reply};
use crate::dialect::request::{Item, Kind, Request};
use crate::fork::Fork;
use crate::wire::json::{Json, SyntaxError};

const TAG: &str = "[sidewire checkpoint ";
const MISSING: &str = "The earlier history of this conversation is missing here.";

const SUMMARY_PROMPT: &str = "The history of this conversation is about to be replaced by a summary, which you write \
now. Do not call a tool and do not continue the task. Whoever continues will have only your summary and the last few \
messages. Cover the goal; the user's constraints and preferences; what is done, under way and blocked; decisions with \
their reasons; the files that were read or changed; and the next steps. Keep names, paths, numbers and error messages \
exact, also those that only you have stated, and carry over what an earlier summary says. Reply with the summary alone.";

/// With less room than this for the answer, a summary would be cut.
const SUMMARY_ROOM: u64 = 2048;
const SUMMARY_LIMIT: u64 = 16_384;

/// What stands for a compacted span on the wire: retained messages, then the provider's opaque entry.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    tag: String,
    api: Api,
    entries: Vec<Item>,
}

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("its entries are not JSON: {0}")]
    Syntax(#[from] SyntaxError),
    #[error("its last entry is no compaction")]
    NoResult,
}

impl Checkpoint {
    /// `None` unless `reply` is a valid compaction of `span`. `window` is the model's, in tokens.
    pub fn adopt(id: &str, span: &Request, reply: &Reply, window: u64) -> Option<Self> {
        let api = span.api;
        let native = api.dialect().compaction()?;
        let opaque = native.result(reply).filter(|_| reply.progress.end == Some(End::Finished))?;
        let retained =
            native.restate().map(|restate| retain::messages(span, window, restate)).unwrap_or_default();
        let entries = retained.into_iter().chain([opaque]).map(|json| Item::new(api, json)).collect();
        Some(Self { tag: tag(id), api, entries })
    }

    /// Reads what [`entries`](Self::entries) gave.
    pub fn restore(id: &str, api: Api, entries: Bytes) -> Result<Self, Damage> {
        let entries: Vec<_> =
            Json::parse(entries)?.elements().into_iter().map(|json| Item::new(api, json)).collect();
        let whole = entries.last().is_some_and(|last| last.kind == Kind::Compaction);
        whole.then(|| Self { tag: tag(id), api, entries }).ok_or(Damage::NoResult)
    }

    pub fn entries(&self) -> Json {
        Json::array(self.entries.iter().map(|item| &item.json))
    }

    /// What the host shows in its history. A model sees it only if the plug-in is gone.
    pub fn marker(&self) -> String {
        format!(
            "{} {MISSING} It was compacted into a checkpoint that only the sidewire plug-in can restore. Do not \
             guess at it: tell the user that it is missing.",
            self.tag
        )
    }

    /// `request` with the checkpoint in place of its portable history. `None` if it does not open with that.
    pub fn replay(&self, request: &Request) -> Option<Request> {
        let opening = request.history.iter().take_while(|item| item.kind != Kind::Assistant);
        let (at, _) =
            opening.enumerate().find(|(_, item)| item.kind == Kind::User && item.mentions(&self.tag))?;
        let must_open = self.api.dialect().compaction()?.restate().is_none();
        if request.api != self.api || (must_open && at > 0) {
            return None;
        }
        let mut context = request.clone();
        context.history.splice(at..=at, self.entries.iter().cloned());
        Some(context)
    }

    /// Whether `context` already holds it, as a thread does that began with it.
    pub(crate) fn is_in(&self, context: &Request) -> bool {
        let opaque = context.history.iter().find(|item| item.kind == Kind::Compaction);
        opaque.zip(self.entries.last()).is_some_and(|(theirs, ours)| theirs.digest == ours.digest)
    }
}

/// Whether `span` opens with a marker that nothing has replaced. Compacting that would lose the checkpoint for good.
pub(crate) fn opens_with_marker(span: &Request) -> bool {
    let first = span.history.iter().find(|item| item.kind.is_dialogue()).map(Item::text).unwrap_or_default();
    let after_tag = first.split_once(TAG).and_then(|(_, rest)| rest.split_once("] "));
    after_tag.is_some_and(|(id, rest)| !id.contains(']') && rest.starts_with(MISSING))
}

fn tag(id: &str) -> String {
    format!("{TAG}{id}]")
}

fn prompt(focus: Option<&str>) -> String {
    let focus = focus.map(|focus| format!("\n\nThe user's instructions for this summary: {focus}"));
    format!("{SUMMARY_PROMPT}{}", focus.unwrap_or_default())
}

fn compaction_of(span: &Request) -> &'static dyn Compaction {
    span.api.dialect().compaction().expect("callers ask `compacting::is_offered` first")
}

/// Adds the feature that a request for a compaction needs to those that the agent asks for.
pub fn announce(api: Api, headers: &mut HeaderMap) {
    if let Some(native) = api.dialect().compaction() {
        compacting::announce(native, headers);
    }
}

/// As [`announce`], for a request that carries a result.
pub(crate) fn announce_replay(api: Api, headers: &mut HeaderMap) {
    if api.dialect().compaction().is_some_and(|native| native.replay_needs_feature()) {
        announce(api, headers);
    }
}

/// The request for a checkpoint of `span`, whose API must compact natively. `focus` is the user's instruction.
pub fn native(span: &Request, focus: Option<&str>) -> Bytes {
    compaction_of(span).request(span, focus.map(|_| prompt(focus)).as_deref())
}

/// The endpoint that only compacts, given the `path` of ordinary requests. `None` if the API has none.
pub(crate) fn standalone_path(api: Api, path: &str) -> Option<String> {
    api.dialect().compaction()?.standalone_path(path)
}

/// As [`native`], for the endpoint that only compacts.
pub(crate) fn standalone(span: &Request, focus: Option<&str>) -> Bytes {
    compaction_of(span).standalone_request(span, focus.map(|_| prompt(focus)).as_deref())
}

/// Asks for a summary after `observed` and its reply, as an aside would. `None` if the window has no room for one.
pub fn summary_after(
    observed: &Request,
    reply: &Reply,
    span: &Span,
    window: u64,
    focus: Option<&str>,
) -> Option<Bytes> {
    let used = reply.progress.usage.as_ref().map_or(0, |usage| usage.last().prompt() + usage.last().output);
    let room = window.checked_sub(used + SUMMARY_ROOM / 2).filter(|&room| room >= SUMMARY_ROOM)?;
    let mut observed = observed.clone();
    observed.disable_acting_tools();
    // Hosts lower their limit as the window fills, at last to almost nothing.
    let wanted = room.min(span.request.output_limit().unwrap_or(0)).min(SUMMARY_LIMIT);
    observed.set_output_limit(observed.output_limit().unwrap_or(0).max(wanted));
    Fork::new(Arc::new(observed), reply, &prompt(focus)).body().ok()
}

/// Asks for a summary of `span` alone.
pub(crate) fn summary_of(span: &Request, focus: Option<&str>) -> Bytes {
    let mut request = span.clone();
    let entries = span.api.dialect().sequel(span, vec![span.api.user_message(&prompt(focus))]);
    request.history.extend(entries.into_iter().map(|json| Item::new(span.api, json)));
    request.to_bytes()
}

/// The summary in `reply`, unless that is empty, cut short or goes on with the work.
pub fn summary(span: &Request, reply: &Reply) -> Option<String> {
    let is_whole = reply.progress.end == Some(End::Finished) && reply.replay(span)?.calls.is_empty();
    // With a tag quoted from portable history, it would pass for that checkpoint and be swapped for it.
    Some(reply.text().trim().replace(TAG, "[checkpoint ")).filter(|text| is_whole && !text.is_empty())
}
