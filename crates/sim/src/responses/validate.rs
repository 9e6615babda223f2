//! The reasons for which Responses refuses a request, apart from encrypted content.

use std::collections::HashSet;

use super::{Kind, kind};
use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::stage::Request;

fn bad_input(message: String) -> Result<(), Fault> {
    Err(Fault::invalid(message).param("input"))
}

/// A message on a socket names its type. Over HTTP, the fields of such a message are unknown.
pub(crate) fn envelope(body: &Json, on_socket: bool) -> Result<(), Fault> {
    if on_socket {
        return refuse_if(body.kind() != "response.create", "Expected a message of type 'response.create'.");
    }
    match ["type", "generate", "stream_id"].into_iter().find(|name| body[name].is_set()) {
        Some(name) => {
            Err(Fault::invalid(format!("Unknown parameter: '{name}'.")).code("unknown_parameter").param(name))
        }
        None => Ok(()),
    }
}

pub(super) fn validate(request: &Request, items: &[Json]) -> Result<(), Fault> {
    let body = request.body;
    if body["max_output_tokens"].as_u64().is_some_and(|limit| limit < 16) {
        let fault = Fault::invalid(
            "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.",
        );
        return Err(fault.code("integer_below_min_value").param("max_output_tokens"));
    }
    if items.is_empty() && !body["generate"].is_false() {
        return bad_input("Missing required parameter: 'input'.".to_owned());
    }
    let mut seen = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        // Copilot gives reasoning ids of its own.
        if !(request.options.copilot && kind(item) == Kind::Reasoning) {
            id(index, item)?;
        }
        if let Some(id) = item["id"].as_str().filter(|id| !seen.insert(*id)) {
            return bad_input(format!("Duplicate item found with id {id}. Remove it from your input."));
        }
        parts(index, item)?;
        if kind(item) == Kind::Reasoning {
            reasoning(item, items.get(index + 1))?;
        }
    }
    pairs(items, request.options.reject_unanswered_calls)
}

fn id(index: usize, item: &Json) -> Result<(), Fault> {
    let Some(id) = item["id"].as_str() else { return Ok(()) };
    let prefix = match item.kind() {
        "reasoning" => "rs_",
        "message" => "msg_",
        "function_call" => "fc_",
        "custom_tool_call" => "ctc_",
        _ => "",
    };
    if id.chars().count() > 64 {
        bad_input(format!(
            "Invalid 'input[{index}].id': string too long. Expected a string with maximum length 64."
        ))
    } else if !id.starts_with(prefix) {
        bad_input(format!("Invalid 'input[{index}].id': '{id}'. Expected an ID that begins with '{prefix}'."))
    } else {
        Ok(())
    }
}

fn parts(index: usize, item: &Json) -> Result<(), Fault> {
    let foreign = match kind(item) {
        Kind::Assistant => "input_text",
        Kind::User | Kind::Developer => "output_text",
        Kind::Other if item.kind().is_empty() => {
            return bad_input(format!("Invalid 'input[{index}]': an item needs a type or a known role."));
        }
        _ => return Ok(()),
    };
    match item["content"].items().iter().map(Json::kind).find(|part| [foreign, "text", ""].contains(part)) {
        Some(part) => bad_input(format!("Invalid value: '{part}' in 'input[{index}].content'.")),
        None => Ok(()),
    }
}

fn reasoning(item: &Json, next: Option<&Json>) -> Result<(), Fault> {
    let Some(id) = item["id"].as_str() else { return Ok(()) };
    if !item["encrypted_content"].is_set() {
        return bad_input(format!(
            "Item with id '{id}' not found. Items are not persisted when `store` is set to false."
        ));
    }
    let followed = next.is_some_and(|next| {
        matches!(kind(next), Kind::Assistant | Kind::Reasoning) || next.kind().ends_with("_call")
    });
    if !followed {
        return bad_input(format!(
            "Item '{id}' of type 'reasoning' was provided without its required following item."
        ));
    }
    Ok(())
}

fn pairs(items: &[Json], reject_unanswered: bool) -> Result<(), Fault> {
    let mut calls: Vec<(&Json, bool)> = Vec::new();
    for item in items {
        let id = item["call_id"].str();
        let answered = item.kind().strip_suffix("_output");
        match kind(item) {
            Kind::Call => calls.push((item, false)),
            Kind::Output => {
                let call = calls
                    .iter_mut()
                    .rfind(|(call, _)| call["call_id"].str() == id && Some(call.kind()) == answered);
                let Some((_, done)) = call else {
                    return bad_input(format!("No tool call found for {} with call_id {id}.", spoken(item)));
                };
                *done = true;
            }
            _ => {}
        }
    }
    match calls.iter().find(|(_, done)| !done && reject_unanswered) {
        Some((call, _)) => {
            bad_input(format!("No tool output found for {} {}.", spoken(call), call["call_id"].str()))
        }
        None => Ok(()),
    }
}

fn spoken(item: &Json) -> String {
    item.kind().replace('_', " ")
}
