//! An aside's requests: the observed request with turns appended, and nothing else changed.
//!
//! Each round appends the last reply, a result for each of its open calls, optionally a user message, and the
//! agent's trailing configuration item. Where a user message would cost the cache, its text goes into the last result.
//! [`Fork::body`] hands out no bytes until it has read them back and found
//! that they extend the observation and cannot make the provider act.

mod gain;

use std::sync::Arc;

use bytes::Bytes;

use crate::agent::side;
use crate::dialect::edits::ToolResult;
use crate::dialect::markers;
use crate::dialect::reply::{Reply, ToolCall};
use crate::dialect::request::{Item, Kind, ParseError, Request};
use crate::model::{Family, Interjection};
use crate::wire::json::Json;

const UNFINISHED: &str = "(This reply is not finished yet.)";
const EMPTY: &str = "(This reply had no content.)";
const STOPPED: &str = "(The user stopped this reply.)";
const NOT_SEEN: &str = "The result of this call is not seen yet.";

/// Why a fork would not read the observation's cache, would be refused, or would do more than ask.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("the fork cannot be read back, because {0}")]
    Unreadable(#[from] ParseError),
    #[error("the fork's options, tools or system prompt differ from those of the agent's last request")]
    Fields,
    #[error("the fork does not extend the agent's history at entry {0}")]
    History(usize),
    #[error("the fork has {0} cache markers, and four are allowed")]
    Markers(usize),
    #[error("the agent's code or tool call is paused at the provider, and this request would resume it")]
    Paused,
    #[error("the provider would let the model use {0}")]
    Acts(String),
}

/// What a tool call is answered with.
pub type Outcome = Result<String, String>;

#[derive(Debug, Clone)]
pub struct Fork {
    observed: Arc<Request>,
    request: Request,
    quick: bool,
    /// Messages travel in a tool's result where there is one.
    speaks_in_results: bool,
}

impl Fork {
    /// Asks `question` after the observed request and its reply, which may still be streaming.
    pub fn new(observed: Arc<Request>, reply: &Reply, question: &str) -> Self {
        let speaks_in_results = interjection(&observed) != Interjection::Free;
        Self { speaks_in_results, ..Self::at(observed) }.asking(reply, question)
    }

    /// As [`new`](Self::new), for a server that has refused a user message after a result. `None` without an open call.
    pub fn in_result(&self, reply: &Reply, question: &str) -> Option<Self> {
        let fork = Self { speaks_in_results: true, ..Self::at(self.observed.clone()) };
        (!self.speaks_in_results && !fork.open_calls(reply).is_empty()).then(|| fork.asking(reply, question))
    }

    fn asking(self, reply: &Reply, question: &str) -> Self {
        let mut fork = self;
        fork.speaks_in_results &= !fork.open_calls(reply).is_empty();
        fork.advance(reply, |_| Ok(NOT_SEEN.into()), Some(question));
        fork.or_before_reply(question)
    }

    /// As [`new`](Self::new), with what followed the reply in `host_request`, the host's own rendering of its history.
    pub fn with_gain(observed: Arc<Request>, reply: &Reply, host_request: &Request, question: &str) -> Self {
        if interjection(&observed) != Interjection::Free && reply.succeeded() {
            return Self::new(observed, reply, question);
        }
        let entries = match gain::reply_and_since(&observed, reply, host_request) {
            Some(entries) => entries,
            None if reply.succeeded() => return Self::new(observed, reply, question),
            None => {
                [vec![observed.assistant_message(UNFINISHED)], gain::steers(&observed, host_request)].concat()
            }
        };
        let mut fork = Self::at(observed);
        fork.append(entries, Some(question));
        fork.or_before_reply(question)
    }

    /// A reply that leaves work paused at the provider is left out, since any answer to it would resume that work.
    fn or_before_reply(self, question: &str) -> Self {
        if !self.request.resumes_work() {
            return self;
        }
        let mut fork = Self::at(self.observed);
        fork.append(vec![fork.request.assistant_message(UNFINISHED)], Some(question));
        fork
    }

    /// The host's own request, with `question` in the place of its last user message.
    pub fn rebuilt(host_request: Request, question: &str) -> Option<Self> {
        let mut request = side::request(host_request);
        let at = gain::question(&request)?;
        let message = markers::marked_like(request.api.user_message(question), &request.history[at]);
        request.history[at] = Item::new(request.api, message);
        let mut before = request.clone();
        before.history.truncate(at);
        Some(Self { observed: Arc::new(before), request, quick: false, speaks_in_results: false })
    }

    fn at(observed: Arc<Request>) -> Self {
        Self { request: Request::clone(&observed), observed, quick: false, speaks_in_results: false }
    }

    /// The calls that `reply`, the answer to this fork's last request, leaves open.
    pub fn open_calls(&self, reply: &Reply) -> Vec<ToolCall> {
        reply.replay(&self.request).map(|replay| replay.calls).unwrap_or_default()
    }

    /// One of those calls as the agent's tool would take it. `None` if the agent has declared no such tool.
    pub fn declared_call(&self, call: &ToolCall) -> Option<ToolCall> {
        self.request.api.conventions().content.declared_call(&self.request, call)
    }

    /// Moves on to the next request: `reply`, what `answer` says to each of its calls, then `message`.
    pub fn advance(
        &mut self,
        reply: &Reply,
        mut answer: impl FnMut(&ToolCall) -> Outcome,
        mut message: Option<&str>,
    ) {
        let entries = match reply.replay(&self.request) {
            Some(replay) => {
                let result = |call| {
                    let outcome = answer(call);
                    ToolResult { call, is_error: outcome.is_err(), text: outcome.unwrap_or_else(|text| text) }
                };
                let mut results = Vec::from_iter(replay.calls.iter().map(result));
                if let Some(last) = results.last_mut().filter(|_| self.speaks_in_results) {
                    last.text.extend(message.take().into_iter().flat_map(|text| ["\n\n", text]));
                }
                let results = self.request.api.dialect().tool_results(&results);
                [replay.items, results].concat()
            }
            None => vec![self.request.assistant_message(if reply.succeeded() { EMPTY } else { UNFINISHED })],
        };
        self.append(entries, message);
    }

    /// Moves on from a reply that was stopped after `text`.
    pub fn advance_stopped(&mut self, text: &str, message: &str) {
        let turn = self.request.assistant_message(format!("{text}\n\n{STOPPED}").trim_start());
        self.append(vec![turn], Some(message));
    }

    fn append(&mut self, mut entries: Vec<Json>, message: Option<&str>) {
        let api = self.request.api;
        entries.extend(message.map(|text| api.user_message(text)));
        let entries = api.dialect().sequel(&self.request, entries);
        let configuration =
            self.request.history.last().filter(|item| item.kind == Kind::Configuration).cloned();
        let cached = self.request.history.len();
        self.request
            .history
            .extend(entries.into_iter().map(|json| Item::new(api, json)).chain(configuration));
        markers::place(&mut self.request, cached);
    }

    /// Lowers the effort from the next request on, if a trailing item can do that and leave the prefix alone.
    pub fn lower_effort(&mut self) {
        let Some(item) = self.request.api.dialect().lowered_effort(&self.request) else { return };
        self.request.history.pop_if(|last| last.kind == Kind::Configuration);
        self.request.history.push(Item::new(self.request.api, item));
        self.quick = true;
    }

    /// A follow-up would then be the user message that it has avoided.
    pub fn speaks_in_results(&self) -> bool {
        self.speaks_in_results
    }

    pub fn is_quick(&self) -> bool {
        self.quick
    }

    /// The bytes that holding this fork costs.
    pub fn footprint(&self) -> usize {
        self.request.footprint()
    }

    pub fn body(&self) -> Result<Bytes, Mismatch> {
        harmless(&self.request)?;
        let body = self.request.to_bytes();
        check(&self.observed, &body).map(|()| body)
    }
}

/// What a user message would do to the turn that `request` is in.
fn interjection(request: &Request) -> Interjection {
    let mut turn = request.history.iter().rev().take_while(|item| item.kind != Kind::User);
    match Family::of(&request.model().unwrap_or_default()).interjection {
        Interjection::DropsReasoning if !turn.any(Item::has_reasoning) => Interjection::Free,
        Interjection::RewritesTurn if !turn.any(|item| item.kind == Kind::Assistant) => Interjection::Free,
        known => known,
    }
}

/// Whether a fork of `request` keeps its cache only with an open call, and so should wait for the whole reply.
pub fn needs_open_call(request: &Request) -> bool {
    matches!(interjection(request), Interjection::DropsReasoning | Interjection::RewritesTurn)
}

/// Proves that all the provider can do with `request` is to answer it.
pub fn harmless(request: &Request) -> Result<(), Mismatch> {
    match request.acting_tools() {
        _ if request.resumes_work() => Err(Mismatch::Paused),
        names if names.is_empty() => Ok(()),
        names => Err(Mismatch::Acts(names.join(", "))),
    }
}

/// Proves that `body` keeps every field of `observed` and only appends to its history.
pub fn check(observed: &Request, body: &Bytes) -> Result<(), Mismatch> {
    let sent = Request::parse(observed.api, body, Some(observed))?;
    if sent.fields != observed.fields || sent.wrapper != observed.wrapper {
        return Err(Mismatch::Fields);
    }
    let shared = sent.shared_history(observed);
    if shared < observed.history.len() || shared == sent.history.len() {
        return Err(Mismatch::History(shared));
    }
    markers::excess(&sent).map_or(Ok(()), |used| Err(Mismatch::Markers(used)))
}
