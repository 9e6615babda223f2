//! What a model's turn means, whoever serialised it. It shares nothing with the code under test.

use serde_json::{Value, json};

pub fn history(request: &Value) -> &[Value] {
    ["messages", "input", "contents"]
        .iter()
        .find_map(|key| request[key].as_array())
        .map_or(&[], Vec::as_slice)
}

/// The meaning of the last run of model-made entries.
pub fn last_turn(entries: &[Value]) -> Vec<Value> {
    let by_model = |entry: &Value| {
        let kind = entry["type"].as_str().unwrap_or_default();
        entry["role"] == "assistant"
            || entry["role"] == "model"
            || matches!(kind, "reasoning" | "compaction")
            || kind.ends_with("_call")
    };
    let run = entries.split(|entry| !by_model(entry)).rfind(|run| !run.is_empty());
    run.unwrap_or_default().iter().flat_map(entry).collect()
}

fn entry(entry: &Value) -> Vec<Value> {
    if let Some(parts) = entry["parts"].as_array() {
        return parts.iter().map(gemini_part).collect();
    }
    if entry["role"] != "assistant" {
        return vec![part(entry)];
    }
    let mut parts = Vec::new();
    for key in ["phase", "reasoning_content"] {
        parts.extend(entry[key].as_str().filter(|text| !text.is_empty()).map(|text| json!([key, text])));
    }
    parts.extend(entry["content"].as_str().map(|text| json!(["text", text])));
    let lists = ["content", "tool_calls"].into_iter().filter_map(|key| entry[key].as_array());
    parts.extend(lists.flatten().map(part));
    parts
}

fn part(part: &Value) -> Value {
    let parsed = |text: &Value| serde_json::from_str::<Value>(text.as_str().unwrap()).unwrap();
    match part["type"].as_str().unwrap_or_default() {
        "text" | "output_text" => json!(["text", part["text"]]),
        "thinking" => json!(["thinking", part["thinking"], part["signature"]]),
        "reasoning" | "compaction" => json!([part["type"], part["encrypted_content"]]),
        "tool_use" => json!(["call", part["id"], part["name"], part["input"]]),
        "function" => {
            json!(["call", part["id"], part["function"]["name"], parsed(&part["function"]["arguments"])])
        }
        "function_call" => json!(["call", part["call_id"], part["name"], parsed(&part["arguments"])]),
        "custom_tool_call" => json!(["call", part["call_id"], part["name"], part["input"]]),
        "web_search_call" => json!(["search", part["id"], part["action"]["query"]]),
        _ => part.clone(),
    }
}

/// Clients make up ids, and write a signature in either alphabet of base64.
fn gemini_part(part: &Value) -> Value {
    let (call, signature) = (&part["functionCall"], part["thoughtSignature"].as_str());
    json!([
        part["text"],
        call["name"],
        call["args"],
        signature.map(|it| it.replace('-', "+").replace('_', "/"))
    ])
}
