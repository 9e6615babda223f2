//! Writing into a request.

use super::Messages;
use crate::dialect::common::hosted::CHOICE;
use crate::dialect::common::{
    CLOUD_VERSION, at_low_effort, configuration, message, room_for_thinking, text_message,
};
use crate::dialect::edits::{Cache, Edits, ToolResult};
use crate::dialect::request::Request;
use crate::wire::json::{Json, Object};

impl Edits for Messages {
    fn user_message(&self, text: &str) -> Json {
        text_message("user", "text", text).into()
    }

    fn assistant_message(&self, _request: &Request, text: &str) -> Json {
        text_message("assistant", "text", text).into()
    }

    fn tool_results(&self, results: &[ToolResult<'_>]) -> Vec<Json> {
        let block = |result: &ToolResult<'_>| {
            let is_error = if result.is_error { Json::TRUE } else { Json::FALSE };
            let block = Object::typed("tool_result").with("tool_use_id", result.call.id.clone());
            block.with("content", result.text.as_str()).with("is_error", is_error).into()
        };
        let blocks: Vec<Json> = results.iter().map(block).collect();
        (!blocks.is_empty()).then(|| message("user", Json::array(&blocks)).into()).into_iter().collect()
    }

    /// Thinking is bound to the set of tools, so they stay declared.
    fn disable_acting_tools(&self, request: &mut Request) -> Cache {
        request.fields.set(CHOICE, Object::typed("none"));
        Cache::Lost
    }

    fn minimise_output(&self, Request { fields, .. }: &mut Request) -> Result<(), &'static str> {
        room_for_thinking(fields)?;
        // There the path asks for a stream, which cannot go with no output at all.
        if fields.get(CLOUD_VERSION).is_some() {
            fields.set("max_tokens", 1);
            return Ok(());
        }
        let forces = ["any", "tool"].iter().any(|kind| fields.object(CHOICE).is("type", kind));
        let needs_output = forces || fields.object("output_config").get("format").is_some();
        fields.set("max_tokens", u64::from(needs_output));
        fields.remove("stream");
        Ok(())
    }

    /// The item needs a beta header, which only an agent that sends such items has.
    fn lowered_effort(&self, request: &Request) -> Option<Json> {
        at_low_effort(request, configuration(request)?, "output_config")
    }
}
