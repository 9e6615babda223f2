//! The reasons for which Chat Completions refuses a request.

use super::thinks;
use crate::fault::{Fault, refuse_if};
use crate::json::Json;

pub(super) fn validate(body: &Json) -> Result<(), Fault> {
    let messages = body["messages"].items();
    refuse_if(messages.is_empty(), "Invalid 'messages': expected a non-empty array.")?;
    refuse_if(
        body["stream_options"].is_set() && !body["stream"].is_true(),
        "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
    )?;
    let needs_reasoning =
        body["model"].str().starts_with("deepseek-") && thinks(body) && !body["tools"].items().is_empty();
    let mut open: Vec<&str> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let role = message.role();
        refuse_if(
            !matches!(role, "system" | "developer" | "user" | "assistant" | "tool"),
            format_args!("Invalid value for 'messages[{index}].role': '{role}'."),
        )?;
        if role == "tool" {
            let id = message["tool_call_id"].str();
            refuse_if(
                !open.contains(&id),
                format_args!(
                    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls': {id}"
                ),
            )?;
            open.retain(|call| *call != id);
            continue;
        }
        all_answered(&open)?;
        open.extend(message["tool_calls"].items().iter().map(|call| call["id"].str()));
        refuse_if(
            !message["content"].is_set() && open.is_empty(),
            format_args!("Invalid value for 'messages[{index}].content': expected a string, got null."),
        )?;
        refuse_if(
            needs_reasoning && role == "assistant" && !message["reasoning_content"].is_set(),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )?;
    }
    all_answered(&open)
}

fn all_answered(open: &[&str]) -> Result<(), Fault> {
    refuse_if(
        !open.is_empty(),
        format_args!(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id': {}",
            open.join(", ")
        ),
    )
}
