//! The scripted agent's requests on each API: streamed, with a tool, and with cache markers where agents put them.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;

use super::target::Target;

const TOOL: &str = "read_note";
const ABOUT_TOOL: &str = "Reads the note. Call it only when the user asks for that.";

/// What follows the API's version in the path.
pub fn endpoint(api: Api, model: &str) -> String {
    let escaped = |name: &str| String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes()));
    match api {
        Api::Messages => "/messages".into(),
        Api::Responses => "/responses".into(),
        Api::Chat => "/chat/completions".into(),
        Api::Gemini => {
            format!("/models/{}:streamGenerateContent", escaped(model.trim_start_matches("models/")))
        }
        Api::Converse => format!("/model/{}/converse-stream", escaped(model)),
    }
}

pub fn user(api: Api, text: &str) -> Value {
    match api {
        Api::Messages | Api::Chat => json!({ "role": "user", "content": [{ "type": "text", "text": text }] }),
        Api::Responses => {
            json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": text }] })
        }
        Api::Gemini => json!({ "role": "user", "parts": [{ "text": text }] }),
        Api::Converse => json!({ "role": "user", "content": [{ "text": text }] }),
    }
}

pub fn assistant(api: Api, text: &str) -> Value {
    match api {
        Api::Messages | Api::Chat => json!({ "role": "assistant", "content": text }),
        Api::Responses => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Api::Gemini => json!({ "role": "model", "parts": [{ "text": text }] }),
        Api::Converse => json!({ "role": "assistant", "content": [{ "text": text }] }),
    }
}

/// A call to the tool and its result, on the two APIs that compact.
pub fn note_read(api: Api, note: &str) -> [Value; 2] {
    match api {
        Api::Messages => [
            json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": "toolu_1", "name": TOOL, "input": {} }] }),
            json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "toolu_1", "content": note }] }),
        ],
        _ => [
            json!({ "type": "function_call", "call_id": "call_1", "name": TOOL, "arguments": "{}" }),
            json!({ "type": "function_call_output", "call_id": "call_1", "output": note }),
        ],
    }
}

/// `history` ends in a message of the user's.
pub fn turn(target: &Target, session: &str, system: &str, mut history: Vec<Value>, limit: u64) -> Value {
    let (model, expectation) = (&target.model, target.expectation());
    let schema = json!({ "type": "object", "properties": { "page": { "type": "integer" } } });
    let function = json!({ "name": TOOL, "description": ABOUT_TOOL, "parameters": schema });
    let (marker, point) = (json!({ "type": "ephemeral" }), json!({ "cachePoint": { "type": "default" } }));
    let marked = json!([{ "type": "text", "text": system, "cache_control": marker }]);
    let last = history.len() - 1;
    match target.api {
        Api::Messages => {
            history[last]["content"][0]["cache_control"] = marker;
            json!({
                "model": model, "stream": true, "max_tokens": limit, "system": marked, "messages": history,
                "tools": [{ "name": TOOL, "description": ABOUT_TOOL, "input_schema": schema }],
            })
        }
        Api::Responses => json!({
            "model": model, "stream": true, "store": false, "max_output_tokens": limit,
            "prompt_cache_key": session,
            "input": ([vec![json!({ "role": "system", "content": system })], history].concat()),
            "tools": [{ "type": "function", "name": TOOL, "description": ABOUT_TOOL, "parameters": schema }],
        }),
        Api::Chat => {
            let mut opening = json!({ "role": "system", "content": system });
            if expectation.needs_markers {
                (opening["content"], history[last]["content"][0]["cache_control"]) = (marked, marker);
            }
            let mut body = json!({
                "model": model, "stream": true, "stream_options": { "include_usage": true },
                "messages": ([vec![opening], history].concat()),
                "tools": [{ "type": "function", "function": function }],
            });
            // Other hosts refuse the fields that they do not know.
            let is_at = |name| target.provider.is_some_and(|provider| provider.name == name);
            if is_at("openai") || is_at("mistral") {
                body["prompt_cache_key"] = session.into();
            }
            if is_at("openai") {
                body["store"] = false.into();
            }
            let has_new_limit = is_at("openai") || expectation.refuses_old_limit;
            body[if has_new_limit { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
            body
        }
        Api::Gemini => json!({
            "systemInstruction": { "parts": [{ "text": system }] }, "contents": history,
            "tools": [{ "functionDeclarations": [function] }], "generationConfig": { "maxOutputTokens": limit },
        }),
        Api::Converse => {
            let mut system = vec![json!({ "text": system })];
            if expectation.needs_markers {
                system.push(point.clone());
                history[last]["content"] = json!([history[last]["content"][0], point]);
            }
            let tool = json!({ "name": TOOL, "description": ABOUT_TOOL, "inputSchema": { "json": schema } });
            json!({
                "system": system, "messages": history, "inferenceConfig": { "maxTokens": limit },
                "toolConfig": { "tools": [{ "toolSpec": tool }] },
            })
        }
    }
}
