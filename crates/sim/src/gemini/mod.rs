//! Gemini's own API, as the Gemini API, Vertex and Code Assist serve it.

mod code_assist;
mod render;
mod reply;
mod signature;
mod validate;

pub(crate) use code_assist::account;
pub(crate) use reply::reply;
use serde_json::{Value, json};

use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::stage::{Reading, Request};

/// Fields that hold the client's own keys.
const VERBATIM: [&str; 7] = [
    "args",
    "response",
    "parameters",
    "parametersJsonSchema",
    "responseSchema",
    "responseJsonSchema",
    "labels",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Site {
    Api,
    Vertex,
    CodeAssist,
}

impl Site {
    /// `resource` is a path up to the colon before its verb.
    pub fn of(resource: &str) -> Option<Self> {
        if resource.ends_with("/v1internal") {
            Some(Self::CodeAssist)
        } else if resource.contains("/publishers/") {
            Some(Self::Vertex)
        } else {
            resource.contains("/models/").then_some(Self::Api)
        }
    }
}

pub(crate) fn unwrap(site: Site, body: &Json, model: &str, streams: bool) -> Result<Json, Fault> {
    let body = parsed(body);
    let inner = if site == Site::CodeAssist { "request" } else { "generateContentRequest" };
    refuse_if(site == Site::CodeAssist && !body[inner].is_set(), "Request contains an invalid argument.")?;
    let request = if body[inner].is_set() { &body[inner] } else { &body };
    validate::fields(request, site)?;
    let model = if model.is_empty() { request["model"].str() } else { model };
    let model = Json::string(model.trim_start_matches("models/"));
    Ok(request.clone().with("model", model).with("stream", Json::Scalar(streams.into())))
}

pub(crate) fn read(request: &Request) -> Result<Reading, Fault> {
    validate::contents(request)?;
    Ok(render::render(request))
}

pub(crate) fn count(request: &Request) -> u64 {
    render::render(request).plan.tokens
}

/// What a Protocol Buffers parser keeps: either spelling of a name, and no nulls or `false`.
fn parsed(value: &Json) -> Json {
    let field = |(name, value): &(String, Json)| {
        let mut words = name.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        let name = words.fold(first, |name, word| {
            let (initial, rest) = word.split_at_checked(1).unwrap_or(("", word));
            name + &initial.to_ascii_uppercase() + rest
        });
        let value = if VERBATIM.contains(&name.as_str()) { value.clone() } else { parsed(value) };
        (value.is_set() && !value.is_false()).then_some((name, value))
    };
    match value {
        Json::Array(items) => Json::Array(items.iter().map(parsed).collect()),
        Json::Object(fields) => Json::Object(fields.iter().filter_map(field).collect()),
        other => other.clone(),
    }
}

/// An alias such as `gemini-flash-latest` is taken for the newest generation.
fn is_gemini_3(model: &str) -> bool {
    !["gemini-1", "gemini-2", "gemma"].iter().any(|older| model.starts_with(older))
}

/// A scripted code is used if it is in capitals, as Google's are.
pub(crate) fn refusal(fault: &Fault) -> Value {
    let by_status = match fault.status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        503 => "UNAVAILABLE",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    let status = fault.code.as_deref().filter(|code| !code.contains(char::is_lowercase)).unwrap_or(by_status);
    let mut error = json!({"code": fault.status, "message": fault.message, "status": status});
    if let Some(reason) = fault.reason {
        let kind = "type.googleapis.com/google.rpc.ErrorInfo";
        error["details"] = json!([{"@type": kind, "reason": reason, "domain": "googleapis.com"}]);
    }
    json!({"error": error})
}
