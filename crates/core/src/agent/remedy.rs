//! What to do about a cache miss, for the user of each agent, or for the author of an unknown one.

use super::{Agent, prompt};
use crate::cause::Cause;

const PIN_TEXT: &str = "Pin the changing text, or append it to the newest message.";
const COMPACT: &str = "Compact the session before a long break, or start a new one after it.";

/// Who is to act, and what is open to them.
#[derive(Clone, Copy, Default)]
pub struct Audience {
    /// `None` for the author of an unknown client.
    pub agent: Option<Agent>,
    /// Its cache lifetime is not the user's to choose, and sidewire does not keep it warm unasked.
    pub is_subscription: bool,
    /// The longer lifetime was asked for, and the provider wrote the shorter.
    pub was_shortened: bool,
}

/// One sentence.
pub fn remedy(cause: Cause, Audience { agent, is_subscription, was_shortened }: Audience) -> &'static str {
    let mut particular = agent.into_iter().flat_map(|agent| agent.profile().remedies);
    match particular.find(|(causes, _)| causes.contains(&cause)) {
        _ if cause == Cause::Expiry && is_subscription => COMPACT,
        _ if cause == Cause::Provider && is_subscription => {
            "Keep the session short by compacting it, so that the provider's occasional miss costs less."
        }
        _ if was_shortened => {
            "Run `sidewire warm` before a break, since this route does not grant the longer lifetime."
        }
        Some((_, text)) => text,
        None => agent.and_then(|agent| for_user(cause, agent)).unwrap_or_else(|| general(cause)),
    }
}

/// Where the general advice needs a change to the agent's code.
fn for_user(cause: Cause, agent: Agent) -> Option<&'static str> {
    Some(match cause {
        Cause::ToolsAdded | Cause::ToolsRemoved | Cause::ToolsChanged => {
            "Enable MCP servers and extensions before the first prompt, and leave them as they are during a session."
        }
        Cause::ToolsReordered | Cause::KeyOrder => {
            "Update or disable the MCP server or extension that sends its tools in a changing order."
        }
        Cause::SystemText => {
            "If this recurs, disable the extension or hook that puts changing text into the system prompt."
        }
        Cause::Replay => {
            "Keep a session open instead of resuming it soon after, and disable any extension that rewrites old messages."
        }
        Cause::Pruning => {
            "Switch off the setting or extension that trims old results, and compact the session instead."
        }
        Cause::Options => "Choose effort, thinking and speed before the first prompt, and hold them steady.",
        Cause::Routing => "Go on in the same session instead of forking it, while its cache is warm.",
        Cause::Host => {
            "Pin one host, with `provider.order` in the model's options or by allowing only one in your OpenRouter settings."
        }
        Cause::Expiry => {
            "Run `sidewire warm` before a short break, and compact the session before a long one."
        }
        Cause::Lookback => "Ask for fewer tool calls at a time, and paste many files as one message.",
        Cause::Unmarked => "Set this model up with Anthropic's API, on which the agent asks for caching.",
        Cause::Race => {
            "Let one reply begin before you start further sessions or subagents from the same history."
        }
        Cause::UncachedSummary if agent.takes_launch_events() => "Run `sidewire enable compaction`.",
        Cause::UncachedSummary => "Start a new session for a new task, so that fewer summaries are needed.",
        _ => return None,
    })
}

fn general(cause: Cause) -> &'static str {
    match cause {
        Cause::Model => {
            "Switch models only at the start of a session or after a compaction, since each has its own cache."
        }
        Cause::ToolsAdded | Cause::ToolsRemoved | Cause::ToolsChanged => {
            "Declare the same tools in every request, and defer those that may come later."
        }
        Cause::ToolsReordered => "Sort the tools, so that their order is fixed.",
        Cause::KeyOrder => "Write this JSON with its keys in the same order in every request.",
        Cause::Attribution => prompt::attributions().next().map_or(PIN_TEXT, |line| line.remedy),
        Cause::Instructions => "Edit instruction files between sessions, or give the new rule in a prompt.",
        Cause::SystemText => PIN_TEXT,
        Cause::Replay => {
            "Store each message as it was sent, with its reminders and reasoning, and send it again unchanged."
        }
        Cause::Pruning => "Prune old results and images in large batches, or when the cache is cold anyway.",
        Cause::Rewind => "Add a correction as a new message instead of going back to an earlier one.",
        Cause::Options => {
            "Hold this option steady, or change effort with an appended configuration item where the model takes one."
        }
        Cause::Routing => "Keep one cache key and session id for the whole conversation.",
        Cause::Account => "Keep one key or login for the whole session.",
        Cause::Host => "Pin one host with `provider.order` in the request.",
        Cause::Expiry => "Use the longer cache lifetime, or run `sidewire warm` before a break.",
        Cause::Lookback => {
            "Keep a cache marker where the previous request ended, or add fewer than 20 blocks at a time."
        }
        Cause::BelowMinimum => "Carry on, since caching starts once the prompt is long enough.",
        Cause::Unmarked => "Put a cache marker on the last block of each request.",
        Cause::Race => "Wait for the first reply to begin before sending requests that share its prefix.",
        Cause::ReasoningDropped => {
            "Use a model that keeps its earlier reasoning, or set `preserve_thinking` on a local server whose template has it."
        }
        Cause::UncachedSummary => {
            "Keep the tools, system prompt and history in the summary request, and append its instruction."
        }
        Cause::Provider => {
            "Compact long sessions so that a chance miss costs less, and behind a relay ask for sticky routing."
        }
    }
}

/// How the user gets an agent that sends only what is new to send everything. Another prompt does not: the agent goes
/// on from the provider's handle for as long as its process remembers it.
pub(crate) fn resend_history(agent: Option<Agent>) -> &'static str {
    let particular = agent.and_then(|agent| agent.profile().resend_history);
    particular.unwrap_or("quit the agent, resume its session through sidewire and send it a prompt")
}
