//! A reply is one assistant message made of blocks.

use std::collections::BTreeMap;

use crate::dialect::common::usage::stated_cost;
use crate::dialect::common::{message, text_of};
use crate::dialect::growing::Growing;
use crate::dialect::reply::{Cut, Draft, End, Piece, Progress, Replay, ToolCall};
use crate::dialect::request::Request;
use crate::usage::{Call, Tokens, Usage};
use crate::wire::json::{Json, Object, unescape};

/// Holds a tool's input while it is still text. It is no field of the API.
const PARTIAL_INPUT: &str = "partial_json";
const PROMPT_COUNTS: [&str; 3] = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
/// The categories of refusal that are billed even before any output.
const BILLED_REFUSALS: [&str; 3] = ["bio", "frontier_llm", "reasoning_extraction"];

#[derive(Debug, Clone, Default)]
pub struct Blocks {
    blocks: BTreeMap<u64, Growing>,
    /// Later events restate only some of its fields.
    usage: Object,
    /// The count that opens a stream is a placeholder.
    has_output_count: bool,
    stop_reason: Option<String>,
    /// Why it was refused.
    explanation: Option<String>,
    /// The size of the events that it holds slices of.
    pinned: usize,
}

impl Draft for Blocks {
    fn event(&mut self, event: &Object, size: usize, progress: &mut Progress) -> Option<Piece> {
        let index = event.count("index").unwrap_or_default();
        match &*event.text("type")? {
            "message_start" => self.start(&event.object("message"), size, progress),
            "content_block_start" => {
                let block = event.object("content_block");
                let text = block.get("text").filter(|text| !text.is("")).cloned();
                self.blocks.insert(index, Growing::new(block));
                progress.producing = true;
                self.pinned += size;
                return text.map(Piece::Text);
            }
            "content_block_delta" => return self.grow(index, event.object("delta"), size),
            "message_delta" => {
                self.note_stop(&event.object("delta"));
                self.restate(event.object("usage"));
                self.pinned += size;
                progress.usage = self.bill(event, &event.object("delta"));
            }
            "message_stop" => self.stop(progress),
            _ => {}
        }
        None
    }

    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        if body.get("content").is_some() {
            self.has_output_count = body.object("usage").count("output_tokens").is_some();
            self.start(body, size, progress);
            self.stop(progress);
        }
    }

    fn replay(&self, _request: &Request) -> Option<Replay> {
        // A paused turn ends in a server tool's call, which only the same turn can finish.
        if self.stop_reason.as_deref() == Some("pause_turn") {
            return None;
        }
        let mut blocks: Vec<Object> = self.blocks.values().filter_map(finished).collect();
        // A server tool's call may wait for its result only beside a call that the client answers.
        let client_answers = blocks.iter().any(|block| block.is("type", "tool_use"));
        let dangles = |block: &Object| match block.text("type").as_deref() {
            Some("thinking" | "redacted_thinking") => true,
            Some("server_tool_use" | "mcp_tool_use") => !client_answers,
            _ => false,
        };
        while blocks.last().is_some_and(dangles) {
            blocks.pop();
        }
        let calls =
            blocks.iter().filter(|block| block.is("type", "tool_use")).filter_map(tool_call).collect();
        let blocks: Vec<Json> = blocks.into_iter().map(Json::from).collect();
        (!blocks.is_empty())
            .then(|| Replay { items: vec![message("assistant", Json::array(&blocks)).into()], calls })
    }

    fn output(&self) -> Vec<Json> {
        let blocks: Vec<Json> = self.blocks.values().filter_map(finished).map(Json::from).collect();
        (!blocks.is_empty()).then(|| message("assistant", Json::array(&blocks)).into()).into_iter().collect()
    }

    fn text(&self) -> String {
        text_of(&self.blocks.values().map(|block| block.build().into()).collect::<Vec<_>>(), "text")
    }

    fn footprint(&self) -> usize {
        self.pinned + self.blocks.values().map(Growing::joined_size).sum::<usize>()
    }

    fn parts(&self) -> usize {
        self.usage.members().count() + self.blocks.values().map(Growing::parts).sum::<usize>()
    }

    /// What is billed depends on whether there was a block at all.
    fn forget_content(&mut self) {
        self.blocks =
            self.blocks.pop_last().map(|(index, _)| (index, Growing::default())).into_iter().collect();
        let usage = std::mem::take(&mut self.usage);
        self.usage.update(&usage);
        self.usage = Json::from(std::mem::take(&mut self.usage)).object();
        self.pinned = 0;
    }
}

impl Blocks {
    fn start(&mut self, message: &Object, size: usize, progress: &mut Progress) {
        self.pinned = size;
        let blocks = message.elements("content").into_iter().map(|block| Growing::new(block.object()));
        self.blocks = (0..).zip(blocks).collect();
        self.note_stop(message);
        self.usage = message.object("usage");
        let diagnosis = message.object("diagnostics").object("cache_miss_reason").string("type");
        let (handle, usage) = (message.string("id"), self.bill(message, message));
        // A relay may open a reply with no counts before its provider has taken the request.
        let producing = !self.blocks.is_empty() || usage.as_ref().is_some_and(|it| it.last().prompt() > 0);
        *progress = Progress { handle, begun: true, producing, diagnosis, usage, ..Progress::default() };
        progress.note_origin(message);
    }

    /// Some relays put zeros where they have nothing new. One zero among the prompt's counts can be true.
    fn restate(&mut self, mut newer: Object) {
        let is_zero = |usage: &Object, key: &str| usage.count(key).unwrap_or(0) == 0;
        if PROMPT_COUNTS.iter().all(|key| is_zero(&newer, key)) {
            newer = newer.without(&PROMPT_COUNTS);
        }
        if !splits_writes(&newer) {
            newer.remove("cache_creation");
        }
        // The top level leaves a compaction out.
        let calls = newer.elements("iterations").into_iter().map(|entry| entry.object());
        self.has_output_count |= calls.chain([newer.clone()]).any(|it| !is_zero(&it, "output_tokens"));
        if is_zero(&newer, "output_tokens") {
            newer.remove("output_tokens");
            // Beside that zero, this one is as empty.
            if newer.get("cost").and_then(Json::number) == Some(0.0) {
                newer.remove("cost");
            }
        }
        self.usage.update(&newer);
    }

    /// `stop` is the part of `envelope` that says why the reply has stopped.
    fn bill(&self, envelope: &Object, stop: &Object) -> Option<Usage> {
        let (usage, details) = (usage(&self.usage)?, stop.object("stop_details"));
        let is_waived = stop.is("stop_reason", "refusal")
            && self.blocks.is_empty()
            && usage.calls.len() == 1
            && !BILLED_REFUSALS.iter().any(|category| details.is("category", category));
        let lacks_output = !self.blocks.is_empty() && !self.has_output_count;
        Some(Usage { is_waived, lacks_output, reported_cost: stated_cost(&self.usage, envelope), ..usage })
    }

    fn grow(&mut self, index: u64, delta: Object, size: usize) -> Option<Piece> {
        let block = self.blocks.get_mut(&index)?;
        if let Some(citation) = delta.get("citation") {
            block.push("citations", citation.clone());
            self.pinned += size;
            return None;
        }
        let delta = delta.without(&["type", "estimated_tokens"]);
        if block.merge(&delta, &["text", "thinking", "content", PARTIAL_INPUT]) {
            self.pinned += size;
        }
        let thinking = || delta.get("thinking").cloned().map(Piece::Thinking);
        delta.get("text").cloned().map(Piece::Text).or_else(thinking)
    }

    fn note_stop(&mut self, stop: &Object) {
        self.stop_reason = stop.string("stop_reason").or(self.stop_reason.take());
        let details = stop.object("stop_details");
        self.explanation =
            details.string("explanation").or(details.string("category")).or(self.explanation.take());
    }

    fn stop(&self, progress: &mut Progress) {
        progress.end.get_or_insert(match self.stop_reason.as_deref().and_then(Cut::of) {
            Some(Cut::Refused(_)) => {
                End::Truncated(Cut::Refused(self.explanation.clone().unwrap_or_default()))
            }
            cut => cut.map_or(End::Finished, End::Truncated),
        });
    }
}

/// A block as input, unless the API would refuse it: empty text, or a call whose input was cut off.
fn finished(block: &Growing) -> Option<Object> {
    let mut block = block.build();
    if let Some(input) = block.get(PARTIAL_INPUT).filter(|input| input.is_string() && !input.is("")) {
        block.set("input", Json::parse(unescape(input.bytes()).into_owned().into()).ok()?);
    }
    let blank = block.is("type", "text") && block.text("text").is_none_or(|text| text.trim().is_empty());
    (!blank).then(|| block.without(&[PARTIAL_INPUT]))
}

fn tool_call(block: &Object) -> Option<ToolCall> {
    let input = block.get("input").cloned().unwrap_or_else(|| Object::default().into());
    Some(ToolCall::function(block.get("id")?.clone(), block.string("name")?, input))
}

fn usage(usage: &Object) -> Option<Usage> {
    usage.count("input_tokens").or(usage.count("output_tokens"))?;
    // The top-level counts leave out compaction and other side calls; the iterations list them all.
    let mut calls: Vec<Call> =
        usage.elements("iterations").iter().map(|entry| call(&entry.object())).collect();
    if calls.is_empty() {
        calls.push(call(usage));
    }
    Some(Usage {
        calls,
        counts_cache: usage.count("cache_read_input_tokens").is_some(),
        splits_writes: splits_writes(usage),
        service_tier: usage.string("service_tier"),
        speed: usage.string("speed"),
        region: usage.string("inference_geo"),
        searches: usage.object("server_tool_use").count("web_search_requests").unwrap_or(0),
        ..Usage::default()
    })
}

/// A relay may fill the split with zeros.
fn splits_writes(usage: &Object) -> bool {
    let split = usage.object("cache_creation");
    ["ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"].iter().any(|key| split.count(key) > Some(0))
}

fn call(usage: &Object) -> Call {
    let count = |key| usage.count(key).unwrap_or(0);
    let cache_write = count("cache_creation_input_tokens");
    let long = usage.object("cache_creation").count("ephemeral_1h_input_tokens").unwrap_or(0);
    let tokens = Tokens {
        input: count("input_tokens"),
        cache_read: count("cache_read_input_tokens"),
        cache_write,
        cache_write_long: long.min(cache_write),
        output: count("output_tokens"),
    };
    Call { tokens, model: usage.string("model") }
}
