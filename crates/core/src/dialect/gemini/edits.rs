//! Writing into a request.

use super::request::{TOOLS, acting, groups};
use super::{Gemini, RESULT, turn};
use crate::dialect::edits::{Cache, Edits, ToolResult};
use crate::dialect::request::Request;
use crate::wire::json::{Json, Object};

impl Edits for Gemini {
    fn user_message(&self, text: &str) -> Json {
        turn("user", [Object::default().with("text", text)])
    }

    fn assistant_message(&self, _request: &Request, text: &str) -> Json {
        turn("model", [Object::default().with("text", text)])
    }

    /// The turn must have a part for each call, and no other.
    fn tool_results(&self, results: &[ToolResult<'_>]) -> Vec<Json> {
        let part = |ToolResult { call, text, is_error }: &ToolResult<'_>| {
            let mut result = Object::default().with("name", call.name.as_str());
            if !call.id.is(&call.name) {
                result.set("id", call.id.clone());
            }
            let response = Object::default().with(if *is_error { "error" } else { "output" }, text.as_str());
            Object::default().with(RESULT, result.with("response", response))
        };
        Vec::from_iter(results.first().map(|_| turn("user", results.iter().map(part))))
    }

    /// Nothing but removing a hosted tool switches it off.
    fn disable_acting_tools(&self, request: &mut Request) -> Cache {
        let (mut kept, mut removed) = (Vec::<Json>::new(), Vec::new());
        for mut group in groups(&request.fields) {
            removed.extend(acting(&group).into_iter().inspect(|kind| group.remove(kind)));
            kept.extend(group.members().any(|(_, tool)| *tool != Json::NULL).then(|| group.clone().into()));
        }
        request.tools.retain(|tool| !removed.iter().any(|kind| tool.json.object().get(kind).is_some()));
        match kept.is_empty() {
            true => [TOOLS, "toolConfig", "tool_config"].iter().for_each(|key| request.fields.remove(key)),
            false => request.fields.set(TOOLS, Json::array(&kept)),
        }
        Cache::Lost
    }

    fn minimise_output(&self, _request: &mut Request) -> Result<(), &'static str> {
        Err("Gemini promises no hit and publishes no lifetime, so a refresh might keep nothing")
    }
}
