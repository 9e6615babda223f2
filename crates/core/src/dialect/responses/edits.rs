//! Writing into a request.

use super::Responses;
use super::request::allowed_tools;
use crate::dialect::common::declared::{self, Tool};
use crate::dialect::common::hosted::CHOICE;
use crate::dialect::common::{at_low_effort, configuration, text_message};
use crate::dialect::edits::{Cache, Edits, ToolResult};
use crate::dialect::openai;
use crate::dialect::request::Request;
use crate::model::Family;
use crate::wire::json::{Json, Object};

impl Edits for Responses {
    fn user_message(&self, text: &str) -> Json {
        text_message("user", "input_text", text).with("type", "message").into()
    }

    fn assistant_message(&self, _request: &Request, text: &str) -> Json {
        text_message("assistant", "output_text", text).with("type", "message").into()
    }

    fn tool_results(&self, results: &[ToolResult<'_>]) -> Vec<Json> {
        results.iter().map(tool_result).collect()
    }

    fn disable_acting_tools(&self, request: &mut Request) -> Cache {
        if !Family::of(&request.model().unwrap_or_default()).caches_across_tool_choice {
            return openai::remove_acting_tools(request);
        }
        allow_only_harmless_tools(request);
        Cache::Kept
    }

    fn minimise_output(&self, request: &mut Request) -> Result<(), &'static str> {
        let family = Family::of(&request.model().unwrap_or_default());
        let fields = &mut request.fields;
        fields.set("store", Json::FALSE);
        if family.has_breakpoints() {
            fields.set(
                "prompt_cache_options",
                fields.object("prompt_cache_options").with("prewarm", Json::TRUE),
            );
        }
        fields.set("max_output_tokens", 16);
        Ok(())
    }

    fn lowered_effort(&self, request: &Request) -> Option<Json> {
        let new =
            Family::of(&request.model()?).takes_configuration.then(|| Object::typed("configuration_update"));
        at_low_effort(request, configuration(request).or(new)?, "reasoning")
    }
}

fn tool_result(result: &ToolResult<'_>) -> Json {
    let (call, text) = (result.call, result.text.as_str());
    let output = |kind: &str| Object::typed(kind).with("call_id", call.id.clone());
    match call.kind.as_str() {
        "tool_search_call" => output("tool_search_output")
            .with("execution", "client")
            .with("status", "completed")
            .with("tools", Json::array([])),
        "shell_call" => {
            let exit = Object::typed("exit").with("exit_code", u64::from(result.is_error));
            let run = Object::default().with("stdout", text).with("stderr", "").with("outcome", exit);
            output("shell_call_output").with("output", Json::array([&run.into()]))
        }
        "apply_patch_call" => output("apply_patch_call_output").with("status", "failed").with("output", text),
        kind => output(&format!("{kind}_output")).with("output", text),
    }
    .into()
}

fn allow_only_harmless_tools(request: &mut Request) {
    let allowed: Vec<Json> = match allowed_tools(request) {
        Some(listed) => listed.into_iter().filter(|json| !Tool::new(json).can_act()).collect(),
        None => {
            let tools = declared::tools(request).into_iter();
            // A bare `shell` or a nested name would not say which tool is meant.
            let named = tools.filter(|tool| !tool.can_act() && !tool.is_nested && tool.kind != "shell");
            named.map(|tool| reference(&tool)).collect()
        }
    };
    let choice = Object::typed("allowed_tools").with("mode", "auto").with("tools", Json::array(&allowed));
    request.fields.set(CHOICE, if allowed.is_empty() { Json::from("none") } else { choice.into() });
}

/// How a list of allowed tools names `tool`.
fn reference(tool: &Tool) -> Json {
    let name = tool.definition.get("name").filter(|_| matches!(tool.kind.as_str(), "function" | "custom"));
    name.into_iter().fold(Object::typed(&tool.kind), |typed, name| typed.with("name", name.clone())).into()
}
