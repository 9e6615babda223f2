//! A reply is one assistant message. Its stream gives the usage after the message has stopped.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{block, is_a};
use crate::dialect::common::{arguments, has_text, message};
use crate::dialect::growing::Growing;
use crate::dialect::reply::{Closing, Cut, Draft, End, Piece, Progress, Replay, ToolCall};
use crate::dialect::request::Request;
use crate::usage::{Tokens, Usage};
use crate::wire::json::{Json, Object};

const REASONING: &str = "reasoningContent";
const REDACTED: &str = "redactedContent";

#[derive(Debug, Clone, Default)]
pub struct Blocks {
    streamed: BTreeMap<u64, Block>,
    whole: Vec<Json>,
    stop_reason: Option<String>,
    /// The size of the events that it holds slices of.
    pinned: usize,
}

/// Only a call says at its start what it is, so a block is whichever of these has grown.
#[derive(Debug, Clone, Default)]
struct Block {
    text: Growing,
    reasoning: Growing,
    redacted: Vec<u8>,
    call: Growing,
}

impl Block {
    fn grow(&mut self, delta: &Object) -> Option<Piece> {
        let reasoning = delta.object(REASONING);
        self.text.append("text", delta.get("text"));
        self.call.append("input", delta.object("toolUse").get("input"));
        ["text", "signature"].into_iter().for_each(|key| self.reasoning.append(key, reasoning.get(key)));
        let redacted = reasoning.text(REDACTED).and_then(|piece| BASE64_STANDARD.decode(&*piece).ok());
        self.redacted.extend(redacted.unwrap_or_default());
        delta.get("text").cloned().map(Piece::Text).or(reasoning.get("text").cloned().map(Piece::Thinking))
    }

    fn build(&self) -> Json {
        let (call, mut reasoning) = (self.call.build(), self.reasoning.build());
        if call.get("name").is_some() {
            let input = arguments(call.get("input").filter(|input| !input.is("")));
            block("toolUse", call.with("input", input))
        } else if !self.redacted.is_empty() {
            block(REASONING, block(REDACTED, BASE64_STANDARD.encode(&self.redacted).as_str()))
        } else if reasoning.members().count() > 0 {
            // Reasoning that is not shown has only a signature, and is refused without a text.
            reasoning.set("text", reasoning.get("text").cloned().unwrap_or("".into()));
            block(REASONING, block("reasoningText", reasoning))
        } else {
            self.text.build().into()
        }
    }
}

impl Draft for Blocks {
    fn event(&mut self, event: &Object, size: usize, progress: &mut Progress) -> Option<Piece> {
        let (name, event) = event.members().next().map(|(name, event)| (name, event.object()))?;
        let index = event.count("contentBlockIndex").unwrap_or_default();
        progress.begun = true;
        progress.producing |= !name.is("messageStart");
        match &*name.text()? {
            "contentBlockStart" => {
                self.streamed.entry(index).or_default().call =
                    Growing::new(event.object("start").object("toolUse"));
                self.pinned += size;
            }
            "contentBlockDelta" => {
                return self.streamed.entry(index).or_default().grow(&event.object("delta"));
            }
            "messageStop" | "metadata" => self.conclude(&event, progress),
            _ => {}
        }
        None
    }

    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        (self.whole, self.pinned) = (body.object("output").object("message").elements("content"), size);
        progress.begun = body.get("output").is_some();
        progress.producing = progress.begun;
        self.conclude(body, progress);
        self.close(Closing::Silent, progress);
    }

    fn close(&mut self, _how: Closing, progress: &mut Progress) {
        if let Some(reason) = &self.stop_reason {
            progress.end.get_or_insert(Cut::of(reason).map_or(End::Finished, End::Truncated));
        }
    }

    fn replay(&self, _request: &Request) -> Option<Replay> {
        let mut blocks = Vec::from_iter(self.blocks().into_iter().filter(is_input));
        while blocks.pop_if(|last| is_a(last, REASONING)).is_some() {}
        blocks.first()?;
        let calls = blocks.iter().filter_map(tool_call).collect();
        Some(Replay { items: vec![message("assistant", Json::array(&blocks)).into()], calls })
    }

    fn text(&self) -> String {
        let cited = |block: &Json| block.object().object("citationsContent").elements("content");
        let parts = self.blocks().into_iter().flat_map(|block| cited(&block).into_iter().chain([block]));
        parts.filter_map(|part| part.object().string("text")).collect()
    }

    fn footprint(&self) -> usize {
        let size = |Block { text, reasoning, redacted, call }: &Block| {
            text.joined_size() + reasoning.joined_size() + redacted.len() + call.joined_size()
        };
        self.pinned + self.streamed.values().map(size).sum::<usize>()
    }

    fn parts(&self) -> usize {
        self.whole.len() + self.streamed.values().map(|block| block.call.parts()).sum::<usize>()
    }

    fn forget_content(&mut self) {
        *self = Self { stop_reason: self.stop_reason.take(), ..Self::default() };
    }
}

impl Blocks {
    fn blocks(&self) -> Vec<Json> {
        self.whole.iter().cloned().chain(self.streamed.values().map(Block::build)).collect()
    }

    /// Takes the reason for stopping or the usage. The reply has ended when both are there.
    fn conclude(&mut self, event: &Object, progress: &mut Progress) {
        self.stop_reason = event.string("stopReason").or(self.stop_reason.take());
        let routed = event.object("trace").object("promptRouter").string("invokedModelId");
        progress.model = routed.or(progress.model.take());
        progress.usage = usage(event).or(progress.usage.take());
        if progress.usage.is_some() {
            self.close(Closing::Announced, progress);
        }
    }
}

/// Whether a block may be sent back. Not so blank text, unsigned reasoning, a call that was cut off, or a hosted one.
fn is_input(block: &Json) -> bool {
    let members = block.object();
    match members.get(REASONING) {
        Some(reasoning) => {
            is_a(reasoning, REDACTED)
                || reasoning.object().get("reasoningText").is_some_and(|text| has_text(text, "signature"))
        }
        None => has_text(block, "text") || is_a(block, "citationsContent") || tool_call(block).is_some(),
    }
}

fn tool_call(block: &Json) -> Option<ToolCall> {
    let call = Some(block.object().object("toolUse")).filter(|call| !call.is("type", "server_tool_use"))?;
    let input = call.get("input").filter(|input| input.is_object())?.clone();
    Some(ToolCall::function(call.get("toolUseId")?.clone(), call.string("name")?, input))
}

fn usage(reply: &Object) -> Option<Usage> {
    let usage = reply.object("usage");
    let (read, cache_write) = (usage.count("cacheReadInputTokens"), usage.count("cacheWriteInputTokens"));
    let writes = Vec::from_iter(usage.elements("cacheDetails").iter().map(Json::object));
    let long =
        writes.iter().filter(|write| write.is("ttl", "1h")).find_map(|write| write.count("inputTokens"));
    let tokens = Tokens {
        input: usage.count("inputTokens")?,
        cache_read: read.unwrap_or(0),
        cache_write: cache_write.unwrap_or(0),
        cache_write_long: long.min(cache_write).unwrap_or(0),
        output: usage.count("outputTokens").unwrap_or(0),
    };
    Some(Usage {
        counts_cache: read.or(cache_write).is_some(),
        splits_writes: !writes.is_empty(),
        service_tier: reply.object("serviceTier").string("type"),
        ..Usage::of(tokens)
    })
}
