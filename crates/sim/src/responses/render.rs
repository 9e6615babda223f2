//! Renders a request as tools, instructions and items. Ids and other bookkeeping are not rendered.

use serde_json::{Value, json};

use super::{Kind, compaction, kind};
use crate::fault::Fault;
use crate::json::Json;
use crate::plan::{self, Block};
use crate::prompt::{Api, Prompt};
use crate::seal::{Seal, digest};
use crate::stage::{Reading, Request};

const MARKER: &str = "prompt_cache_breakpoint";
const IGNORED: [&str; 6] =
    [MARKER, "id", "status", "annotations", "logprobs", "internal_chat_message_metadata_passthrough"];

pub(super) fn render(request: &Request, items: &[Json]) -> Result<Reading, Fault> {
    let body = request.body;
    let mut blocks: Vec<_> =
        body["tools"].items().iter().map(|tool| Block::new("tool", &tool.normalised(&[]))).collect();
    if body["instructions"].is_set() {
        blocks.push(Block::new("instructions", &body["instructions"]));
    }
    let opening = items.iter().take_while(|item| kind(item) == Kind::Developer).count();
    let reasoning_from = reasoning_from(request, items);
    let mut transformations = Vec::new();
    for (index, item) in items.iter().enumerate() {
        if kind(item) == Kind::Reasoning {
            let withheld = verify(request, item)?;
            if withheld.is_some() || index < reasoning_from {
                transformations.extend(withheld);
                continue;
            }
        }
        blocks.extend(item_blocks(item));
        let ends_outputs = kind(item) == Kind::Output && items.get(index + 1).map(kind) != Some(Kind::Output);
        if let Some(last) = blocks.last_mut() {
            last.position |= kind(item) == Kind::User || ends_outputs || index + 1 == opening;
        }
    }

    let scope = format!(
        "{} responses {} {}",
        request.scope(),
        body["text"].normalised(&[]),
        body["reasoning"]["effort"]
    );
    let prewarm = body["prompt_cache_options"]["prewarm"].is_true();
    Ok(Reading {
        prompt: prompt(request, items)?,
        plan: plan::openai(&scope, &blocks, body, request.options)?,
        max_output: if prewarm { Some(0) } else { body["max_output_tokens"].as_u64() },
        seal: Seal::new(request.account, request.model()),
        transformations,
    })
}

/// The index of the first item whose reasoning the model still sees.
fn reasoning_from(request: &Request, items: &[Json]) -> usize {
    let all_turns = match request.body["reasoning"]["context"].as_str() {
        Some(context) => context == "all_turns",
        None => plan::has_breakpoints(request.model()),
    };
    let last_user = items.iter().rposition(|item| kind(item) == Kind::User);
    last_user.filter(|_| request.options.drop_earlier_reasoning && !all_turns).unwrap_or(0)
}

/// Gives the report for reasoning that is withheld from the model.
fn verify(request: &Request, item: &Json) -> Result<Option<Value>, Fault> {
    let Some(content) = item["encrypted_content"].as_str().filter(|_| request.options.verify_signatures)
    else {
        return Ok(None);
    };
    let id = item["id"].str();
    match Seal::open(content, "") {
        Some(seal) if seal.account == digest(request.account) => Ok(None),
        Some(_) if request.options.withhold_foreign_reasoning => Ok(Some(
            json!({"type": "reasoning", "id": id, "action": "removed", "reason": "organization_mismatch"}),
        )),
        _ => Err(Fault::invalid(format!("The encrypted content for item {id} could not be verified."))
            .code("invalid_encrypted_content")),
    }
}

fn item_blocks(item: &Json) -> Vec<Block> {
    if item.kind() == "reasoning" {
        return vec![Block::new("reasoning", &item["encrypted_content"])];
    }
    if !matches!(item.kind(), "" | "message") {
        return vec![Block::new("item", &item.normalised(&IGNORED)).marked(item, MARKER)];
    }
    let mut opener = format!("{} {}", item.role(), item["phase"]);
    let part = |part: &Json| {
        let content = if part["text"].is_set() { part["text"].clone() } else { part.normalised(&IGNORED) };
        Block::new(std::mem::take(&mut opener), &content).marked(part, MARKER)
    };
    item["content"].parts().iter().map(part).collect()
}

fn prompt(request: &Request, items: &[Json]) -> Result<Prompt, Fault> {
    let body = request.body;
    let mut prompt = Prompt::new(Api::Responses, request.model());
    prompt.thinking = body["reasoning"].is_set() && body["reasoning"]["effort"].str() != "none";
    prompt.schema = body["text"]["format"]["schema"].clone();
    body["tools"].items().iter().for_each(|tool| prompt.declare(tool));
    prompt.see(body["instructions"].str());
    prompt.compacts = compaction::is_triggered(request, items)?;
    for item in items {
        item["tools"].items().iter().for_each(|tool| prompt.declare(tool));
        match kind(item) {
            Kind::User => prompt.user(item["content"].prose()),
            Kind::Assistant => prompt.assistant(&item["content"].prose()),
            Kind::Reasoning => prompt.assistant(&item["summary"].prose()),
            Kind::Call => prompt.assistant(item["arguments"].as_str().unwrap_or(item["input"].str())),
            Kind::Output => prompt.result(item["output"].prose()),
            Kind::Other if item.kind() == "compaction" => prompt.see(&compaction::memory(request, item)?),
            Kind::Developer | Kind::Other => prompt.see(&item["content"].prose()),
        }
    }
    Ok(prompt)
}
