//! The conventions that OpenAI's two APIs share.

use super::caching::Field;
use super::common::declared::Tool;
use super::common::hosted::{CHOICE, SERVERS};
use super::common::usage;
use super::edits::Cache;
use super::failure::Wordings;
use super::request::Request;
use crate::endpoint;
use crate::usage::{Tokens, Usage};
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
};

pub fn error_body(status: u16, code: &str, message: &str) -> Json {
    let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
    let error = Object::typed(kind).with("message", message).with("param", Json::NULL);
    Object::default().with("error", error.with("code", code)).into()
}

/// What one of OpenAI's APIs calls the parts of its usage.
pub struct UsageFields {
    pub prompt: &'static str,
    pub prompt_details: &'static str,
    pub output: &'static str,
    pub output_details: &'static str,
}

/// Reads the `usage` of `reply`. At OpenAI the prompt's count includes the cache's, and the output's the reasoning.
/// Other hosts leave either out, which shows in the total or in a part that exceeds its whole.
pub fn usage(names: &UsageFields, usage: &Object, reply: &Object) -> Option<Usage> {
    let (prompt, output) = (usage.count(names.prompt)?, usage.count(names.output).unwrap_or(0));
    let [details, output_details] = [names.prompt_details, names.output_details].map(|key| usage.object(key));
    let counts = |own: &'static str, others: &'static [&'static str]| {
        let others = others.iter().filter_map(|path| usage::number(usage, reply, path));
        details.count(own).into_iter().chain(others).max()
    };
    let read = counts("cached_tokens", &endpoint::CACHE_READS);
    let (cache_read, cache_write) =
        (read.unwrap_or(0), counts("cache_write_tokens", &endpoint::CACHE_WRITES).unwrap_or(0));
    let reasoning = output_details.count("reasoning_tokens").or(usage.count("reasoning_tokens")).unwrap_or(0);
    let [audio, spoken] = [&details, &output_details].map(|part| part.count("audio_tokens").unwrap_or(0));

    let cached = cache_read.saturating_add(cache_write);
    let surplus = usage.count("total_tokens").unwrap_or(0).saturating_sub(prompt).saturating_sub(output);
    let is_cache_apart = cached > prompt || (surplus == cached && surplus != reasoning);
    let (input, surplus) = match is_cache_apart {
        true => (prompt, surplus.checked_sub(cached).unwrap_or(surplus)),
        false => (prompt - cached, surplus),
    };
    let audio_apart = if surplus == reasoning { 0 } else { surplus.min(audio) };
    let reasoning_apart = (surplus - audio_apart).max(if reasoning > output { reasoning } else { 0 });
    let long = details.object("cache_write_tokens_details").count("ttl_12h_tokens");
    let long =
        long.or_else(|| endpoint::LONG_WRITES.iter().find_map(|path| usage::number(usage, reply, path)));
    let tokens = Tokens {
        input: input.saturating_add(audio_apart),
        cache_read,
        cache_write,
        cache_write_long: long.unwrap_or(0).min(cache_write),
        output: output.saturating_add(reasoning_apart),
    };
    Some(Usage {
        counts_cache: read.is_some(),
        lacks_output: usage.count(names.output).is_none() && tokens.output == 0,
        splits_writes: long.is_some(),
        service_tier: reply.string("service_tier"),
        has_audio: audio > 0 || spoken > 0,
        reported_cost: usage::stated_cost(usage, reply),
        ..Usage::of(tokens)
    })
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
