//! The conventions that OpenAI's two APIs share.

use super::caching::Field;
use super::common::declared::Tool;
use super::common::hosted::{CHOICE, SERVERS};
use super::edits::Cache;
use super::failure::Wordings;
use super::request::Request;
use crate::usage::Tokens;
use crate::wire::json::{Json, Object};

pub const TOOLS: &str = "tools";

pub const KEYED_OPTIONS: [Field; 11] = [
    ("reasoning.effort", ""),
    ("reasoning.context", ""),
    ("reasoning_effort", ""),
    ("thinking.type", ""),
    ("text.format", r#"{"type":"text"}"#),
    ("text.verbosity", r#""medium""#),
    ("verbosity", r#""medium""#),
    ("response_format", r#"{"type":"text"}"#),
    ("parallel_tool_calls", "true"),
    ("service_tier", r#""auto""#),
    ("prompt_cache_options.mode", r#""implicit""#),
];

pub const WORDINGS: Wordings = Wordings {
    transient: &["rate_limit_exceeded", "server_error", "server_is_overloaded", "slow_down"],
    exhausted: &["usage_limit_reached", "usage_not_included", "insufficient_quota"],
    overflow: &["context_length_exceeded", "context window", "context length"],
    billing: &["quota", "usage_"],
    checkpoint: &["encrypted_content", "encrypted content", "compact"],
};

pub fn error_body(status: u16, code: &str, message: &str) -> Json {
    let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
    let error = Object::typed(kind).with("message", message).with("param", Json::NULL);
    Object::default().with("error", error.with("code", code)).into()
}

/// Splits a prompt count that includes what was read and written, as both OpenAI APIs report it.
pub fn inclusive_tokens(prompt: u64, read: Option<u64>, details: &Object, output: Option<u64>) -> Tokens {
    let cache_read = read.unwrap_or(0);
    let cache_write = details.count("cache_write_tokens").unwrap_or(0);
    let long = details.object("cache_write_tokens_details").count("ttl_12h_tokens").unwrap_or(0);
    Tokens {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        cache_write_long: long.min(cache_write),
        output: output.unwrap_or(0),
    }
}

/// Some hosts ignore the choice of tools, so forbidding them is only the last resort.
pub fn remove_acting_tools(request: &mut Request) -> Cache {
    request.tools.retain(|tool| !Tool::new(&tool.json).can_act());
    request.fields.set(TOOLS, Json::array(request.tools.iter().map(|tool| &tool.json)));
    [CHOICE, SERVERS].iter().for_each(|key| request.fields.remove(key));
    if request.tools.is_empty() {
        [TOOLS, "parallel_tool_calls"].iter().for_each(|key| request.fields.remove(key));
    }
    if !request.acting_tools().is_empty() {
        request.fields.set(CHOICE, "none");
    }
    Cache::Lost
}
