//! What to do about a cache miss, for the user of each agent, or for the author of an unknown one.

use super::{Agent, prompt};
use crate::cause::Cause;

const PIN_TEXT: &str = "Pin the changing text, or append it to the newest message.";

pub fn remedy(cause: Cause, agent: Option<Agent>) -> &'static str {
    let mut particular = agent.into_iter().flat_map(|agent| agent.profile().remedies);
    particular
        .find(|(causes, _)| causes.contains(&cause))
        .map_or_else(|| general(cause, agent), |(_, text)| text)
}

fn general(cause: Cause, agent: Option<Agent>) -> &'static str {
    match (cause, agent) {
        (Cause::Model, _) => {
            "Each model has its own cache. Switch back soon, or switch at the start of a session or after a compaction."
        }
        (Cause::ToolsAdded | Cause::ToolsRemoved | Cause::ToolsChanged, Some(_)) => {
            "Enable MCP servers and extensions before the first prompt, and leave them as they are during a session."
        }
        (Cause::ToolsAdded | Cause::ToolsRemoved | Cause::ToolsChanged, None) => {
            "Declare the same tools in every request, and defer those that may come later."
        }
        (Cause::ToolsReordered, Some(_)) => {
            "An MCP server or extension lists its tools in a changing order. Update or disable it."
        }
        (Cause::ToolsReordered, None) => "Sort the tools, so that their order is fixed.",
        (Cause::KeyOrder, _) => {
            "Whatever writes this JSON must keep the order of its keys from one request to the next."
        }
        (Cause::Attribution, _) => {
            let line = agent.and_then(|agent| agent.profile().attribution.as_ref());
            line.or(prompt::attributions().next()).map_or(PIN_TEXT, |line| line.remedy)
        }
        (Cause::Instructions, _) => {
            "Edit instruction files between sessions, or give the new rule in a prompt."
        }
        (Cause::SystemText, Some(_)) => {
            "If this recurs, an extension or hook puts changing text into the system prompt. Have it pin that text, or append it to the newest message."
        }
        (Cause::SystemText, None) => PIN_TEXT,
        (Cause::Replay, Some(_)) => {
            "The agent or an extension sent an old message differently, as often after a resume. If this recurs, report it with the excerpt."
        }
        (Cause::Replay, None) => {
            "Store each message as it was sent, with its reminders and reasoning, and send it again unchanged."
        }
        (Cause::Pruning, _) => {
            "Prune old results and images in large batches, or when the cache is cold anyway."
        }
        (Cause::Rewind, _) => {
            "Going back finds an entry only if an earlier request ended there recently. Add a message instead of replacing one where you can."
        }
        (Cause::Options, Some(_)) => {
            "Choose effort, thinking and speed before the first prompt, and hold them steady. A first image costs this only once."
        }
        (Cause::Options, None) => {
            "Hold this option steady, or change effort with an appended configuration item where the model takes one."
        }
        (Cause::Routing | Cause::Account, _) => {
            "Keep one account, cache key and session id for the whole conversation."
        }
        (Cause::Expiry, _) => "Use the longer cache lifetime, or run `sidewire warm` before a break.",
        (Cause::Lookback, _) => {
            "Keep a cache marker where the previous request ended, or add fewer than 20 blocks at a time."
        }
        (Cause::BelowMinimum, _) => "None is needed: caching starts once the prompt is long enough.",
        (Cause::Unmarked, _) => "Put a cache marker on the last block of each request.",
        (Cause::Race, _) => {
            "Wait for the first reply to begin before sending requests that share its prefix."
        }
        (Cause::ReasoningDropped, _) => {
            "None on this model. Newer ones keep earlier reasoning in the prompt."
        }
        (Cause::UncachedSummary, Some(agent)) if agent.takes_launch_events() => {
            "Set mode = \"summary\" or \"native\" under [compaction] in sidewire's config.toml."
        }
        (Cause::UncachedSummary, _) => {
            "The summary request should keep the tools, system prompt and history, and append its instruction."
        }
        (Cause::Provider, _) => {
            "None. Hits are best-effort; if it recurs behind a relay, ask for sticky routing."
        }
    }
}

/// How the user gets an agent that sends only what is new to send everything. Another prompt does not: the agent goes
/// on from the provider's handle for as long as its process remembers it.
pub(crate) fn resend_history(agent: Option<Agent>) -> &'static str {
    let particular = agent.and_then(|agent| agent.profile().resend_history);
    particular.unwrap_or("quit the agent, resume its session through sidewire and send it a prompt")
}
