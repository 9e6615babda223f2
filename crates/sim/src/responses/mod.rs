//! OpenAI Responses.

pub(crate) mod compaction;
mod render;
mod reply;
mod validate;

pub(crate) use reply::{failure, reply};
pub(crate) use validate::envelope;

use crate::fault::Fault;
use crate::json::Json;
use crate::stage::{Reading, Request};

/// The items of `input`, for which a string can stand.
pub(crate) fn items(body: &Json) -> Vec<Json> {
    let input = &body["input"];
    match input.as_str() {
        Some(_) => {
            vec![Json::Object(vec![("role".into(), Json::string("user")), ("content".into(), input.clone())])]
        }
        None => input.items().to_vec(),
    }
}

/// Reads a request that has been expanded, so that `input` is a list.
pub(crate) fn read(request: &Request) -> Result<Reading, Fault> {
    let items = request.body["input"].items();
    validate::validate(request, items)?;
    render::render(request, items)
}

/// What an item is to the rules. Items of unknown types are accepted as they are.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Developer,
    User,
    Assistant,
    Reasoning,
    Call,
    Output,
    Other,
}

fn kind(item: &Json) -> Kind {
    match (item.kind(), item.role()) {
        ("" | "message", "user") | ("agent_message", _) => Kind::User,
        ("" | "message", "assistant") => Kind::Assistant,
        ("" | "message", "developer" | "system") | ("additional_tools", _) => Kind::Developer,
        ("reasoning", _) => Kind::Reasoning,
        ("function_call" | "custom_tool_call", _) => Kind::Call,
        ("function_call_output" | "custom_tool_call_output", _) => Kind::Output,
        _ => Kind::Other,
    }
}
