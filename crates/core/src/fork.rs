//! An aside's requests: the observed request with turns appended, and nothing else changed.
//!
//! Each round appends the last reply, a result for each of its open calls, optionally a user message, and the
//! agent's trailing configuration item. [`Fork::body`] hands out no bytes until it has read them back and found
//! that they extend the observation.

use std::sync::Arc;

use bytes::Bytes;

use crate::dialect::{ToolResult, markers};
use crate::json::Json;
use crate::reply::{Reply, ToolCall};
use crate::request::{Item, Kind, ParseError, Request};

const UNFINISHED: &str = "(This reply is not finished yet.)";
const EMPTY: &str = "(This reply had no content.)";
const NOT_SEEN: &str = "The result of this call is not seen yet.";

/// Why a fork would not read the observation's cache, or would be refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("the fork cannot be read back, because {0}")]
    Unreadable(#[from] ParseError),
    #[error("the fork's options, tools or system prompt differ from the observed request's")]
    Fields,
    #[error("the fork does not extend the observed history at entry {0}")]
    History(usize),
    #[error("the fork has {0} cache markers, and four are allowed")]
    Markers(usize),
}

/// What a tool call is answered with.
pub type Outcome = Result<String, String>;

#[derive(Debug, Clone)]
pub struct Fork {
    observed: Arc<Request>,
    request: Request,
}

impl Fork {
    /// Asks `question` after the observed request and its reply, which may still be streaming.
    pub fn new(observed: Arc<Request>, reply: &Reply, question: &str) -> Self {
        let mut fork = Self { request: Request::clone(&observed), observed };
        fork.advance(reply, |_| Ok(NOT_SEEN.into()), Some(question));
        fork
    }

    /// The calls that `reply`, the answer to this fork's last request, leaves open.
    pub fn open_calls(&self, reply: &Reply) -> Vec<ToolCall> {
        reply.replay(&self.request).map(|replay| replay.calls).unwrap_or_default()
    }

    /// Moves on to the next request: `reply`, what `answer` says to each of its calls, then `message`.
    pub fn advance(
        &mut self,
        reply: &Reply,
        mut answer: impl FnMut(&ToolCall) -> Outcome,
        message: Option<&str>,
    ) {
        let api = self.request.api;
        let mut entries: Vec<Json> = match reply.replay(&self.request) {
            Some(replay) => {
                let result = |call| {
                    let outcome = answer(call);
                    ToolResult { call, is_error: outcome.is_err(), text: outcome.unwrap_or_else(|text| text) }
                };
                let results = api.tool_results(&replay.calls.iter().map(result).collect::<Vec<_>>());
                [replay.items, results].concat()
            }
            None => vec![self.request.assistant_message(if reply.succeeded() { EMPTY } else { UNFINISHED })],
        };
        entries.extend(message.map(|text| api.user_message(text)));
        let configuration =
            self.request.history.last().filter(|item| item.kind == Kind::Configuration).cloned();
        let cached = self.request.history.len();
        self.request
            .history
            .extend(entries.into_iter().map(|json| Item::new(api, json)).chain(configuration));
        markers::place(&mut self.request, cached);
    }

    pub fn body(&self) -> Result<Bytes, Mismatch> {
        let body = self.request.to_bytes();
        check(&self.observed, &body).map(|()| body)
    }
}

/// Proves that `body` keeps every field of `observed` and only appends to its history.
pub fn check(observed: &Request, body: &Bytes) -> Result<(), Mismatch> {
    let sent = Request::parse(observed.api, body, Some(observed))?;
    if sent.fields != observed.fields {
        return Err(Mismatch::Fields);
    }
    let shared = sent.shared_history(observed);
    if shared < observed.history.len() || shared == sent.history.len() {
        return Err(Mismatch::History(shared));
    }
    match markers::used(&sent) {
        used if used > markers::LIMIT => Err(Mismatch::Markers(used)),
        _ => Ok(()),
    }
}
