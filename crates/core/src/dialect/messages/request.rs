//! Reading a request, which may continue a thread.

use super::Messages;
use crate::dialect::common::hosted::{self, Unfinished, is_passive};
use crate::dialect::common::{CLOUD_VERSION, role_kind};
use crate::dialect::delta::Deltas;
use crate::dialect::layout::Layout;
use crate::dialect::request::{Kind, Likeness, Request, Requests};
use crate::model;
use crate::wire::json::{Json, Object, Value};

impl Requests for Messages {
    fn layout(&self) -> Layout {
        Layout::flat("messages", "tools", Some("system"))
    }

    fn kind(&self, entry: Value<'_>) -> Kind {
        let starts_with = |kind: &str| {
            entry
                .elements_of("content")
                .next()
                .and_then(|block| block.get("type"))
                .is_some_and(|it| it.is(kind))
        };
        match role_kind(entry) {
            Kind::System
                if entry
                    .get("content")
                    .is_none_or(|content| content.is_array() && content.elements().next().is_none()) =>
            {
                Kind::Configuration
            }
            Kind::User if starts_with("tool_result") => Kind::ToolResult,
            Kind::Assistant if starts_with("compaction") && entry.elements_of("content").count() == 1 => {
                Kind::Compaction
            }
            kind => kind,
        }
    }

    fn likeness(&self, body: &Object) -> Option<Likeness> {
        let messages = body.get("messages")?.elements();
        let is_telling = |block: &Json| {
            ["tool_use", "tool_result", "thinking"].iter().any(|kind| block.object().is("type", kind))
        };
        let is_marked = body.get("system").or(body.get(CLOUD_VERSION)).is_some()
            || body.elements("tools").iter().any(|tool| tool.object().get("input_schema").is_some())
            || messages.iter().any(|message| message.object().elements("content").iter().any(is_telling));
        Some(match body.text("model") {
            _ if is_marked => Likeness::Marked,
            Some(model) if model::is_named_as_at_anthropic(&model) => Likeness::ByModel,
            _ => Likeness::Possible,
        })
    }

    fn acting_tools(&self, request: &Request) -> Vec<String> {
        hosted::acting_tools(request)
    }

    fn resumes_work(&self, request: &Request) -> bool {
        let mut work = Unfinished::default();
        let turns =
            request.history.iter().filter(|item| item.kind == Kind::Assistant && item.mentions("_tool_"));
        for block in turns.flat_map(|item| item.json.object().elements("content")).map(|block| block.object())
        {
            let acts = block.is("type", "mcp_tool_use")
                || (block.is("type", "server_tool_use")
                    && !block.text("name").is_some_and(|name| is_passive(&name)));
            work.finish(block.get("tool_use_id"));
            work.begin(block.get("id").filter(|_| acts));
        }
        !work.is_empty()
    }
}

impl Deltas for Messages {
    fn parent(&self, fields: &Object) -> Option<String> {
        fields.object("thread").string("previous_message_id")
    }

    fn is_stored(&self, fields: &Object) -> bool {
        fields.get("thread").is_some()
    }

    fn detach(&self, fields: &mut Object) {
        fields.remove("thread");
    }

    fn inherits_prompt(&self) -> bool {
        true
    }
}
