//! A reply is one turn of the model; of several candidates, the first is followed. Each event is a reply whose parts
//! are new, and none is marked as the last.

use super::{CALL, SIGNATURE, is_thought, turn};
use crate::dialect::growing::Growing;
use crate::dialect::reply::{Closing, Cut, Draft, End, Failure, Piece, Progress, Replay, ToolCall};
use crate::dialect::request::Request;
use crate::usage::{Call, Tokens, Usage};
use crate::wire::json::{Json, Object};

#[derive(Debug, Clone, Default)]
pub struct Parts {
    parts: Vec<Growing>,
    /// As given after the newest part.
    finish_reason: Option<String>,
    searches: u64,
    /// The newest that was given.
    usage: Option<Usage>,
    /// The size of the events that it holds slices of.
    pinned: usize,
}

impl Draft for Parts {
    fn event(&mut self, event: &Object, size: usize, progress: &mut Progress) -> Option<Piece> {
        let unwrapped = event.get("response").map(Json::object);
        let reply = unwrapped.as_ref().unwrap_or(event);
        let candidates = reply.elements("candidates");
        let candidate = candidates.iter().map(Json::object).find(|it| it.count("index").unwrap_or(0) == 0);
        progress.begun |= candidate.is_some() || reply.get("usageMetadata").is_some();
        if progress.model.is_none() {
            let name = reply.text("modelVersion").and_then(|it| it.rsplit('/').next().map(String::from));
            progress.model = name.filter(|name| !name.is_empty());
        }
        let piece = candidate.and_then(|candidate| self.grow(&candidate, size, progress));
        if let Some(reason) = reply.object("promptFeedback").string("blockReason") {
            progress.end = Some(End::Failed(Failure::new(Some(reason), "the prompt was blocked".into())));
        }
        self.usage = usage(&reply.object("usageMetadata")).or(self.usage.take());
        // Before the end, a count of cached tokens that is left out may be still to come.
        let has_read = self.usage.as_ref().is_some_and(|usage| usage.last().cache_read > 0);
        let has_ended = self.finish_reason.is_some() || progress.end.is_some();
        if has_read || has_ended || progress.usage.is_some() {
            progress.usage = self.bill();
        }
        // A reason may also follow the pass of a hosted tool, after which the model goes on.
        let is_pass = |last: &Growing| last.object.get("text").or(last.object.get(CALL)).is_none();
        if progress.usage.is_some() && !self.parts.last().is_some_and(is_pass) {
            self.close(Closing::Announced, progress);
        }
        piece
    }

    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        self.event(body, size, progress);
        progress.usage = self.bill();
        self.close(Closing::Silent, progress);
    }

    fn close(&mut self, _how: Closing, progress: &mut Progress) {
        if let Some(reason) = &self.finish_reason {
            progress.end.get_or_insert(match reason.as_str() {
                "STOP" => End::Finished,
                _ => End::Truncated(Cut::of(reason).unwrap_or(Cut::Other(reason.clone()))),
            });
        }
    }

    /// An unsigned thought is only a summary for the reader.
    fn replay(&self, _request: &Request) -> Option<Replay> {
        let parts = self.parts.iter().map(Growing::build);
        let parts = Vec::from_iter(parts.filter(|part| !is_thought(part) || part.get(SIGNATURE).is_some()));
        parts.iter().find(|part| !is_thought(part) && !part.is("text", ""))?;
        let calls = parts.iter().filter_map(|part| part.get(CALL)).map(tool_call).collect::<Option<_>>()?;
        Some(Replay { items: vec![turn("model", parts)], calls })
    }

    fn text(&self) -> String {
        self.parts.iter().filter(|it| !is_thought(&it.object)).filter_map(|it| it.string("text")).collect()
    }

    fn footprint(&self) -> usize {
        self.pinned + self.parts.iter().map(Growing::joined_size).sum::<usize>()
    }

    fn parts(&self) -> usize {
        self.parts.iter().map(Growing::parts).sum()
    }

    fn forget_content(&mut self) {
        (self.parts, self.pinned) = Default::default();
    }
}

impl Parts {
    /// A search has its fee, and what it gave the model is free.
    fn bill(&self) -> Option<Usage> {
        let mut usage = Usage { searches: self.searches, ..self.usage.clone()? };
        if self.searches > 0 {
            usage.calls = Vec::from_iter(usage.calls.pop());
        }
        Some(usage)
    }

    fn grow(&mut self, candidate: &Object, size: usize, progress: &mut Progress) -> Option<Piece> {
        let (mut said, held) = (Growing::default(), self.parts.len());
        for part in candidate.object("content").elements("parts").iter().map(Json::object) {
            if !part.is("text", "") {
                (self.finish_reason, progress.producing) = (None, true);
                progress.end.take_if(|end| !matches!(end, End::Failed(_)));
                said.append(if is_thought(&part) { "thinking" } else { "text" }, part.get("text"));
            }
            self.add(part);
        }
        if self.parts.len() > held {
            self.pinned += size;
        }
        self.finish_reason = candidate.string("finishReason").or(self.finish_reason.take());
        // Before Gemini 3, a prompt is charged once however often it searches.
        let most =
            if progress.model.as_ref().is_some_and(|it| it.starts_with("gemini-2")) { 1 } else { u64::MAX };
        let queries = candidate.object("groundingMetadata").elements("webSearchQueries").len() as u64;
        self.searches = self.searches.max(queries.min(most));
        let said = said.build();
        said.get("text").cloned().map(Piece::Text).or(said.get("thinking").cloned().map(Piece::Thinking))
    }

    /// Joins plain text to that before it. A signature belongs to its own part, which is never joined.
    fn add(&mut self, part: Object) {
        let is_plain = |part: &Object| part.get("text").is_some() && part.get(SIGNATURE).is_none();
        match self.parts.last_mut() {
            _ if is_plain(&part) && part.is("text", "") => {}
            Some(last)
                if is_plain(&part)
                    && is_plain(&last.object)
                    && is_thought(&part) == is_thought(&last.object) =>
            {
                last.append("text", part.get("text"));
            }
            _ => self.parts.push(Growing::new(part)),
        }
    }
}

/// Its name stands for the id of a call that has none. `None` for one whose arguments come in pieces.
fn tool_call(call: &Json) -> Option<ToolCall> {
    let call =
        Some(call.object()).filter(|call| call.get("willContinue").or(call.get("partialArgs")).is_none())?;
    let id = call.get("id").or(call.get("name"))?.clone();
    Some(ToolCall::function(id, call.string("name")?, call.object("args").into()))
}

fn usage(usage: &Object) -> Option<Usage> {
    let (prompt, count) = (usage.count("promptTokenCount")?, |key| usage.count(key).unwrap_or(0));
    let cache_read = count("cachedContentTokenCount");
    let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
    let answer = Tokens { input: prompt.saturating_sub(cache_read), cache_read, output, ..Tokens::default() };
    // What hosted tools gave the model is billed as input, and is no part of the conversation's prompt.
    let hosted = Tokens { input: count("toolUsePromptTokenCount"), ..Tokens::default() };
    let calls = (hosted.input > 0).then_some(hosted).into_iter().chain([answer]);
    let mut details =
        ["promptTokensDetails", "candidatesTokensDetails"].into_iter().flat_map(|it| usage.elements(it));
    let tier = usage.text("serviceTier").or(usage.text("trafficType")).map(|tier| tier.to_lowercase());
    Some(Usage {
        calls: calls.map(|tokens| Call { tokens, model: None }).collect(),
        // A count of 0 is left out.
        counts_cache: true,
        service_tier: tier.map(|tier| tier.trim_start_matches("on_demand_").replace("on_demand", "standard")),
        has_audio: details.any(|detail| detail.object().is("modality", "AUDIO")),
        ..Usage::default()
    })
}
