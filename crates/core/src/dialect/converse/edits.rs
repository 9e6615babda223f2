//! Writing into a request.

use super::fields::{INFERENCE, LIMIT};
use super::request::acting;
use super::{Converse, NATIVE, TOOL_CONFIG, block};
use crate::dialect::common::{blocks, message, room_for_thinking};
use crate::dialect::edits::{Cache, Edits, ToolResult};
use crate::dialect::request::Request;
use crate::wire::json::{Json, Object};

/// Stands for the turn of the side that has said nothing.
const SILENCE: &str = "(No message.)";
/// Blank text is refused.
const NO_OUTPUT: &str = "(No output.)";

fn text_message(role: &str, text: &str) -> Json {
    message(role, Json::array([&block("text", text)])).into()
}

fn is_users(entry: &Json) -> bool {
    entry.object().is("role", "user")
}

impl Edits for Converse {
    fn user_message(&self, text: &str) -> Json {
        text_message("user", text)
    }

    fn assistant_message(&self, _request: &Request, text: &str) -> Json {
        text_message("assistant", text)
    }

    /// Most models refuse a result's `status`, so its text alone tells of an error.
    fn tool_results(&self, results: &[ToolResult<'_>]) -> Vec<Json> {
        let result = |ToolResult { call, text, .. }: &ToolResult<'_>| {
            let text = block("text", if text.trim().is_empty() { NO_OUTPUT } else { text });
            let result = Object::default().with("toolUseId", call.id.clone());
            block("toolResult", result.with("content", Json::array([&text])))
        };
        let results = Vec::from_iter(results.iter().map(result));
        Vec::from_iter(results.first().map(|_| message("user", Json::array(&results)).into()))
    }

    /// Roles must alternate. New entries of one role are joined, and one that was sent is left as it is.
    fn sequel(&self, request: &Request, entries: Vec<Json>) -> Vec<Json> {
        let ends = request.history.last().zip(entries.first());
        let repeated = ends.filter(|(last, first)| is_users(&last.json) == is_users(first));
        let pause = repeated
            .map(|(_, first)| text_message(if is_users(first) { "assistant" } else { "user" }, SILENCE));
        let joined = |run: &[Json]| {
            let content = Vec::from_iter(run.iter().flat_map(|entry| blocks(&entry.object())));
            run[0].object().with("content", Json::array(&content)).into()
        };
        pause.into_iter().chain(entries.chunk_by(|a, b| is_users(a) == is_users(b)).map(joined)).collect()
    }

    fn disable_acting_tools(&self, request: &mut Request) -> Cache {
        request.tools.retain(|tool| acting(&tool.json).is_none());
        let config = request.fields.object(TOOL_CONFIG).without(&["toolChoice"]);
        let kept = Json::array(config.elements("tools").iter().filter(|tool| acting(tool).is_none()));
        match request.tools.is_empty() {
            true => request.fields.remove(TOOL_CONFIG),
            false => request.fields.set(TOOL_CONFIG, config.with("tools", kept)),
        }
        Cache::Lost
    }

    fn minimise_output(&self, Request { fields, .. }: &mut Request) -> Result<(), &'static str> {
        room_for_thinking(&fields.object(NATIVE))?;
        fields.set(INFERENCE, fields.object(INFERENCE).with(LIMIT, 1));
        Ok(())
    }
}
