//! Tells the API of saved request bodies, which come without a path.

use super::Api;
use crate::wire::json::{Json, Object};

impl Api {
    /// `None` unless the body has a history. Plain text suits both Messages and Chat, and is then read as `hint`.
    pub fn of_body(body: &Object, hint: Option<Self>) -> Option<Self> {
        if body.get("input").is_some() {
            return Some(Self::Responses);
        }
        let messages: Vec<Object> = body.get("messages")?.elements().iter().map(Json::object).collect();
        let has_tool = |key| body.elements("tools").iter().any(|tool| tool.object().get(key).is_some());
        let is_block = |block: &Json| {
            ["tool_use", "tool_result", "thinking"].iter().any(|kind| block.object().is("type", kind))
        };
        let is_chat = has_tool("function")
            || messages
                .first()
                .is_some_and(|first| first.is("role", "system") || first.is("role", "developer"))
            || messages
                .iter()
                .any(|message| message.is("role", "tool") || message.get("tool_calls").is_some());
        let is_messages = body.get("system").is_some()
            || has_tool("input_schema")
            || messages.iter().any(|message| message.elements("content").iter().any(is_block));
        let is_claude = body.text("model").is_some_and(|model| model.starts_with("claude"));
        Some(match hint.filter(|&hint| hint != Self::Responses) {
            _ if is_messages => Self::Messages,
            _ if is_chat => Self::Chat,
            Some(hint) => hint,
            None if is_claude => Self::Messages,
            None => Self::Chat,
        })
    }
}
