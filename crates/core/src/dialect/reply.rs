//! A provider's reply, assembled from its events or its whole body.
//!
//! Events that are not understood are skipped: a reply only counts as ended when the provider said so.

use std::fmt::{self, Debug, Display, Formatter};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;

use super::request::Request;
use super::{Api, bedrock};
use crate::budget::Excess;
use crate::endpoint;
use crate::usage::Usage;
use crate::wire::document::{Document, MAX_EVENT};
use crate::wire::event_stream::{self, Frame};
use crate::wire::json::{Json, Object};

/// A provider's error, in a status or inside a stream.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Failure {
    /// The most specific code or type that it gave.
    pub code: Option<String>,
    /// May quote the prompt or a handle, so it is never stored.
    pub message: String,
    /// The pause that its body asks for.
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(code: Option<String>, message: String) -> Self {
        Self { code, message, retry_after: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    Finished,
    Truncated(Cut),
    Failed(Failure),
}

/// Why the provider ended a reply before the model did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cut {
    OutputLimit,
    ContextWindow,
    /// With the explanation, which may be empty.
    Refused(String),
    Filtered,
    Paused,
    /// With the provider's word for it, which may be empty.
    Other(String),
}

impl Cut {
    /// `reason` is any API's word for why a reply stopped. `None` if the model had finished.
    pub(super) fn of(reason: &str) -> Option<Self> {
        Some(match &*reason.to_ascii_lowercase() {
            "max_tokens" | "max_output_tokens" | "length" => Self::OutputLimit,
            "model_context_window_exceeded" | "model_length" => Self::ContextWindow,
            "refusal" => Self::Refused(String::new()),
            "content_filter" | "sensitive" | "safety" | "recitation" | "prohibited_content" => Self::Filtered,
            "content_filtered" | "guardrail_intervened" | "blocklist" | "spii" | "image_safety" => {
                Self::Filtered
            }
            "malformed_model_output" | "malformed_tool_use" => Self::Other(reason.into()),
            "pause_turn" => Self::Paused,
            "server_timeout" | "insufficient_system_resource" | "abort" | "network_error" => {
                Self::Other(reason.into())
            }
            _ => return None,
        })
    }
}

impl Display for Cut {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (what, detail) = match self {
            Self::OutputLimit => ("the model reached the agent's output limit", ""),
            Self::ContextWindow => ("the context window is full", ""),
            Self::Refused(why) => ("the model refused", why.trim()),
            Self::Filtered => ("the provider's content filter stopped it", ""),
            Self::Paused => ("the provider paused the reply", ""),
            Self::Other(reason) => ("the provider ended the reply early", reason.trim()),
        };
        if detail.is_empty() { formatter.write_str(what) } else { write!(formatter, "{what} ({detail})") }
    }
}

/// What an event adds to a reply for a person to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece<T = Json> {
    Text(T),
    Thinking(T),
}

/// How a stream came to its end without being cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Closing {
    /// With [`DONE`].
    Announced,
    Silent,
}

/// The data of a stream's last event, on the APIs that have one.
const DONE: &[u8] = b"[DONE]";

/// A reply's content is weighed after each this many bytes of events.
const UNWEIGHED: usize = 64 << 10;
/// Blocks, calls and their members. An event may cost a look at each.
const MAX_PARTS: usize = 10_000;
const PART_SIZE: usize = 256;

/// A call that the client is expected to answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    pub id: Json,
    pub name: String,
    /// The group of tools that `name` is in, such as an MCP server's.
    pub(crate) namespace: Option<String>,
    /// The item type of the call, which decides the type of its result.
    pub(crate) kind: String,
    /// An object, or a string for a tool that takes free text.
    pub input: Json,
}

impl ToolCall {
    /// For an API with one kind of call.
    pub(super) fn function(id: Json, name: String, input: Json) -> Self {
        Self { id, name, namespace: None, kind: "function".into(), input }
    }

    pub(crate) fn is_in_default_namespace(&self) -> bool {
        matches!(self.namespace.as_deref(), None | Some("" | "functions"))
    }
}

impl Api {
    /// A reply's body, streamed or whole, in which the calls to one tool are to another.
    pub fn with_tool_renamed(self, body: &[u8], name: &str, new: &str) -> Bytes {
        let edit = |text: &[u8]| renamed(text, &name.into(), &new.into());
        if event_stream::starts(body) { bedrock::edited(body, edit) } else { edit(body) }.into()
    }
}

/// Inside a JSON string a quote is escaped, so only members are found.
fn renamed(text: &[u8], name: &Json, new: &Json) -> Vec<u8> {
    let is_name = |before: &[u8]| {
        before
            .trim_ascii_end()
            .strip_suffix(b":")
            .is_some_and(|key| key.trim_ascii_end().ends_with(br#""name""#))
    };
    let (mut renamed, mut copied) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, name.bytes()).filter(|&at| is_name(&text[..at])) {
        renamed.extend([&text[copied..at], new.bytes()].concat());
        copied = at + name.bytes().len();
    }
    [&renamed, &text[copied..]].concat()
}

/// A reply as valid input for the next request.
#[derive(Debug, Clone, Default)]
pub struct Replay {
    pub items: Vec<Json>,
    pub calls: Vec<ToolCall>,
}

/// What all dialects learn about a reply besides its content.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    /// The provider's handle for it. Never shown or stored.
    pub handle: Option<String>,
    /// The model that answered, which a fallback may have changed.
    pub model: Option<String>,
    /// The host that a relay passed the request to.
    pub host: Option<String>,
    /// The first event has arrived, so the request's cache entry can be read.
    pub begun: bool,
    /// Something other than opening events has arrived. Messages does not tell the two apart.
    pub producing: bool,
    /// The provider's own reason for a cache miss, where the agent asked for one.
    pub diagnosis: Option<String>,
    pub end: Option<End>,
    pub usage: Option<Usage>,
}

impl Progress {
    /// Keeps the model and the host that `reply` names.
    pub(super) fn note_origin(&mut self, reply: &Object) {
        let named = |key| reply.string(key).filter(|name| !name.trim().is_empty());
        self.model = named("model").or(self.model.take());
        self.host = named(endpoint::SERVED_BY).or(self.host.take());
    }
}

/// A reply's content while it arrives. The methods are explained at those of [`Reply`]; `size` is that of the event or
/// body, all of which a slice keeps alive.
pub(crate) trait Draft: CloneDraft + Debug + Send + Sync {
    fn event(&mut self, event: &Object, size: usize, progress: &mut Progress) -> Option<Piece>;

    fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress);

    /// The stream is over, though perhaps not the reply.
    fn close(&mut self, _how: Closing, _progress: &mut Progress) {}

    fn replay(&self, request: &Request) -> Option<Replay>;

    /// By default, no provider keeps a reply.
    fn output(&self) -> Vec<Json> {
        Vec::new()
    }

    fn text(&self) -> String;

    fn footprint(&self) -> usize;

    /// How many separate values it holds.
    fn parts(&self) -> usize;

    /// Lets go of the content, and keeps what the usage and the end depend on.
    fn forget_content(&mut self);
}

pub(crate) trait CloneDraft {
    fn clone_draft(&self) -> Box<dyn Draft>;
}

impl<T: Draft + Clone + 'static> CloneDraft for T {
    fn clone_draft(&self) -> Box<dyn Draft> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Draft> {
    fn clone(&self) -> Self {
        self.clone_draft()
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub progress: Progress,
    pub(super) api: Api,
    draft: Box<dyn Draft>,
    /// From a header, for a refusal whose body has none.
    error_code: Option<String>,
    /// Why its content is not all there. Its usage still is.
    excess: Option<Excess>,
    /// The memory that it took when it was last weighed, and the size of the events since.
    weight: usize,
    unweighed: usize,
}

impl Reply {
    pub fn new(api: Api) -> Self {
        let (progress, draft) = (Progress::default(), api.dialect().draft());
        Self { progress, api, draft, error_code: None, excess: None, weight: 0, unweighed: 0 }
    }

    /// Takes the data of one event, and returns what it adds, as a JSON string.
    pub fn event(&mut self, data: &Bytes) -> Option<Piece> {
        self.take(data.clone().into())
    }

    /// As [`event`](Self::event), for one that may be abridged.
    pub(crate) fn take(&mut self, event: Document) -> Option<Piece> {
        let data = &self.admit(event);
        if data.trim_ascii() == DONE {
            self.draft.close(Closing::Announced, &mut self.progress);
            return None;
        }
        let event = &Object::parse(data).ok()?;
        if let Some(failure) = (self.api.conventions().failure)(event) {
            self.progress.end = Some(End::Failed(failure));
            return None;
        }
        let piece = self.draft.event(event, data.len(), &mut self.progress);
        self.weigh(data.len());
        piece
    }

    pub(crate) fn excess(&self) -> Option<Excess> {
        self.excess
    }

    pub(crate) fn weight(&self) -> usize {
        self.weight
    }

    /// From now on only its usage and its end are followed.
    pub(crate) fn abridge(&mut self, excess: Excess) {
        (self.excess, self.weight) = (self.excess.or(Some(excess)), 0);
        self.draft.forget_content();
    }

    fn admit(&mut self, document: Document) -> Bytes {
        let Document { bytes, excess, .. } = document.bounded();
        self.excess = self.excess.or(excess);
        bytes
    }

    fn weigh(&mut self, added: usize) {
        self.unweighed += added;
        if self.unweighed < UNWEIGHED {
            return;
        }
        let (size, parts) = (self.draft.footprint(), self.draft.parts());
        (self.weight, self.unweighed) = (size + parts * PART_SIZE, 0);
        let too_large = (size > MAX_EVENT).then_some(Excess::Size(MAX_EVENT >> 20));
        let excess = self.excess.or(too_large).or((parts > MAX_PARTS).then_some(Excess::Values(MAX_PARTS)));
        excess.into_iter().for_each(|excess| self.abridge(excess));
    }

    /// There will be no more events, and the connection was not cut.
    pub(crate) fn close(&mut self) {
        self.draft.close(Closing::Silent, &mut self.progress);
    }

    /// As [`event`](Self::event), for a binary stream.
    pub(crate) fn frame(&mut self, frame: &Frame) -> Option<Piece> {
        let data = bedrock::event(frame).map_err(|failure| self.progress.end = Some(End::Failed(failure)));
        self.event(&data.ok()??)
    }

    /// Takes the headers of the response, before its body.
    pub(crate) fn headers(&mut self, headers: &HeaderMap) {
        self.error_code = bedrock::error_code(headers);
    }

    /// Takes the body of a reply that was not streamed, or of a refusal, which Google may put into a list.
    pub fn whole(&mut self, status: u16, body: &Bytes) {
        self.take_whole(status, body.clone().into());
    }

    pub(crate) fn take_whole(&mut self, status: u16, body: Document) {
        let body = &self.admit(body);
        let listed = || Some(Json::parse(body.clone()).ok()?.elements().first()?.object());
        let object = Object::parse(body).ok().or_else(listed).unwrap_or_default();
        let refusal = || {
            let start = || String::from_utf8_lossy(&body[..body.len().min(500)]).trim().to_owned();
            Failure::new(None, bedrock::error_message(&object).unwrap_or_else(start))
        };
        match (self.api.conventions().failure)(&object)
            .or_else(|| (!(200..300).contains(&status)).then(refusal))
        {
            Some(failure) => {
                let code = failure.code.or(self.error_code.take());
                self.progress.end = Some(End::Failed(Failure { code, ..failure }));
            }
            None => self.draft.whole(&object, body.len(), &mut self.progress),
        }
        self.weigh(body.len());
    }

    /// The bytes that it keeps alive: its content so far, and the events that it holds slices of.
    pub fn footprint(&self) -> usize {
        self.draft.footprint() + self.failure().map_or(0, |failure| failure.message.len())
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.progress.end, Some(End::Finished | End::Truncated(_)))
    }

    pub fn cut(&self) -> Option<&Cut> {
        match &self.progress.end {
            Some(End::Truncated(cut)) => Some(cut),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.progress.end {
            Some(End::Failed(failure)) => Some(failure),
            _ => None,
        }
    }

    /// The reply as history entries that may follow `request`. `None` if it is unfinished or leaves nothing valid.
    pub fn replay(&self, request: &Request) -> Option<Replay> {
        (self.succeeded() && self.excess.is_none())
            .then(|| self.draft.replay(request))
            .flatten()
            .filter(|replay| !replay.items.is_empty())
    }

    /// What a provider that keeps this reply adds to the history, whether or not a question could follow it.
    pub(crate) fn output(&self) -> Vec<Json> {
        self.draft.output()
    }

    /// The answer's visible text. While it streams, Responses has only that of its finished items.
    pub fn text(&self) -> String {
        self.draft.text()
    }
}
