//! Reading items.

use super::Converse;
use crate::dialect::common::{blocks, canonical, declared};
use crate::dialect::content::Content;
use crate::dialect::markers::Markers;
use crate::dialect::reply::ToolCall;
use crate::dialect::request::{Item, Request};
use crate::wire::digest::Digest;
use crate::wire::json::Json;

impl Content for Converse {
    fn digest(&self, item: &Json) -> Digest {
        canonical::digest(&self.unmarked(item))
    }

    fn texts(&self, message: &Json) -> Vec<String> {
        blocks(&message.object()).iter().filter_map(|block| self.block_text(block)).collect()
    }

    fn call_ids(&self, entry: &Json) -> Vec<Json> {
        let id = |block: &Json| {
            let block = block.object();
            block.get("toolUse").or(block.get("toolResult"))?.object().get("toolUseId").cloned()
        };
        blocks(&entry.object()).iter().filter_map(id).collect()
    }

    fn has_image(&self, item: &Item) -> bool {
        item.mentions(r#""image""#)
    }

    fn has_reasoning(&self, item: &Item) -> bool {
        item.mentions(r#""reasoningContent""#)
    }

    fn tool_name(&self, tool: &Json) -> Option<String> {
        tool.object().members().find_map(|(_, definition)| definition.object().string("name"))
    }

    fn declared_call(&self, request: &Request, call: &ToolCall) -> Option<ToolCall> {
        let mut tools = request.tools.iter().map(|tool| tool.json.object().object("toolSpec"));
        let tool = tools.rfind(|tool| tool.is("name", &call.name))?;
        Some(declared::within(tool.object("inputSchema").get("json"), call))
    }
}
