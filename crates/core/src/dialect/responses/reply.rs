//! A reply is a list of items, each of which is valid input as the provider finished it.

use std::collections::BTreeMap;

use super::search::is_billable_search;
use crate::dialect::common::usage::stated_cost;
use crate::dialect::common::{arguments, failure, text_of};
use crate::dialect::openai::{self, UsageFields};
use crate::dialect::reply::{Cut, Draft, End, Piece, Progress, Replay, ToolCall};
use crate::dialect::request::Request;
use crate::usage::Usage;
use crate::wire::json::{Json, Object};

/// The calls that a client answers with text. A computer call, which wants a screenshot, is not among them.
const ANSWERABLE: [&str; 6] = [
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "tool_search_call",
];

const USAGE: UsageFields = UsageFields {
    prompt: "input_tokens",
    prompt_details: "input_tokens_details",
    output: "output_tokens",
    output_details: "output_tokens_details",
};

#[derive(Debug, Clone, Default)]
pub struct Output {
    /// By output index, because some hosts change an item's id from one event to the next.
    items: BTreeMap<u64, Json>,
    /// The size of the events that it holds slices of.
    pinned: usize,
    forgotten_searches: u64,
}

impl Draft for Output {
    fn event(&mut self, event: &Object, size: usize, progress: &mut Progress) -> Option<Piece> {
        let kind = event.text("type")?;
        let kind = kind.strip_prefix("response.")?;
        progress.begun = true;
        progress.producing |=
            progress.end.is_none() && !matches!(kind, "created" | "queued" | "in_progress" | "failed");
        match kind {
            "output_text.delta" => return event.get("delta").cloned().map(Piece::Text),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                return event.get("delta").cloned().map(Piece::Thinking);
            }
            "reasoning_summary_part.done" => return Some(Piece::Thinking("\n\n".into())),
            "created" => identify(&event.object("response"), progress),
            "output_item.done" => {
                let index = event.count("output_index").unwrap_or(self.items.len() as u64);
                self.items.insert(index, event.get("item")?.clone());
                self.pinned += size;
            }
            "completed" | "done" | "incomplete" | "failed" => {
                self.end([&event.object("response"), event], kind, size, progress)
            }
            _ => {}
        }
        None
    }

    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        if body.get("output").is_some() && !body.is("status", "queued") && !body.is("status", "in_progress") {
            progress.begun = true;
            self.end([body, body], "completed", size, progress);
        }
    }

    fn replay(&self, request: &Request) -> Option<Replay> {
        let mut items: Vec<(Json, Object)> =
            self.items.values().map(|item| (item.clone(), item.object())).collect();
        items.retain(|(_, item)| !(item.get("call_id").is_some() && item.is("status", "incomplete")));
        // Reasoning is refused without the item that followed it.
        while items.last().is_some_and(|(_, item)| item.is("type", "reasoning")) {
            items.pop();
        }
        // Unstored reasoning that is only an id cannot be found again, and the ids of its successors refer to it.
        let hollow = |item: &Object| {
            item.is("type", "reasoning")
                && item.get("encrypted_content").is_none()
                && item.elements("content").is_empty()
        };
        if request.fields.get("store") == Some(&Json::FALSE) && items.iter().any(|(_, item)| hollow(item)) {
            // A hosted tool's call is known only by its id, so it goes too.
            let hosted = |item: &Object| {
                item.get("call_id").is_none() && item.text("type").is_some_and(|kind| kind.ends_with("_call"))
            };
            items.retain(|(_, item)| !hollow(item) && !hosted(item));
            items.iter_mut().for_each(|(json, item)| *json = item.clone().without(&["id"]).into());
        }
        let mut calls = Vec::new();
        for (_, item) in &items {
            let (Some(id), Some(kind)) = (item.get("call_id"), item.string("type")) else { continue };
            if kind.ends_with("_output") {
                calls.retain(|call: &ToolCall| call.id != *id);
            } else if kind.ends_with("_call") {
                let input = item.get("input").cloned().unwrap_or_else(|| arguments(item.get("arguments")));
                let name = item.string("name").unwrap_or_else(|| kind.trim_end_matches("_call").to_owned());
                calls.push(ToolCall {
                    id: id.clone(),
                    name,
                    namespace: item.string("namespace"),
                    kind,
                    input,
                });
            }
        }
        let answerable = calls.iter().all(|call| ANSWERABLE.contains(&call.kind.as_str()));
        answerable.then(|| Replay { items: items.into_iter().map(|(json, _)| json).collect(), calls })
    }

    fn output(&self) -> Vec<Json> {
        self.items.values().cloned().collect()
    }

    fn text(&self) -> String {
        self.items.values().map(|item| text_of(&item.object().elements("content"), "output_text")).collect()
    }

    fn footprint(&self) -> usize {
        self.pinned
    }

    fn parts(&self) -> usize {
        self.items.len()
    }

    fn forget_content(&mut self) {
        self.forgotten_searches = self.searches();
        (self.items, self.pinned) = Default::default();
    }
}

impl Output {
    fn end(&mut self, [response, envelope]: [&Object; 2], event: &str, size: usize, progress: &mut Progress) {
        // The ChatGPT backend ends with an empty list, so the finished items come first.
        if self.items.is_empty() && self.forgotten_searches == 0 {
            self.items = (0..).zip(response.elements("output")).collect();
            self.pinned = if self.items.is_empty() { 0 } else { size };
        }
        identify(response, progress);
        progress.usage = usage(response, envelope, || self.searches());
        let status = response.text("status").filter(|_| matches!(event, "completed" | "done"));
        progress.end.get_or_insert(match status.as_deref().unwrap_or(event) {
            "failed" | "cancelled" => End::Failed(failure(response).unwrap_or_default()),
            "incomplete" => {
                let reason = response.object("incomplete_details").string("reason").unwrap_or_default();
                End::Truncated(Cut::of(&reason).unwrap_or(Cut::Other(reason)))
            }
            _ => self.refusal().map_or(End::Finished, |why| End::Truncated(Cut::Refused(why))),
        });
    }

    fn searches(&self) -> u64 {
        self.forgotten_searches
            + self.items.values().map(Json::object).filter(is_billable_search).count() as u64
    }

    fn refusal(&self) -> Option<String> {
        let parts = self.items.values().flat_map(|item| item.object().elements("content"));
        parts.map(|part| part.object()).find(|part| part.is("type", "refusal"))?.string("refusal")
    }
}

fn identify(response: &Object, progress: &mut Progress) {
    progress.handle = response.string("id").or(progress.handle.take());
    progress.note_origin(response);
    progress.diagnosis =
        response.object("prompt_cache_diagnostics").string("reason").or(progress.diagnosis.take());
}

/// `envelope` is the event that holds the response, or the response again.
fn usage(response: &Object, envelope: &Object, seen: impl FnOnce() -> u64) -> Option<Usage> {
    let reported = response.object("usage");
    let usage = openai::usage(&USAGE, &reported, response)?;
    let searches = response.object("tool_usage").object("web_search").count("num_requests");
    Some(Usage {
        searches: searches.unwrap_or_else(seen),
        reported_cost: usage.reported_cost.or_else(|| stated_cost(&reported, envelope)),
        ..usage
    })
}
