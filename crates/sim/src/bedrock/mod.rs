//! Amazon Bedrock's own APIs, and its errors.

pub(crate) mod converse;
pub(crate) mod invoke;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::fault::Fault;
use crate::json::Json;
use crate::options::Options;
use crate::stage::Event;

const LATENCY_MS: u64 = 100;

/// Anthropic's name for `us.anthropic.claude-…-v1:0`, or for the ARN of such a profile. Any other id stays.
fn model_name(id: &str) -> &str {
    let Some((_, name)) = id.split_once("anthropic.") else { return id };
    name.rsplit_once("-v").map_or(name, |(name, _)| name)
}

/// The request whose tokens are to be counted.
pub(crate) fn counted(body: &Json, model: &str, options: &Options) -> Result<Json, Fault> {
    let input = &body["input"];
    if input["converse"].is_set() {
        return converse::request(&input["converse"], model, false, options);
    }
    let bytes = BASE64_STANDARD.decode(input["invokeModel"]["body"].str()).unwrap_or_default();
    let inner = serde_json::from_slice(&bytes).map_err(|_| Fault::invalid("Malformed input request."))?;
    invoke::request(inner, model, false)
}

/// A scripted code is used if it names an exception.
fn exception_name(fault: &Fault) -> &str {
    let by_status = match fault.status {
        401 | 403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        408 => "ModelTimeoutException",
        429 => "ThrottlingException",
        503 | 529 => "ServiceUnavailableException",
        500.. => "InternalServerException",
        _ => "ValidationException",
    };
    fault.code.as_deref().filter(|_| fault.is_aws()).unwrap_or(by_status)
}

pub(crate) fn refusal(fault: &Fault, headers: &mut Vec<(String, String)>) -> Value {
    let kind = format!("{}:http://internal.amazon.com/coral/com.amazon.bedrock/", exception_name(fault));
    headers.push(("x-amzn-errortype".into(), kind));
    json!({"message": fault.message})
}

/// In a stream the name starts in lower case.
pub(crate) fn exception(fault: &Fault) -> Event {
    let mut name = exception_name(fault).to_owned();
    name[..1].make_ascii_lowercase();
    Event::named(&name, &json!({"message": fault.message}))
}

/// Every payload is padded, by a length that varies.
fn event(name: &str, mut payload: Value, is_text: bool) -> Event {
    const PADDING: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    payload["p"] = PADDING[..=payload.to_string().len() % PADDING.len()].into();
    Event { is_text, ..Event::named(name, &payload) }
}
