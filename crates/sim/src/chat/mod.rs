//! Chat Completions. The model's name decides which vendor's cache and usage fields apply.

mod reply;
mod validate;

use std::time::Duration;

pub(crate) use reply::reply;

use crate::fault::Fault;
use crate::json::Json;
use crate::messages::Claude;
use crate::plan::{self, Block};
use crate::prompt::{Api, Prompt};
use crate::seal::Seal;
use crate::stage::{Reading, Request};

const MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];
const AUTOMATIC_STEP: u64 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Vendor {
    OpenAi,
    /// Claude behind OpenRouter.
    Anthropic,
    /// DeepSeek, and every model that is not known.
    Automatic,
}

impl Vendor {
    fn of(model: &str) -> Self {
        if model.starts_with("anthropic/") {
            Self::Anthropic
        } else if ["openai/", "openai.", "gpt-", "o1", "o3", "o4"]
            .iter()
            .any(|prefix| model.starts_with(prefix))
        {
            Self::OpenAi
        } else {
            Self::Automatic
        }
    }
}

pub(crate) fn read(request: &Request) -> Result<Reading, Fault> {
    let body = request.body;
    validate::validate(body)?;
    let vendor = Vendor::of(request.model());
    let mut blocks = blocks(body, vendor);
    let scope = format!("{} chat", request.scope());
    let plan = match vendor {
        Vendor::OpenAi => {
            let scope = format!(
                "{scope} {} {} {}",
                body["reasoning_effort"], body["response_format"], body["verbosity"]
            );
            plan::openai(&scope, &blocks, body, request.options)?
        }
        Vendor::Anthropic => {
            let is_system =
                |block: &Block| matches!(block.salt.as_str(), "tools" | "system" | "developer" | "");
            if let Some(first) = blocks.iter_mut().find(|block| !is_system(block)) {
                let choice =
                    Some(&body["tool_choice"]).filter(|choice| choice.str() != "auto").unwrap_or(&Json::Null);
                first.salt += &format!("{choice} {} {}", body["reasoning"], body["reasoning_effort"]);
            }
            plan::anthropic(
                &scope,
                &blocks,
                &body["cache_control"],
                Claude::named(request.model()).minimum_prefix(),
            )?
        }
        Vendor::Automatic => {
            plan::intervals(&scope, &blocks, AUTOMATIC_STEP, AUTOMATIC_STEP, Duration::from_hours(1))
        }
    };
    Ok(Reading {
        prompt: prompt(body),
        plan,
        max_output: body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64()),
        seal: Seal::new(request.account, request.model()),
        transformations: Vec::new(),
    })
}

/// DeepSeek thinks unless it is told not to; other models think when asked.
fn thinks(body: &Json) -> bool {
    let off = body["thinking"].kind() == "disabled" || body["reasoning_effort"].str() == "none";
    let asked = ["thinking", "reasoning", "reasoning_effort"].iter().any(|name| body[name].is_set());
    !off && (asked || body["model"].str().starts_with("deepseek-"))
}

fn blocks(body: &Json, vendor: Vendor) -> Vec<Block> {
    let anthropic = vendor == Vendor::Anthropic;
    let marker = MARKERS[usize::from(!anthropic)];
    let block = |salt: String, source: &Json| Block {
        position: anthropic,
        ..Block::new(salt, &source.normalised(&MARKERS)).marked(source, marker)
    };
    let mut blocks: Vec<_> = body["tools"].items().iter().map(|tool| block("tools".into(), tool)).collect();
    let has_tools = !blocks.is_empty();
    let messages = body["messages"].items();
    let opening =
        messages.iter().take_while(|message| matches!(message.role(), "system" | "developer")).count();
    for (index, message) in messages.iter().enumerate() {
        let mut opener = format!("{}{}", message.role(), message["tool_call_id"].str());
        let mut parts = message["content"].parts();
        if has_tools && !message["reasoning_content"].str().is_empty() {
            parts.insert(0, message["reasoning_content"].clone());
        }
        let calls = message["tool_calls"].items();
        for (at, part) in parts.iter().chain(calls).enumerate() {
            let mut block = block(std::mem::take(&mut opener), part);
            // A run of calls is one position, at its end.
            block.position &= at < parts.len() || at + 1 == parts.len() + calls.len();
            blocks.push(block);
        }
        let is_result = message.role() == "tool";
        let run_goes_on = is_result && messages.get(index + 1).is_some_and(|next| next.role() == "tool");
        if let Some(last) = blocks.last_mut() {
            last.position =
                !run_goes_on && (anthropic || is_result || message.role() == "user" || index + 1 == opening);
        }
    }
    blocks
}

fn prompt(body: &Json) -> Prompt {
    let mut prompt = Prompt::new(Api::Chat, body["model"].str());
    prompt.thinking = thinks(body) && Vendor::of(&prompt.model) != Vendor::OpenAi;
    prompt.schema = match body["response_format"].kind() {
        "json_object" => Json::Object(Vec::new()),
        _ => body["response_format"]["json_schema"]["schema"].clone(),
    };
    body["tools"].items().iter().for_each(|tool| prompt.declare(tool));
    for message in body["messages"].items() {
        let text = message["content"].prose();
        prompt.see(message["reasoning_content"].str());
        match message.role() {
            "user" => prompt.user(text),
            "tool" => prompt.result(text),
            "assistant" => prompt.assistant(&text),
            _ => prompt.see(&text),
        }
        for call in message["tool_calls"].items() {
            prompt.see(call["function"]["arguments"].as_str().unwrap_or(call["custom"]["input"].str()));
        }
    }
    prompt
}
