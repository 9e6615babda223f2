//! Reading items.

use super::{CALL, Gemini, RESULT, SIGNATURE, inside, is_spelling, is_thought, member, parts, turn};
use crate::dialect::common::{canonical, declared};
use crate::dialect::content::Content;
use crate::dialect::reply::ToolCall;
use crate::dialect::request::{Item, Request};
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object};

/// A part without what agents add to their copy, or take from it: ids, signatures and empty members.
fn bare(part: &Object) -> Object {
    let mut bare = Object::default();
    for (key, value) in part.members().filter(|(_, value)| **value != Json::NULL) {
        match [CALL, RESULT].into_iter().find(|name| is_spelling(key, name)) {
            Some(name) => bare.set(name, value.object().without(&["id"])),
            None if key.is("thought") || is_spelling(key, SIGNATURE) || value.is("") => {}
            None => bare.push(key.clone(), value.clone()),
        }
    }
    bare
}

/// A turn as every copy of it has it. A model's text is streamed in parts, which some agents join.
fn plain(entry: &Object) -> Json {
    let is_models = entry.is("role", "model");
    let parts = entry.elements("parts");
    let parts = parts.iter().map(Json::object).filter(|part| !is_thought(part)).map(|part| bare(&part));
    let parts = Vec::from_iter(parts.filter(|part| part.members().count() > 0));
    let runs = parts.chunk_by(|a, b| is_models && a.get("text").and(b.get("text")).is_some());
    let joined = runs.map(|run| match run {
        [part] => part.clone(),
        _ => {
            let pieces = Vec::from_iter(run.iter().filter_map(|part| part.get("text")?.escaped()));
            Object::default().with("text", Json::from_escaped(&pieces.concat()))
        }
    });
    turn(if is_models { "model" } else { "user" }, joined)
}

impl Content for Gemini {
    fn system_block(&self, json: Json) -> Json {
        if json.is_string() { Object::default().with("text", json).into() } else { json }
    }

    fn digest(&self, item: &Json) -> Digest {
        let entry = item.object();
        canonical::digest(&if entry.get("parts").is_some() { plain(&entry) } else { item.clone() })
    }

    fn texts(&self, message: &Json) -> Vec<String> {
        parts(message)
            .iter()
            .filter(|part| !is_thought(part))
            .filter_map(|part| part.string("text"))
            .collect()
    }

    /// A call need have no id, and an agent may make one up, so its name stands for it.
    fn call_ids(&self, entry: &Json) -> Vec<Json> {
        let name = |part: &Object| member(part, CALL).or(member(part, RESULT))?.object().get("name").cloned();
        parts(entry).iter().filter_map(name).collect()
    }

    fn has_image(&self, item: &Item) -> bool {
        item.mentions(r#""image/"#)
    }

    fn has_reasoning(&self, item: &Item) -> bool {
        parts(&item.json).iter().any(|part| is_thought(part) || member(part, SIGNATURE).is_some())
    }

    /// A hosted tool is named by its kind.
    fn tool_name(&self, tool: &Json) -> Option<String> {
        let tool = tool.object();
        tool.string("name").or_else(|| tool.members().next()?.0.text().map(Into::into))
    }

    fn declared_call(&self, request: &Request, call: &ToolCall) -> Option<ToolCall> {
        let mut tools = request.tools.iter().map(|tool| tool.json.object());
        let tool = tools.rfind(|tool| tool.is("name", &call.name))?;
        let schema =
            member(&tool, "parametersJsonSchema").unwrap_or_else(|| inside(&tool, "parameters").into());
        Some(declared::within(Some(&schema), call))
    }
}
