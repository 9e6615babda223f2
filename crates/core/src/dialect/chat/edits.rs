//! Writing into a request.

use super::{Chat, REASONING};
use crate::dialect::common::{message, text_message};
use crate::dialect::edits::{Cache, Edits, ToolResult};
use crate::dialect::openai;
use crate::dialect::request::{Kind, Request};
use crate::model::Family;
use crate::wire::json::{Json, Object};

impl Edits for Chat {
    fn user_message(&self, text: &str) -> Json {
        text_message("user", "text", text).into()
    }

    fn assistant_message(&self, request: &Request, text: &str) -> Json {
        acceptable(message("assistant", text.into()), request)
    }

    fn tool_results(&self, results: &[ToolResult<'_>]) -> Vec<Json> {
        let entry = |result: &ToolResult<'_>| {
            message("tool", result.text.as_str().into()).with("tool_call_id", result.call.id.clone()).into()
        };
        results.iter().map(entry).collect()
    }

    fn disable_acting_tools(&self, request: &mut Request) -> Cache {
        openai::remove_acting_tools(request)
    }

    fn minimise_output(&self, request: &mut Request) -> Result<(), &'static str> {
        if request.output_limit().is_some() {
            request.set_output_limit(1);
        } else if Family::of(&request.model().unwrap_or_default()).refuses_old_limit {
            request.fields.set("max_completion_tokens", 1);
        } else {
            request.fields.set("max_tokens", 1);
        }
        Ok(())
    }
}

/// DeepSeek and its like refuse an assistant turn without reasoning once tools are in use, but take an empty one.
pub(super) fn acceptable(message: Object, request: &Request) -> Json {
    let last_turn = request.history.iter().rfind(|item| item.kind == Kind::Assistant);
    let wanted = last_turn.is_some_and(|item| item.json.object().get(REASONING).is_some())
        || request.model().is_some_and(|model| Family::of(&model).needs_reasoning);
    if wanted && message.get(REASONING).is_none() { message.with(REASONING, "") } else { message }.into()
}
