//! The three provider APIs. Their field names belong in this module and its children.

pub mod caching;
mod chat;
pub(crate) mod compacting;
mod declared;
mod delta;
mod detect;
pub(crate) mod effort;
pub(crate) mod envelope;
mod growing;
mod hosted;
pub(crate) mod markers;
mod messages;
pub mod reply;
pub mod request;
mod responses;
pub mod search;
pub mod socket;
pub mod stored;

use crate::dialect::reply::{Failure, Progress, Replay, ToolCall};
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::json::{Json, Object};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Api {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions, and its many imitations.
    Chat,
}

const OUTPUT_LIMITS: [&str; 3] = ["max_tokens", "max_output_tokens", "max_completion_tokens"];
const PER_TURN: [&str; 6] =
    ["metadata", "client_metadata", "diagnostics", "store", "stream", "stream_options"];

/// The answer to one tool call.
pub(crate) struct ToolResult<'a> {
    pub call: &'a ToolCall,
    pub text: String,
    pub is_error: bool,
}

impl Api {
    /// The API that a request to `path` speaks, if it makes a model answer.
    pub fn of_path(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        if path.ends_with("/responses") || Self::compacts(path) {
            Some(Self::Responses)
        } else if path.ends_with("/chat/completions") {
            Some(Self::Chat)
        } else {
            path.ends_with("/messages").then_some(Self::Messages)
        }
    }

    /// Whether `path` is the endpoint that only compacts.
    pub fn compacts(path: &str) -> bool {
        path.ends_with("/responses/compact")
    }

    /// The API whose error shape a refusal on `path` takes.
    pub fn for_errors(path: &str) -> Self {
        Self::of_path(path).unwrap_or(if path.contains("/messages") { Self::Messages } else { Self::Chat })
    }

    /// Whether requests may also come over a WebSocket.
    pub fn has_sockets(self) -> bool {
        self == Self::Responses
    }

    /// Whether the gateway can send deltas by handle.
    pub fn continues(self) -> bool {
        self == Self::Responses
    }

    pub fn compacts_natively(self) -> bool {
        self != Self::Chat
    }

    /// Whether it has hosted search.
    pub fn searches(self) -> bool {
        self == search::API
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Messages => "messages",
            Self::Responses => "responses",
            Self::Chat => "chat",
        }
    }

    /// An error of the gateway's own, in the shape that this API's clients expect.
    pub fn error_body(self, status: u16, code: &str, message: &str) -> Json {
        match self {
            Self::Messages => messages::error_body(status, code, message),
            Self::Responses | Self::Chat => {
                let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
                let error = Object::typed(kind).with("message", message).with("param", Json::NULL);
                Object::default().with("error", error.with("code", code)).into()
            }
        }
    }

    pub(crate) fn history_key(self) -> &'static str {
        match self {
            Self::Messages | Self::Chat => "messages",
            Self::Responses => "input",
        }
    }

    pub(crate) fn tools_key(self) -> &'static str {
        "tools"
    }

    pub(crate) fn system_key(self) -> Option<&'static str> {
        match self {
            Self::Messages => Some("system"),
            Self::Responses => Some("instructions"),
            Self::Chat => None,
        }
    }

    /// A history entry for `json`, which may be a bare string that stands for a user message.
    pub(crate) fn entry(self, json: Json) -> Json {
        if json.is_string() { message("user", json).into() } else { json }
    }

    /// A system block for `json`, which may be a bare string.
    pub(crate) fn system_block(self, json: Json) -> Json {
        if json.is_string() { Object::typed("text").with("text", json).into() } else { json }
    }

    pub(crate) fn kind(self, entry: &Object) -> Kind {
        match self {
            Self::Messages => messages::kind(entry),
            Self::Responses => responses::kind(entry),
            Self::Chat => role_kind(entry),
        }
    }

    pub(crate) fn user_message(self, text: &str) -> Json {
        match self {
            Self::Messages | Self::Chat => text_message("user", "text", text).into(),
            Self::Responses => text_message("user", "input_text", text).with("type", "message").into(),
        }
    }

    pub(crate) fn tool_results(self, results: &[ToolResult<'_>]) -> Vec<Json> {
        match self {
            Self::Messages => messages::tool_results(results).into_iter().collect(),
            Self::Responses => results.iter().map(responses::tool_result).collect(),
            Self::Chat => results.iter().map(chat::tool_result).collect(),
        }
    }
}

impl Request {
    pub fn model(&self) -> Option<String> {
        self.fields.string("model")
    }

    pub fn output_limit(&self) -> Option<u64> {
        OUTPUT_LIMITS.iter().find_map(|key| self.fields.count(key))
    }

    /// Changes the limit, if it has one: some backends refuse the field.
    pub(crate) fn set_output_limit(&mut self, limit: u64) {
        if let Some(key) = OUTPUT_LIMITS.iter().find(|key| self.fields.get(key).is_some()) {
            self.fields.set(key, limit);
        }
    }

    /// The fields that are neither part of the prompt nor expected to change from turn to turn.
    pub(crate) fn options(&self) -> impl Iterator<Item = (&Json, Json)> {
        let prompt = [Some(self.api.history_key()), Some(self.api.tools_key()), self.api.system_key()];
        let is_option = move |key: &Json| {
            !prompt.iter().flatten().chain(&OUTPUT_LIMITS).chain(&PER_TURN).any(|name| key.is(name))
        };
        self.fields.members().filter(move |(key, _)| is_option(key)).map(|(key, value)| {
            match key.is("prompt_cache_options") {
                true => (key, value.object().without(&["comparison_response_id"]).into()),
                false => (key, value.clone()),
            }
        })
    }

    /// Whether it only fills the cache or prepares state, and asks for no answer.
    pub fn only_warms(&self) -> bool {
        self.output_limit() == Some(0)
            || self.fields.get("generate") == Some(&Json::FALSE)
            || self.fields.object("prompt_cache_options").get("prewarm") == Some(&Json::TRUE)
    }

    /// Whether it asks the provider to compact the history.
    pub(crate) fn compacts(&self) -> bool {
        self.history.last().is_some_and(|item| item.kind == Kind::CompactionTrigger)
            || (self.api == Api::Messages && self.fields.get("compaction").is_some())
    }

    /// The handle of the reply that it continues, if it carries only what is new.
    pub fn parent(&self) -> Option<String> {
        match self.api {
            Api::Messages => self.fields.object("thread").string("previous_message_id"),
            Api::Responses => self.fields.string("previous_response_id"),
            Api::Chat => None,
        }
    }

    /// Whether its history lives in a conversation object at the provider, which any request would add to.
    pub fn uses_provider_conversation(&self) -> bool {
        self.api == Api::Responses && self.fields.get("conversation").is_some()
    }

    /// Removes what ties it to a thread, handle or socket, and leaves the prompt and options.
    pub fn detach(&mut self) {
        match self.api {
            Api::Messages => self.fields.remove("thread"),
            Api::Responses => responses::detach(&mut self.fields),
            Api::Chat => {}
        }
    }

    /// Removes the wish to have it compared with the reply before it, which is no longer the one before.
    pub(crate) fn forget_comparison(&mut self) {
        self.fields.remove("diagnostics");
        let options = self.fields.object("prompt_cache_options");
        if options.get("comparison_response_id").is_some() {
            self.fields.set("prompt_cache_options", options.without(&["comparison_response_id"]));
        }
    }

    /// Replaces the escaped text of the first system block with what `edit` makes of it, if anything.
    pub(crate) fn edit_system_opening(&mut self, edit: impl FnOnce(&[u8]) -> Option<Vec<u8>>) -> Option<()> {
        let (key, first) = (self.api.system_key()?, self.system.first_mut()?);
        let block = first.json.object();
        let text = Json::from_escaped(&edit(block.get("text")?.escaped()?)?);
        *first = Item::of_kind(Kind::System, block.with("text", text.clone()).into());
        let is_text = self.fields.get(key)?.is_string();
        self.fields
            .set(key, if is_text { text } else { Json::array(self.system.iter().map(|own| &own.json)) });
        Some(())
    }

    /// An assistant turn that the model did not write, in a form that the provider accepts after this request.
    pub(crate) fn assistant_message(&self, text: &str) -> Json {
        match self.api {
            Api::Messages => text_message("assistant", "text", text).into(),
            Api::Responses => text_message("assistant", "output_text", text).with("type", "message").into(),
            Api::Chat => chat::acceptable(message("assistant", text.into()), self),
        }
    }
}

impl Item {
    /// What a message says in words.
    pub(crate) fn text(&self) -> String {
        let message = self.json.object();
        let parts = message.elements("content");
        let of_parts = || ["text", "input_text", "output_text"].map(|kind| text_of(&parts, kind)).concat();
        message.string("content").unwrap_or_else(of_parts)
    }
}

impl Failure {
    /// Whether the same request may succeed in a moment. An exhausted quota comes as 429 too, and will not.
    pub fn is_transient(&self, status: u16) -> bool {
        match self.code.as_deref().unwrap_or_default() {
            "usage_limit_reached" | "usage_not_included" | "insufficient_quota" => false,
            "overloaded_error"
            | "rate_limit_error"
            | "api_error"
            | "rate_limit_exceeded"
            | "server_error"
            | "server_is_overloaded"
            | "compaction_unavailable"
            | "slow_down" => true,
            _ => matches!(status, 408 | 429 | 500 | 502..=504 | 529),
        }
    }
}

fn message(role: &str, content: Json) -> Object {
    Object::default().with("role", role).with("content", content)
}

fn text_message(role: &str, part: &str, text: &str) -> Object {
    message(role, Json::array([&Object::typed(part).with("text", text).into()]))
}

fn role_kind(entry: &Object) -> Kind {
    match entry.text("role").as_deref() {
        Some("system" | "developer") => Kind::System,
        Some("user") => Kind::User,
        Some("assistant") => Kind::Assistant,
        Some("tool" | "function") => Kind::ToolResult,
        _ => Kind::Other,
    }
}

/// The joined `text` of those parts that have this type.
fn text_of(parts: &[Json], kind: &str) -> String {
    parts
        .iter()
        .map(Json::object)
        .filter(|part| part.is("type", kind))
        .filter_map(|part| part.string("text"))
        .collect()
}

/// Tool arguments that travel as JSON inside a string. Text that is no JSON stays a string.
fn arguments(encoded: Option<&Json>) -> Json {
    let Some(encoded) = encoded else { return Object::default().into() };
    let parsed = encoded.text().and_then(|text| Json::parse(text.into_owned().into()).ok());
    parsed.unwrap_or_else(|| encoded.clone())
}

/// The error in a body or an event: nested under `error`, or flat in an event of that type.
pub(crate) fn failure(body: &Object) -> Option<Failure> {
    let error = match body.get("error") {
        Some(text) if text.is_string() => Object::default().with("message", text.clone()),
        Some(nested) if nested.is_object() => nested.object(),
        _ if body.is("type", "error") => body.clone(),
        // The ChatGPT backend's refusals.
        _ if body.members().count() == 1 => {
            Object::default().with("message", body.get("detail").filter(|text| text.is_string())?.clone())
        }
        _ => return None,
    };
    let code = error.object("details").string("error_code").or(error.string("code")).or(error.string("type"));
    Some(Failure { code, message: error.string("message").unwrap_or_default() })
}

/// A reply's content while it arrives.
#[derive(Debug, Clone)]
pub(crate) enum Draft {
    Messages(messages::Draft),
    Responses(responses::Draft),
    Chat(chat::Draft),
}

impl Draft {
    pub fn new(api: Api) -> Self {
        match api {
            Api::Messages => Self::Messages(Default::default()),
            Api::Responses => Self::Responses(Default::default()),
            Api::Chat => Self::Chat(Default::default()),
        }
    }

    pub fn event(&mut self, event: &Object, size: usize, progress: &mut Progress) -> Option<Json> {
        match self {
            Self::Messages(draft) => draft.event(event, size, progress),
            Self::Responses(draft) => draft.event(event, size, progress),
            Self::Chat(draft) => draft.chunk(event, size, progress),
        }
    }

    pub fn whole(&mut self, body: &Object, size: usize, progress: &mut Progress) {
        match self {
            Self::Messages(draft) => draft.whole(body, size, progress),
            Self::Responses(draft) => draft.whole(body, size, progress),
            Self::Chat(draft) => drop(draft.chunk(body, size, progress)),
        }
    }

    pub fn replay(&self, request: &Request) -> Option<Replay> {
        match self {
            Self::Messages(draft) => draft.replay(),
            Self::Responses(draft) => draft.replay(request),
            Self::Chat(draft) => draft.replay(request),
        }
    }

    pub fn output(&self) -> Vec<Json> {
        match self {
            Self::Messages(draft) => draft.output().into_iter().collect(),
            Self::Responses(draft) => draft.output(),
            Self::Chat(_) => Vec::new(),
        }
    }

    pub fn footprint(&self) -> usize {
        match self {
            Self::Messages(draft) => draft.footprint(),
            Self::Responses(draft) => draft.footprint(),
            Self::Chat(draft) => draft.footprint(),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Messages(draft) => draft.text(),
            Self::Responses(draft) => draft.text(),
            Self::Chat(draft) => draft.text(),
        }
    }
}
