//! Renders a request as tools, system and messages. An option is hashed in at the start of the first
//! section that it invalidates.

use super::thinking::Verifier;
use super::{Claude, Message, betas, is_thinking};
use crate::fault::Fault;
use crate::json::Json;
use crate::options::Broken;
use crate::plan::{self, Block};
use crate::prompt::{Api, Prompt};
use crate::stage::{Reading, Request};

const IGNORED: [&str; 2] = ["cache_control", "caller"];

struct Renderer<'a> {
    blocks: Vec<Block>,
    /// Options that apply from the next block on.
    salt: String,
    previous_kind: String,
    verifier: Verifier<'a>,
}

impl Renderer<'_> {
    fn push(&mut self, role: &str, source: &Json) {
        let kind = source.kind();
        let content = source.normalised(&IGNORED);
        if matches!(kind, "tool_use" | "tool_result")
            && kind == self.previous_kind
            && let Some(run) = self.blocks.last_mut()
        {
            run.position = false;
        }
        kind.clone_into(&mut self.previous_kind);
        let bound = !is_thinking(source) && !matches!(role, "tool" | "effort");
        if bound {
            self.verifier.extend(role, &content);
        }
        let block =
            Block::new(std::mem::take(&mut self.salt) + role, &content).marked(source, "cache_control");
        let unmarkable = is_thinking(source) || role == "effort";
        self.blocks.push(Block { position: true, unmarkable, ..block });
    }

    fn messages(&mut self, request: &Request, messages: &[Message]) -> Result<(), Fault> {
        let strips = Claude::named(request.model()).strips_earlier_thinking(request.options);
        let turn_start = messages.iter().rposition(is_user_turn).filter(|_| strips).unwrap_or(0);
        for message in messages {
            if message.source["output_config"].is_set() {
                self.push("effort", &message.source["output_config"]);
            }
            for (position, block) in message.blocks.iter().enumerate() {
                let path = || format!("messages.{}.content.{position}", message.index);
                if !is_thinking(block)
                    || (message.index >= turn_start && self.verifier.admit(block, &path())?)
                {
                    self.push(message.role, block);
                }
            }
        }
        Ok(())
    }
}

pub(super) fn render(request: &Request, messages: &[Message]) -> Result<Reading, Fault> {
    let body = request.body;
    // A deferred tool is not in the prompt until a result refers to it.
    let loaded = || body["tools"].items().iter().filter(|tool| !tool["defer_loading"].is_true());
    let is_search = |tool: &&Json| tool.kind().starts_with("web_search");
    let tools: Vec<_> = loaded().map(|tool| tool.normalised(&IGNORED)).collect();
    let mut renderer = Renderer {
        blocks: Vec::new(),
        salt: String::new(),
        previous_kind: String::new(),
        verifier: Verifier::new(request, &tools),
    };
    let thinking = thinking_settings(body);
    if request.options.thinking_invalidates_all {
        renderer.salt += &thinking;
    }
    if request.options.betas_invalidate {
        renderer.salt += &format!("{:?}{}", betas(request), body["context_management"].unordered());
    }
    loaded().filter(|tool| !is_search(tool)).for_each(|tool| renderer.push("tool", tool));

    let citations = any_block(messages, |block| block["citations"]["enabled"].is_true());
    renderer.salt += &format!("{} {citations}", body["speed"].as_str().unwrap_or("standard"));
    loaded().filter(is_search).for_each(|tool| renderer.push("tool", tool));
    system(body).iter().for_each(|block| renderer.push("instructions", block));

    let choice =
        Some(body["tool_choice"].unordered()).filter(|choice| *choice != serde_json::json!({"type": "auto"}));
    let images = any_block(messages, |block| block.kind() == "image");
    let format = &body["output_config"]["format"];
    renderer.salt += &format!("{} {images} {thinking} {format}", choice.unwrap_or_default());
    renderer.messages(request, messages)?;

    let minimum = Claude::named(request.model()).minimum_prefix();
    Ok(Reading {
        prompt: prompt(request, messages),
        plan: plan::anthropic(&request.scope(), &renderer.blocks, &body["cache_control"], minimum)?,
        max_output: body["max_tokens"].as_u64(),
        seal: renderer.verifier.seal,
        transformations: renderer.verifier.transformations,
    })
}

/// Claude Code's billing line is addressed to the provider, not to the model.
fn system(body: &Json) -> Vec<Json> {
    let mut blocks = body["system"].parts();
    blocks.retain(|block| !block["text"].str().starts_with("x-anthropic-billing-header:"));
    blocks
}

fn thinking_settings(body: &Json) -> String {
    let mode = body["thinking"]["type"].as_str().unwrap_or("disabled");
    let effort = body["output_config"]["effort"].as_str().unwrap_or("high");
    format!("{mode} {} {effort}", body["thinking"]["budget_tokens"])
}

fn any_block(messages: &[Message], test: impl Fn(&Json) -> bool) -> bool {
    let mut blocks = messages.iter().flat_map(|message| &message.blocks);
    blocks.any(|block| test(block) || block["content"].items().iter().any(&test))
}

fn is_user_turn(message: &Message) -> bool {
    message.role == "user" && message.blocks.iter().any(|block| block.kind() != "tool_result")
}

fn prompt(request: &Request, messages: &[Message]) -> Prompt {
    let body = request.body;
    let mut prompt = Prompt::new(Api::Messages, request.model());
    prompt.thinking = matches!(body["thinking"].kind(), "enabled" | "adaptive");
    prompt.schema = body["output_config"]["format"]["schema"].clone();
    body["tools"].items().iter().for_each(|tool| prompt.declare(tool));
    system(body).iter().for_each(|block| prompt.see(block["text"].str()));
    for message in messages {
        for block in &message.blocks {
            match (message.role, block.kind()) {
                (_, "tool_result") => prompt.result(block["content"].prose()),
                (_, "tool_use") => prompt.assistant(&block["input"].to_string()),
                (_, "thinking") => prompt.assistant(block["thinking"].str()),
                (_, "compaction") if request.options.broken == Some(Broken::CompactionForgets) => {}
                (_, "compaction") => prompt.see(block["content"].str()),
                ("assistant", _) => prompt.assistant(block["text"].str()),
                ("system", _) => prompt.see(block["text"].str()),
                _ => {}
            }
        }
        if is_user_turn(message) {
            prompt.user(message.source["content"].prose());
        }
    }
    prompt.compacts = body["compaction"].is_set();
    prompt.see(body["compaction"]["instructions"].str());
    prompt
}
