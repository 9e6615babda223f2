//! Reading a request.

use super::{Converse, NATIVE, TOOL_CONFIG, is_a};
use crate::dialect::common::declared::Tool;
use crate::dialect::common::role_kind;
use crate::dialect::layout::{Layout, Nesting};
use crate::dialect::request::{Kind, Likeness, Request, Requests};
use crate::wire::json::{Json, Object, Value};

impl Requests for Converse {
    fn layout(&self) -> Layout {
        Layout { tools_in: Nesting::Member("tools"), ..Layout::flat("messages", TOOL_CONFIG, Some("system")) }
    }

    fn kind(&self, entry: Value<'_>) -> Kind {
        match role_kind(entry) {
            Kind::User if entry.elements_of("content").any(|it| it.get("toolResult").is_some()) => {
                Kind::ToolResult
            }
            kind => kind,
        }
    }

    fn likeness(&self, body: &Object) -> Option<Likeness> {
        let first = body.elements("messages").first()?.object().elements("content");
        first.first().filter(|block| block.is_object() && !is_a(block, "type")).map(|_| Likeness::Certain)
    }

    fn acting_tools(&self, request: &Request) -> Vec<String> {
        let native = request.fields.object(NATIVE).elements("tools");
        let native = native.iter().map(Tool::new).filter(Tool::can_act).map(|tool| tool.label());
        request.tools.iter().filter_map(|tool| acting(&tool.json)).chain(native).collect()
    }

    fn resumes_work(&self, _request: &Request) -> bool {
        false
    }
}

/// The name of a tool that Bedrock runs itself, unless it only searches.
pub(super) fn acting(tool: &Json) -> Option<String> {
    tool.object().object("systemTool").string("name").filter(|name| name != "nova_grounding")
}
