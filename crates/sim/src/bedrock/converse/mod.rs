//! Converse, translated to Messages and back. So every model has Claude's cache and signatures.

mod reply;
mod validate;

pub(crate) use reply::reply;

use super::model_name;
use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::options::Options;

/// Converse needs no limit, and Messages does.
const MAX_TOKENS: u64 = 64_000;

pub(crate) fn request(body: &Json, model: &str, streams: bool, options: &Options) -> Result<Json, Fault> {
    validate::validate(body, options)?;
    let (inference, config) = (&body["inferenceConfig"], &body["toolConfig"]);
    let message = |message: &Json| {
        Ok(Json::object([("role", &message["role"]), ("content", &marked(&message["content"], block)?)]))
    };
    let messages = body["messages"].items().iter().map(message).collect::<Result<_, Fault>>()?;
    let request = Json::object([
        ("model", &Json::string(model_name(model))),
        ("stream", &Json::Scalar(streams.into())),
        ("max_tokens", &Json::Scalar(inference["maxTokens"].as_u64().unwrap_or(MAX_TOKENS).into())),
        ("temperature", &inference["temperature"]),
        ("top_p", &inference["topP"]),
        ("tools", &marked(&config["tools"], tool)?),
        ("tool_choice", &tool_choice(&config["toolChoice"])),
        ("system", &marked(&body["system"], block)?),
        ("messages", &Json::Array(messages)),
    ]);
    let additional = body["additionalModelRequestFields"].fields().iter();
    Ok(additional.fold(request, |request, (name, value)| request.with(name, value.clone())))
}

/// The one member of a union that is set.
fn member(union: &Json) -> (&str, &Json) {
    let set = union.fields().iter().find(|(_, value)| value.is_set());
    set.map_or(("", &Json::Null), |(name, value)| (name, value))
}

fn typed<const N: usize>(kind: &str, fields: [(&str, &Json); N]) -> Json {
    Json::object(fields).with("type", Json::string(kind))
}

/// Translates a list, in which a `cachePoint` becomes the marker of what precedes it.
fn marked(list: &Json, translate: fn(&Json) -> Json) -> Result<Json, Fault> {
    let mut items: Vec<Json> = Vec::new();
    for item in list.items() {
        let point = &item["cachePoint"];
        if !point.is_set() {
            items.push(translate(item));
            continue;
        }
        refuse_if(
            point.kind() != "default",
            "cachePoint.type: Member must satisfy enum value set: [default]",
        )?;
        let last = items.pop().filter(|last| !last["cache_control"].is_set()).ok_or_else(|| {
            Fault::invalid("There is nothing available to cache. Please remove the invalid cache point.")
        })?;
        items.push(last.with("cache_control", typed("ephemeral", [("ttl", &point["ttl"])])));
    }
    Ok(Json::Array(items))
}

fn block(source: &Json) -> Json {
    match member(source) {
        ("text", text) => typed("text", [("text", text)]),
        ("json", value) => typed("text", [("text", &Json::string(&value.to_string()))]),
        ("toolUse", call) => typed(
            "tool_use",
            [("id", &call["toolUseId"]), ("name", &call["name"]), ("input", &call["input"])],
        ),
        ("toolResult", result) => {
            let content = Json::Array(result["content"].items().iter().map(block).collect());
            let failed = Json::Scalar((result["status"].str() == "error").into());
            typed(
                "tool_result",
                [("tool_use_id", &result["toolUseId"]), ("content", &content), ("is_error", &failed)],
            )
        }
        ("reasoningContent", reasoning) => match member(reasoning) {
            ("redactedContent", data) => typed("redacted_thinking", [("data", data)]),
            (_, text) => typed("thinking", [("thinking", &text["text"]), ("signature", &text["signature"])]),
        },
        (kind, value) => typed(kind, [("source", value)]),
    }
}

fn tool(source: &Json) -> Json {
    let (_, spec) = member(source);
    let schema = &spec["inputSchema"]["json"];
    Json::object([("name", &spec["name"]), ("description", &spec["description"]), ("input_schema", schema)])
}

fn tool_choice(choice: &Json) -> Json {
    match member(choice) {
        ("", _) => Json::Null,
        (kind, value) => typed(kind, [("name", &value["name"])]),
    }
}
