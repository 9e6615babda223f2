//! The reasons for which Messages refuses a request, apart from markers and signatures.

use std::collections::HashSet;

use super::{Claude, Message, betas, is_thinking};
use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::options::Options;
use crate::stage::Request;

const FIELDS: &str = "cache_control container diagnostics fallbacks inference_geo max_tokens mcp_servers \
    messages metadata model output_config output_format safeguards service_tier speed stop_sequences \
    stream system temperature thinking tool_choice tools top_k top_p";

/// Adjacent messages of one role, which the API merges.
type Turn<'a> = &'a [&'a Message<'a>];

/// The rules that also apply to counting tokens.
pub(super) fn content(request: &Request, messages: &[Message]) -> Result<(), Fault> {
    fields(request, messages)?;
    refuse_if(messages.is_empty(), "messages: at least one message is required")?;
    refuse_if(messages.len() > 100_000, "messages: at most 100000 messages are allowed")?;
    for (index, block) in request.body["system"].items().iter().enumerate() {
        one_block(block, &format!("system.{index}"), request.options)?;
    }
    for message in messages {
        one_message(message, request)?;
    }
    let exempt = |message: &Message| request.options.exempt_effort_messages && message.is_effort_only();
    let placed: Vec<_> = messages.iter().filter(|message| !exempt(message)).collect();
    let turns: Vec<Turn> = placed.chunk_by(|a, b| a.role == b.role).collect();
    tool_pairs(&turns, request.options)?;
    system_placement(&turns)
}

fn fields(request: &Request, messages: &[Message]) -> Result<(), Fault> {
    let betas = betas(request);
    let has = |prefix: &str| betas.iter().any(|beta| beta.starts_with(prefix));
    let extra =
        |broken, path: &str| refuse_if(broken, format_args!("{path}: Extra inputs are not permitted"));
    for (name, _) in request.body.fields() {
        let known = match name.as_str() {
            "context_management" => has("context-management-") || has("compact-"),
            "compaction" => has("compact-"),
            "thread" => has("message-threads-"),
            name => FIELDS.split(' ').any(|field| field == name),
        };
        extra(!known, name)?;
    }
    let binding = request.body["thinking"]["block_binding"].is_set();
    extra(binding && !has("thinking-binding-controls-"), "thinking.block_binding")?;
    for message in messages {
        for (name, _) in message.source.fields() {
            let known = match name.as_str() {
                "role" | "content" => true,
                "output_config" => has("mid-conversation-output-config-") || has("per-turn-control-"),
                "clear_at" => message.role == "system",
                _ => false,
            };
            extra(!known, &format!("messages.{}.{name}", message.index))?;
        }
    }
    Ok(())
}

fn one_message(message: &Message, request: &Request) -> Result<(), Fault> {
    let Message { index, role, .. } = *message;
    let known = match role {
        "user" | "assistant" => true,
        "system" => Claude::named(request.model()).takes_system_messages(),
        _ => false,
    };
    refuse_if(!known, format_args!("messages.{index}: Unexpected role \"{role}\" for this model."))?;
    refuse_if(
        request.options.reject_empty_text
            && message.blocks.is_empty()
            && !message.source["output_config"].is_set(),
        format_args!("messages.{index}: all messages must have non-empty content"),
    )?;
    for (position, block) in message.blocks.iter().enumerate() {
        let path = format!("messages.{index}.content.{position}");
        let owner = match block.kind() {
            "tool_use" | "thinking" | "redacted_thinking" => "assistant",
            "tool_result" => "user",
            _ => role,
        };
        refuse_if(
            owner != role,
            format_args!("{path}: `{}` blocks can only be in `{owner}` messages", block.kind()),
        )?;
        one_block(block, &path, request.options)?;
    }
    Ok(())
}

fn one_block(block: &Json, path: &str, options: &Options) -> Result<(), Fault> {
    let empty = block.kind() == "text" && block["text"].str().is_empty();
    let marked = block["cache_control"].is_set();
    refuse_if(block.kind().is_empty(), format_args!("{path}.type: Field required"))?;
    refuse_if(empty && marked, format_args!("{path}: cache_control cannot be set for empty text blocks"))?;
    refuse_if(
        empty && options.reject_empty_text,
        format_args!("{path}: text content blocks must be non-empty"),
    )?;
    refuse_if(
        marked && is_thinking(block),
        format_args!("{path}.{}.cache_control: Extra inputs are not permitted", block.kind()),
    )?;
    refuse_if(
        block.kind() == "tool_use" && !matches!(block["input"], Json::Object(_)),
        format_args!("{path}.tool_use.input: Input should be a valid dictionary"),
    )
}

fn blocks<'a>(turn: Turn<'a>) -> impl Iterator<Item = &'a Json> {
    turn.iter().flat_map(|message| &message.blocks)
}

fn tool_pairs(turns: &[Turn], options: &Options) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    let mut open: Vec<&str> = Vec::new();
    let mut caller = 0;
    for turn in turns {
        let index = turn[0].index;
        let mut past_results = false;
        for block in blocks(turn) {
            if block.kind() != "tool_result" {
                past_results = true;
                continue;
            }
            let id = block["tool_use_id"].str();
            refuse_if(
                !open.contains(&id),
                format_args!("messages.{index}: unexpected tool_use_id found in tool_result blocks: {id}."),
            )?;
            if !(past_results && options.results_before_text) {
                open.retain(|call| *call != id);
            }
        }
        all_answered(caller, &open)?;
        caller = index;
        open.extend(blocks(turn).filter(|block| block.kind() == "tool_use").map(|block| block["id"].str()));
        refuse_if(
            options.unique_tool_ids && !open.iter().all(|id| seen.insert(*id)),
            format_args!("messages.{index}: `tool_use` ids must be unique"),
        )?;
    }
    all_answered(caller, &open)
}

fn all_answered(index: usize, open: &[&str]) -> Result<(), Fault> {
    refuse_if(
        !open.is_empty(),
        format_args!(
            "messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: {}.",
            open.join(", ")
        ),
    )
}

fn system_placement(turns: &[Turn]) -> Result<(), Fault> {
    for (at, turn) in turns.iter().enumerate().filter(|(_, turn)| turn[0].role == "system") {
        let index = turn[0].index;
        let ends_in_server_tool = |turn: Turn| {
            blocks(turn)
                .last()
                .is_some_and(|b| b.kind() == "server_tool_use" || b.kind().ends_with("_tool_result"))
        };
        let before = turns[..at].last();
        refuse_if(
            !before.is_some_and(|turn| turn[0].role == "user" || ends_in_server_tool(turn)),
            format_args!("messages.{index}: a system message must follow a user turn"),
        )?;
        refuse_if(
            turns.get(at + 1).is_some_and(|turn| turn[0].role != "assistant"),
            format_args!(
                "messages.{index}: a system message must be last or be followed by an assistant turn"
            ),
        )?;
    }
    Ok(())
}

/// The rules that apply only when a reply is to be generated.
pub(super) fn generation(request: &Request, messages: &[Message]) -> Result<(), Fault> {
    let body = request.body;
    let claude = Claude::named(request.model());
    let max_tokens =
        body["max_tokens"].as_u64().ok_or_else(|| Fault::invalid("max_tokens: Field required"))?;
    let forced = matches!(body["tool_choice"].kind(), "any" | "tool");
    let budget = body["thinking"].kind() == "enabled";
    refuse_if(
        max_tokens == 0
            && (body["stream"].is_true() || budget || forced || body["output_config"]["format"].is_set()),
        "max_tokens: 0 cannot be used with streaming, a thinking budget, an output format or a forced tool_choice",
    )?;
    refuse_if(
        forced && claude.refuses_forced_tools(),
        "tool_choice: this model does not support forced tool use",
    )?;
    let sampling = ["temperature", "top_p", "top_k"].iter().any(|name| body[name].is_set());
    refuse_if(
        request.options.reject_legacy_options && claude.since(4, 7) && (sampling || budget),
        "This model does not support sampling parameters or thinking budgets.",
    )?;
    let last = messages.iter().rfind(|message| !message.is_effort_only());
    refuse_if(
        claude.since(4, 6)
            && !body["compaction"].is_set()
            && last.is_some_and(|message| message.role == "assistant"),
        "This model does not support assistant message prefill. The conversation must end with a user message.",
    )
}
