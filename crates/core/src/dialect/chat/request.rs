//! Reading a request. Its system prompt is part of its history.

use super::Chat;
use crate::dialect::common::{hosted, role_kind};
use crate::dialect::layout::Layout;
use crate::dialect::openai;
use crate::dialect::request::{Kind, Likeness, Request, Requests};
use crate::wire::json::{Json, Object, Value};

impl Requests for Chat {
    fn layout(&self) -> Layout {
        Layout::flat("messages", openai::TOOLS, None)
    }

    fn kind(&self, entry: Value<'_>) -> Kind {
        role_kind(entry)
    }

    fn likeness(&self, body: &Object) -> Option<Likeness> {
        let messages: Vec<Object> = body.get("messages")?.elements().iter().map(Json::object).collect();
        let is_likely =
            body.elements(openai::TOOLS).iter().any(|tool| tool.object().get("function").is_some())
                || messages
                    .first()
                    .is_some_and(|first| first.is("role", "system") || first.is("role", "developer"))
                || messages
                    .iter()
                    .any(|message| message.is("role", "tool") || message.get("tool_calls").is_some());
        Some(if is_likely { Likeness::Likely } else { Likeness::Usual })
    }

    fn acting_tools(&self, request: &Request) -> Vec<String> {
        hosted::acting_tools(request)
    }

    fn resumes_work(&self, _request: &Request) -> bool {
        false
    }
}
