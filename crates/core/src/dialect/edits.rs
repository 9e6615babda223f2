//! What sidewire writes into a request of its own.
//!
//! No client stands between the model and a tool that the provider runs, so such a request must not offer one that
//! can act, nor carry work of the agent's that the provider would resume.

use bytes::Bytes;

use super::reply::ToolCall;
use super::request::Request;
use crate::wire::json::Json;

/// The answer to one tool call.
pub(crate) struct ToolResult<'a> {
    pub call: &'a ToolCall,
    pub text: String,
    pub is_error: bool,
}

/// What an edit does to the request's place in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cache {
    Kept,
    Lost,
}

pub(crate) trait Edits {
    fn user_message(&self, text: &str) -> Json;

    fn assistant_message(&self, request: &Request, text: &str) -> Json;

    /// The history entries that answer these calls.
    fn tool_results(&self, results: &[ToolResult<'_>]) -> Vec<Json>;

    /// `entries` in a form in which they may follow the history of `request`.
    fn sequel(&self, _request: &Request, entries: Vec<Json>) -> Vec<Json> {
        entries
    }

    /// Makes the [acting tools](Request::acting_tools) uncallable.
    fn disable_acting_tools(&self, request: &mut Request) -> Cache;

    /// Asks for as little output as the API allows without losing the cache, or says why that cannot be done.
    fn minimise_output(&self, request: &mut Request) -> Result<(), &'static str>;

    /// The configuration item that would end `request` at low effort, if the model takes one and is not at or below
    /// that already. Such an item is the one way to change effort that keeps the cache.
    fn lowered_effort(&self, _request: &Request) -> Option<Json> {
        None
    }
}

impl Request {
    /// An assistant turn that the model did not write, in a form that the provider accepts after this request.
    pub(crate) fn assistant_message(&self, text: &str) -> Json {
        self.api.dialect().assistant_message(self, text)
    }

    /// The names of the provider-run tools that can act and that the model may call.
    pub fn acting_tools(&self) -> Vec<String> {
        if self.forbids_tools() { Vec::new() } else { self.api.dialect().acting_tools(self) }
    }

    /// Makes the [acting tools](Self::acting_tools) uncallable. Returns their names if that loses the cache.
    pub fn disable_acting_tools(&mut self) -> Option<String> {
        let names = Some(self.acting_tools()).filter(|names| !names.is_empty())?;
        (self.api.dialect().disable_acting_tools(self) == Cache::Lost).then(|| names.join(", "))
    }

    /// Whether the provider would go on with work of the agent's on receiving this history: code that waits for
    /// a result, or a hosted call that has been made or approved and has not run.
    pub(crate) fn resumes_work(&self) -> bool {
        self.api.dialect().resumes_work(self)
    }

    /// The same prompt and options with as little output as the API allows, or why there is no such request.
    pub fn refresh(&self) -> Result<Bytes, &'static str> {
        let mut request = self.clone();
        if request.resumes_work() {
            return Err("repeating the request would resume the agent's code or tool call at the provider");
        }
        if request.disable_acting_tools().is_some() {
            return Err(
                "the provider runs tools for it that can act, and switching them off loses the cache",
            );
        }
        self.api.dialect().minimise_output(&mut request)?;
        Ok(request.to_bytes())
    }
}
