//! A reply is one assistant message; of several choices, the first is followed.

use super::REASONING;
use super::edits::acceptable;
use crate::dialect::common::{arguments, failure, message};
use crate::dialect::growing::Growing;
use crate::dialect::openai::{self, UsageFields};
use crate::dialect::reply::{Closing, Cut, Draft, End, Piece, Progress, Replay, ToolCall};
use crate::dialect::request::Request;
use crate::wire::json::{Json, Object};

const THOUGHTS: [&str; 3] = [REASONING, "reasoning", "reasoning_text"];
const TEXTS: [&str; 2] = ["content", "refusal"];
/// Signed reasoning that comes whole and must be sent back: Copilot's, Gemini's and Ark's.
const SIGNED: [&str; 3] = ["reasoning_opaque", "extra_content", "encrypted_content"];
/// A piece continues one of the newest this many calls.
const OPEN_CALLS: usize = 256;
const USAGE: UsageFields = UsageFields {
    prompt: "prompt_tokens",
    prompt_details: "prompt_tokens_details",
    output: "completion_tokens",
    output_details: "completion_tokens_details",
};

#[derive(Debug, Clone, Default)]
pub struct Choice {
    message: Growing,
    /// Each call's index, the call, and the `function` or `custom` object inside it.
    calls: Vec<(Option<u64>, Growing, Growing)>,
    /// OpenRouter's signed reasoning, which must be sent back.
    details: Vec<Growing>,
    /// Mistral's reasoning, which comes as parts of the content, in a part of the type `text`.
    thinking: Growing,
    /// Its calls may be unfinished.
    truncated: bool,
    /// The newest chunk has the look of a last one, though it gives no reason.
    may_be_over: bool,
    /// The size of the events that it holds slices of.
    pinned: usize,
}

impl Draft for Choice {
    fn event(&mut self, chunk: &Object, size: usize, progress: &mut Progress) -> Option<Piece> {
        progress.begun |= chunk.get("choices").is_some();
        if progress.model.is_none() {
            progress.note_origin(chunk);
        }
        let choices = chunk.elements("choices");
        let choice = choices.iter().map(Json::object).find(|choice| choice.count("index").unwrap_or(0) == 0);
        let choice = choice.unwrap_or_default();
        let reported = chunk.get("usage").or(choice.get("usage"));
        let usage = reported.and_then(|reported| openai::usage(&USAGE, &reported.object(), chunk));
        let has_usage = usage.as_ref().is_some_and(|usage| !usage.is_blank());
        if has_usage || progress.usage.is_none() {
            progress.usage = usage;
        }
        let delta = choice.get("delta").or(choice.get("message")).map(Json::object).unwrap_or_default();
        TEXTS.iter().chain(&THOUGHTS).for_each(|key| self.message.append(key, delta.get(key)));
        let parts = self.grow_parts(&delta.elements("content"));
        let is_empty = |(key, value): (&Json, &Json)| key.is("role") || *value == Json::NULL || value.is("");
        self.may_be_over = progress.producing
            && (has_usage || choice.is("finish_reason", ""))
            && delta.members().all(is_empty);
        progress.producing |= !delta.members().all(is_empty);
        let mut holds_slice = false;
        for key in SIGNED {
            if let Some(signed) = delta.get(key).filter(|signed| !signed.is("")) {
                self.message.object.set(key, signed.clone());
                holds_slice = true;
            }
        }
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
            let cut = Cut::of(&reason);
            self.truncated = cut.is_some();
            progress.end.get_or_insert(match &*reason {
                "error" => End::Failed(failure(&choice).unwrap_or_default()),
                _ => self.ending(cut),
            });
        }
        let said = |key: &str| delta.get(key).filter(|text| text.is_string() && !text.is("")).cloned();
        let thinking = || THOUGHTS.into_iter().find_map(said).map(Piece::Thinking);
        said("content").or(parts).map(Piece::Text).or_else(thinking)
    }

    /// A whole body has the shape of a chunk, with `message` for `delta`.
    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        self.event(body, size, progress);
        if !body.elements("choices").is_empty() {
            self.close(Closing::Announced, progress);
        }
    }

    /// Some hosts give no reason for finishing, or an empty one.
    fn close(&mut self, how: Closing, progress: &mut Progress) {
        if progress.end.is_none() && progress.begun && (how == Closing::Announced || self.may_be_over) {
            let is_cut = |(_, _, inner): &(_, _, Growing)| {
                inner
                    .build()
                    .get("arguments")
                    .is_some_and(|text| !text.is("") && !arguments(Some(text)).is_object())
            };
            self.truncated = self.calls.iter().any(is_cut);
            progress.end = Some(self.ending(self.truncated.then(|| Cut::Other(String::new()))));
        }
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
                namespace: None,
                kind: kind.clone(),
                input,
            });
            entries.push(call.with("type", kind.as_str()).with(&kind, inner).into());
        }
        if turn.get("content").is_none_or(|text| text.is("")) {
            turn.set("content", Json::NULL);
            calls.first()?;
        }
        if let Some(thought) = self.thinking.build().get("text") {
            let text = |text: &Json| Json::from(Object::typed("text").with("text", text.clone()));
            let thinking = Object::typed("thinking").with("thinking", Json::array([&text(thought)])).into();
            turn.set("content", Json::array([&thinking].into_iter().chain(&turn.get("content").map(text))));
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

    fn text(&self) -> String {
        self.message.build().string("content").unwrap_or_default()
    }

    fn footprint(&self) -> usize {
        let parts = self
            .calls
            .iter()
            .map(|(_, _, inner)| inner)
            .chain(&self.details)
            .chain([&self.message, &self.thinking]);
        self.pinned + parts.map(Growing::joined_size).sum::<usize>()
    }

    fn parts(&self) -> usize {
        let calls = self.calls.iter().flat_map(|(_, call, inner)| [call, inner]);
        calls.chain(&self.details).map(Growing::parts).sum()
    }

    fn forget_content(&mut self) {
        *self = Self { may_be_over: self.may_be_over, ..Self::default() };
    }
}

impl Choice {
    fn ending(&self, cut: Option<Cut>) -> End {
        let refusal = self.message.string("refusal").filter(|why| !why.is_empty());
        refusal.map(Cut::Refused).or(cut).map_or(End::Finished, End::Truncated)
    }

    /// Takes content that is a list. Returns the text that it adds to the answer.
    fn grow_parts(&mut self, parts: &[Json]) -> Option<Json> {
        let mut added = Growing::default();
        for part in parts.iter().map(Json::object) {
            if part.is("type", "text") {
                self.message.append("content", part.get("text"));
                added.append("text", part.get("text"));
            }
            for thought in part.elements("thinking") {
                self.thinking.append("text", thought.object().get("text"));
            }
        }
        added.build().get("text").cloned()
    }

    /// Returns whether it now holds a slice of `piece`.
    fn grow_call(&mut self, piece: Object) -> bool {
        // Some servers omit the index or give every call the same one, so a new id with a name opens a call too.
        let index = piece.count("index");
        let named = ["function", "custom"]
            .iter()
            .any(|key| piece.object(key).get("name").is_some_and(|name| !name.is("")));
        let id = piece.get("id").filter(|id| named && !id.is(""));
        let oldest = self.calls.len().saturating_sub(OPEN_CALLS);
        let continued = self.calls[oldest..].iter().rposition(|(opened_at, call, _)| {
            (index.is_none() || index == *opened_at)
                && id.zip(call.object.get("id")).is_none_or(|(new, old)| new == old)
        });
        let position = continued.map(|at| oldest + at).unwrap_or_else(|| {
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
