//! A reply is one assistant message; of several choices, the first is followed.

use super::REASONING;
use super::edits::acceptable;
use crate::dialect::common::{arguments, failure, message};
use crate::dialect::growing::Growing;
use crate::dialect::openai::inclusive_tokens;
use crate::dialect::reply::{Draft, End, Progress, Replay, ToolCall};
use crate::dialect::request::Request;
use crate::endpoint;
use crate::usage::{Call, Usage};
use crate::wire::json::{Json, Object};

const TEXTS: [&str; 5] = ["content", "refusal", REASONING, "reasoning", "reasoning_text"];

#[derive(Debug, Clone, Default)]
pub struct Choice {
    message: Growing,
    /// Each call's index, the call, and the `function` or `custom` object inside it.
    calls: Vec<(Option<u64>, Growing, Growing)>,
    /// OpenRouter's signed reasoning, which must be sent back.
    details: Vec<Growing>,
    truncated: bool,
    /// The size of the events that it holds slices of.
    pinned: usize,
}

impl Draft for Choice {
    fn event(&mut self, chunk: &Object, size: usize, progress: &mut Progress) -> Option<Json> {
        progress.begun |= chunk.get("choices").is_some();
        if progress.model.is_none() {
            progress.model = chunk.string("model").filter(|model| !model.is_empty());
        }
        let choices = chunk.elements("choices");
        let choice = choices.iter().map(Json::object).find(|choice| choice.count("index").unwrap_or(0) == 0);
        let choice = choice.unwrap_or_default();
        if let Some(reported) = chunk.get("usage").or(choice.get("usage")) {
            progress.usage = usage(&reported.object(), chunk).or(progress.usage.take());
        }
        let delta = choice.get("delta").or(choice.get("message")).map(Json::object).unwrap_or_default();
        TEXTS.iter().for_each(|key| self.message.append(key, delta.get(key)));
        let mut holds_slice = false;
        for call in delta.elements("tool_calls") {
            holds_slice |= self.grow_call(call.object());
        }
        for detail in delta.elements("reasoning_details") {
            holds_slice |= self.grow_detail(detail.object());
        }
        if holds_slice {
            self.pinned += size;
        }
        if let Some(reason) = choice.text("finish_reason").filter(|reason| !reason.is_empty()) {
            self.truncated = matches!(&*reason, "length" | "content_filter");
            progress.end.get_or_insert(match &*reason {
                "error" => End::Failed(failure(&choice).unwrap_or_default()),
                _ if self.truncated => End::Truncated,
                _ => End::Finished,
            });
        }
        delta.get("content").filter(|text| text.is_string()).cloned()
    }

    /// A whole body has the shape of a chunk, with `message` for `delta`.
    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        self.event(body, size, progress);
    }

    fn replay(&self, request: &Request) -> Option<Replay> {
        let mut turn = message("assistant", Json::NULL);
        turn.update(&self.message.build());
        let (mut entries, mut calls) = (Vec::<Json>::new(), Vec::new());
        for (_, call, inner) in &self.calls {
            let (call, inner) = (call.build(), inner.build());
            let kind = call.string("type").unwrap_or_else(|| "function".into());
            let input = inner.get("input").cloned().unwrap_or_else(|| arguments(inner.get("arguments")));
            if self.truncated && !input.is_object() {
                continue;
            }
            calls.push(ToolCall {
                id: call.get("id")?.clone(),
                name: inner.string("name")?,
                kind: kind.clone(),
                input,
            });
            entries.push(call.with("type", kind.as_str()).with(&kind, inner).into());
        }
        if turn.get("content").is_none_or(|text| text.is("")) {
            turn.set("content", Json::NULL);
            calls.first()?;
        }
        if !entries.is_empty() {
            turn.set("tool_calls", Json::array(&entries));
        }
        if !self.details.is_empty() {
            let details: Vec<Json> = self.details.iter().map(|detail| detail.build().into()).collect();
            turn.set("reasoning_details", Json::array(&details));
        }
        Some(Replay { items: vec![acceptable(turn, request)], calls })
    }

    /// No provider keeps a reply on this API.
    fn output(&self) -> Vec<Json> {
        Vec::new()
    }

    fn text(&self) -> String {
        self.message.build().string("content").unwrap_or_default()
    }

    fn footprint(&self) -> usize {
        let parts = self.calls.iter().map(|(_, _, inner)| inner).chain(&self.details).chain([&self.message]);
        self.pinned + parts.map(Growing::joined_size).sum::<usize>()
    }
}

impl Choice {
    /// Returns whether it now holds a slice of `piece`.
    fn grow_call(&mut self, piece: Object) -> bool {
        // Some servers omit the index or give every call the same one, so a new id with a name opens a call too.
        let index = piece.count("index");
        let named = ["function", "custom"]
            .iter()
            .any(|key| piece.object(key).get("name").is_some_and(|name| !name.is("")));
        let id = piece.get("id").filter(|id| named && !id.is(""));
        let continued = self.calls.iter().rposition(|(opened_at, call, _)| {
            (index.is_none() || index == *opened_at)
                && id.zip(call.object.get("id")).is_none_or(|(new, old)| new == old)
        });
        let position = continued.unwrap_or_else(|| {
            self.calls.push((index, Growing::default(), Growing::default()));
            self.calls.len() - 1
        });
        let (_, call, inner) = &mut self.calls[position];
        inner.merge(&piece.object("function"), &["arguments"])
            | inner.merge(&piece.object("custom"), &["input"])
            | call.merge(&piece.without(&["index", "function", "custom"]), &[])
    }

    /// Returns whether it now holds a slice of `piece`.
    fn grow_detail(&mut self, piece: Object) -> bool {
        let continues = |last: &Growing| {
            piece.get("data").is_none()
                && ["type", "index"].iter().all(|key| last.object.get(key) == piece.get(key))
        };
        match self.details.last_mut().filter(|last| continues(last)) {
            Some(last) => last.merge(&piece, &["text", "summary"]),
            None => {
                self.details.push(Growing::new(piece));
                true
            }
        }
    }
}

fn usage(usage: &Object, chunk: &Object) -> Option<Usage> {
    let details = usage.object("prompt_tokens_details");
    let elsewhere = |&(holder, member): &(&str, &str)| match holder {
        // Some hosts put it in the choice, and not in the chunk.
        "usage" => usage.count(member),
        _ => chunk.object(holder).count(member),
    };
    let read = details.count("cached_tokens").or_else(|| endpoint::CACHE_READS.iter().find_map(elsewhere));
    let tokens =
        inclusive_tokens(usage.count("prompt_tokens")?, read, &details, usage.count("completion_tokens"));
    Some(Usage {
        calls: vec![Call { tokens, model: None }],
        counts_cache: read.is_some(),
        service_tier: chunk.string("service_tier"),
        reported_cost: usage.get(endpoint::COST).and_then(Json::number),
        ..Usage::default()
    })
}
