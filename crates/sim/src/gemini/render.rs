//! Renders a request as system instruction, tools and contents, for the implicit cache.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::is_gemini_3;
use crate::json::Json;
use crate::plan::{self, Block};
use crate::prompt::Prompt;
use crate::seal::Seal;
use crate::stage::{Reading, Request};

const STEP: u64 = 32;
const TTL: Duration = Duration::from_mins(5);

pub(super) fn render(request: &Request) -> Reading {
    let (body, model) = (request.body, request.model());
    let minimum = if is_gemini_3(model) { 4096 } else { 2048 };
    let mut plan = plan::intervals(&request.scope(), &blocks(body), STEP, minimum, TTL);
    // With what the step rounds off, a hit reads 270 to 900 tokens less than it shares.
    plan.shortfall = 270 + u64::from(Sha256::digest(plan.tokens.to_be_bytes())[0]) * 7 / 3;
    Reading {
        prompt: prompt(body),
        plan,
        max_output: body["generationConfig"]["maxOutputTokens"].as_u64(),
        seal: Seal::new(request.account, model),
        transformations: Vec::new(),
    }
}

fn blocks(body: &Json) -> Vec<Block> {
    let block = |salt: &str, source: &Json| Block::new(salt, &source.normalised(&["thoughtSignature"]));
    let system = body["systemInstruction"]["parts"].items().iter().map(|part| block("system", part));
    let tools = body["tools"].items().iter().map(|tool| block("tool", tool));
    let mut blocks: Vec<_> = system.chain(tools).collect();
    let thinking = &body["generationConfig"]["thinkingConfig"];
    let salt = format!(
        "{} {} {}",
        body["toolConfig"].unordered(),
        thinking["thinkingBudget"],
        thinking["thinkingLevel"]
    );
    blocks.push(Block { salt, ..Block::default() });
    for content in body["contents"].items() {
        let role = if content.role() == "model" { "model" } else { "user" };
        let is_seen = |part: &&Json| !part["thought"].is_true() && part["text"].as_str() != Some("");
        blocks.extend(content["parts"].items().iter().filter(is_seen).map(|part| block(role, part)));
    }
    blocks
}

/// A response that holds one string and nothing else is that string.
fn result(response: &Json) -> String {
    match response.fields() {
        [(_, only)] if only.as_str().is_some() => only.str().to_owned(),
        _ => response.to_string(),
    }
}

fn prompt(body: &Json) -> Prompt {
    let config = &body["generationConfig"];
    let mut prompt = Prompt::new(None, body["model"].str());
    prompt.thinking = config["thinkingConfig"]["thinkingBudget"].as_u64() != Some(0);
    let any_object =
        (config["responseMimeType"].str() == "application/json").then(|| Json::Object(Vec::new()));
    let schema =
        [&config["responseJsonSchema"], &config["responseSchema"]].into_iter().find(|it| it.is_set());
    prompt.schema = schema.cloned().or(any_object).unwrap_or(Json::Null);
    for (kind, tool) in body["tools"].items().iter().flat_map(Json::fields) {
        match kind.as_str() {
            "functionDeclarations" => tool.items().iter().for_each(|function| prompt.declare(function)),
            _ => prompt.tools.push(kind.clone()),
        }
    }
    prompt.see(&body["systemInstruction"]["parts"].prose());
    for content in body["contents"].items() {
        let text = content["parts"].prose();
        if content.role() == "model" {
            prompt.assistant(&text);
        }
        for part in content["parts"].items() {
            if part["functionCall"].is_set() {
                prompt.see(&part["functionCall"]["args"].to_string());
            } else if part["functionResponse"].is_set() {
                prompt.result(result(&part["functionResponse"]["response"]));
            }
        }
        if content.role() != "model" && !text.is_empty() {
            prompt.user(text);
        }
    }
    prompt
}
