//! Reading items that are made of typed blocks.

use super::{Common, TEXT_TYPES, blocks, canonical, declared, message};
use crate::dialect::caching::Count;
use crate::dialect::content::{Content, TextEdit};
use crate::dialect::reply::{Reply, ToolCall};
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object, Value};

impl Content for Common {
    fn entry(&self, json: Json) -> Json {
        if json.is_string() { message("user", json).into() } else { json }
    }

    fn system_block(&self, json: Json) -> Json {
        if json.is_string() { Object::typed("text").with("text", json).into() } else { json }
    }

    fn digest(&self, item: &Json) -> Digest {
        canonical::digest(item)
    }

    fn digest_of(&self, _item: &Json, value: Value<'_>) -> Digest {
        canonical::digest_of(value)
    }

    fn texts(&self, message: &Json) -> Vec<String> {
        let is_text = |block: &Object| TEXT_TYPES.iter().any(|kind| block.is("type", kind));
        let blocks = blocks(&message.object());
        blocks.iter().map(Json::object).filter(is_text).filter_map(|block| block.string("text")).collect()
    }

    fn edit_system_opening(&self, request: &mut Request, edit: TextEdit) -> Option<()> {
        let (key, first) = (request.api.dialect().layout().system?, request.system.first_mut()?);
        let block = first.json.object();
        let text = Json::from_escaped(&edit(block.get("text")?.escaped()?)?);
        *first = Item::of_kind(request.api, Kind::System, block.with("text", text.clone()).into());
        let is_text = request.fields.get(key)?.is_string();
        request.fields.set(
            key,
            if is_text { text } else { Json::array(request.system.iter().map(|block| &block.json)) },
        );
        Some(())
    }

    fn call_ids(&self, entry: &Json) -> Vec<Json> {
        let entry = entry.object();
        let parts = [entry.elements("content"), entry.elements("tool_calls")].concat();
        let of_parts = parts
            .iter()
            .map(Json::object)
            .filter_map(|part| part.get("tool_use_id").or(part.get("id")).cloned());
        entry.get("call_id").or(entry.get("tool_call_id")).cloned().into_iter().chain(of_parts).collect()
    }

    fn has_image(&self, item: &Item) -> bool {
        [r#""image""#, r#""input_image""#, r#""image_url""#].iter().any(|kind| item.mentions(kind))
    }

    fn has_reasoning(&self, item: &Item) -> bool {
        let fields = [r#""reasoning""#, r#""thinking""#, r#""reasoning_"#];
        item.kind == Kind::Assistant && fields.iter().chain(&["<think>"]).any(|text| item.mentions(text))
    }

    fn tool_name(&self, tool: &Json) -> Option<String> {
        let tool = tool.object();
        tool.string("name").or(tool.object("function").string("name")).or(tool.string("type"))
    }

    fn is_deferred(&self, tool: &Item) -> bool {
        tool.mentions("defer_loading") && tool.json.object().get("defer_loading") == Some(&Json::TRUE)
    }

    fn declares_deferred(&self, entry: &Item) -> bool {
        entry.mentions("defer_loading")
    }

    fn declarations(&self, entry: &Json) -> Vec<Json> {
        entry.object().elements("tools")
    }

    fn declared_call(&self, request: &Request, call: &ToolCall) -> Option<ToolCall> {
        declared::call(request, call)
    }

    fn count(&self, reply: &Reply) -> Count {
        let items: Vec<Object> = reply.output().iter().map(Json::object).collect();
        let blocks = items.iter().flat_map(|item| item.elements("content")).map(|block| block.object());
        let parts: Vec<Object> = blocks.chain(items.iter().cloned()).collect();
        let is_hosted = |part: &Object| {
            part.text("type").is_some_and(|kind| {
                kind.ends_with("_tool_use") || (kind.ends_with("_call") && part.text("call_id").is_none())
            })
        };
        let is_one_sum = reply.progress.usage.as_ref().is_some_and(|usage| usage.calls.len() == 1);
        if parts.iter().any(|part| part.is("type", "compaction")) {
            Count::Compacted
        } else if is_one_sum && parts.iter().any(is_hosted) {
            Count::Summed
        } else {
            Count::Prompt
        }
    }
}
