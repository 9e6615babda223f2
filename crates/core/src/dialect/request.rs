//! A request body, split into slices of its own bytes.
//!
//! An agent's next request mostly repeats its last, so [`Request::parse`] first compares each item's bytes with
//! those at the same place in a predecessor, and parses and hashes only what differs. The predecessor changes the
//! work done, never the result.

use std::borrow::Borrow;

use bytes::Bytes;

use super::allowance::Allowance;
use super::layout::{Layout, Nesting};
use super::{Api, Conventions, fields};
use crate::budget::Excess;
use crate::wire::digest::{Digest, Hasher};
use crate::wire::json::{Cursor, Json, Object, SyntaxError, Tape, Value};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("it is not a JSON object: {0}")]
    Syntax(#[from] SyntaxError),
    #[error("it has no `{0}` list")]
    NoHistory(&'static str),
    #[error(transparent)]
    Excess(#[from] Excess),
}

/// The part that an item plays, in any API.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A system or developer message, or a block of the system prompt.
    System,
    /// Tool declarations.
    Tools,
    /// A change of options, such as effort, with no text.
    Configuration,
    User,
    /// Anything the model produced: text, reasoning or a call.
    Assistant,
    ToolResult,
    Compaction,
    CompactionTrigger,
    Other,
}

impl Kind {
    /// Whether it is part of what happened, as opposed to instructions and options.
    pub(crate) fn is_dialogue(self) -> bool {
        !matches!(self, Self::System | Self::Tools | Self::Configuration)
    }
}

/// How to read an API's requests.
pub(crate) trait Requests {
    fn layout(&self) -> Layout;

    fn kind(&self, entry: Value<'_>) -> Kind;

    /// `None` unless `body` has a history where this API has it.
    fn likeness(&self, body: &Object) -> Option<Likeness>;

    /// See [`Request::acting_tools`]. `request` does not forbid tools.
    fn acting_tools(&self, request: &Request) -> Vec<String>;

    /// See [`Request::resumes_work`].
    fn resumes_work(&self, request: &Request) -> bool;
}

/// How much a body looks like a request of some API, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Possible,
    /// Most bodies that say no more than this one are of this API.
    Usual,
    /// It names a model of this API's maker.
    ByModel,
    /// The caller expects this API.
    Hinted,
    /// It has parts that are typical of this API.
    Likely,
    /// It has parts that only this API takes.
    Marked,
    /// No other API has its history there.
    Certain,
}

/// One tool, system block or history entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub json: Json,
    pub digest: Digest,
    pub kind: Kind,
    /// How many of the request's limited cache markers it carries.
    pub markers: u8,
    pub(super) api: Api,
}

impl Item {
    /// A history entry.
    pub(crate) fn new(api: Api, json: Json) -> Self {
        Self::read(api, None, json.clone(), Tape::default().of(&json))
    }

    /// Whether its bytes hold `text`, which must need no escape.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(self.json.bytes(), text.as_bytes()).is_some()
    }

    pub(super) fn of_kind(api: Api, kind: Kind, json: Json) -> Self {
        Self::read(api, Some(kind), json.clone(), Tape::default().of(&json))
    }

    /// `value` is `json` as a tape has read it. Without a `kind`, it is a history entry.
    fn read(api: Api, kind: Option<Kind>, json: Json, value: Value<'_>) -> Self {
        let (conventions, kind) = (api.conventions(), kind.unwrap_or_else(|| api.dialect().kind(value)));
        let markers = conventions.markers.map_or(0, |markers| markers.count(&json));
        Self { digest: conventions.content.digest_of(&json, value), kind, markers, api, json }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub api: Api,
    /// Every top-level member in its order. The history's slot holds null; its entries are in `history`.
    pub fields: Object,
    /// Views of the matching `fields`, which are what gets written. A marker that stands alone is left out.
    pub tools: Vec<Item>,
    pub system: Vec<Item>,
    pub history: Vec<Item>,
    /// The members of the object that the request came inside of, if any. The request's slot holds null.
    pub(crate) wrapper: Option<Object>,
    /// The model that its path names.
    pub(super) path_model: Option<String>,
    /// The starts of a few history entries, where their ids are, with their offsets in the body.
    landmarks: Vec<(usize, Bytes)>,
}

pub struct Section {
    pub name: &'static str,
    pub count: usize,
    pub bytes: usize,
    pub digest: Digest,
}

const LANDMARKS: usize = 8;
const LANDMARK_SIZE: usize = 256;

impl Request {
    pub fn parse(api: Api, body: &Bytes, predecessor: Option<&Request>) -> Result<Self, ParseError> {
        parse_within(api, body, predecessor, &mut Allowance::unlimited())
    }

    /// As a request to `path`, which may name its model.
    pub fn sent_to(self, path: &str) -> Self {
        Self { path_model: self.api.dialect().model_in(path), ..self }
    }

    pub fn to_bytes(&self) -> Bytes {
        let history = Json::array(self.history.iter().map(|item| &item.json));
        let layout = self.api.dialect().layout();
        let mut body = self.fields.clone().with(layout.history, history);
        if let Some((members, wrapper)) = self.wrapper.clone().zip(layout.wrapper) {
            body = members.with(wrapper.key, body);
        }
        Json::from(body).bytes().clone()
    }

    /// Tools, system and history, in the order in which a provider caches them.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.tools.iter().chain(&self.system).chain(&self.history)
    }

    /// How many items and fields it has.
    pub(crate) fn entries(&self) -> usize {
        self.tools.len() + self.system.len() + self.history.len() + self.fields.members().count()
    }

    /// The bytes that holding this request costs.
    pub fn footprint(&self) -> usize {
        let fields: usize = self.fields.members().map(|(_, value)| value.bytes().len()).sum();
        let history: usize = self.history.iter().map(|item| item.json.bytes().len()).sum();
        fields + history + self.items().count() * size_of::<Item>()
    }

    /// How many of this request's landmarks stand at the same place in `body`: a cheap hint for choosing a predecessor.
    pub(crate) fn resemblance(&self, body: &[u8]) -> usize {
        self.landmarks
            .iter()
            .filter(|(offset, bytes)| body.get(*offset..).is_some_and(|rest| rest.starts_with(bytes)))
            .count()
    }

    /// How many leading history entries the two requests share.
    pub(crate) fn shared_history(&self, other: &Request) -> usize {
        self.history.iter().zip(&other.history).take_while(|(a, b)| a.digest == b.digest).count()
    }

    /// The prompt's parts and the options, without any of their text. Instructions and tools count as such also
    /// where an API or an agent puts them into the history.
    pub fn manifest(&self) -> [Section; 4] {
        let of_kind = |kind| self.history.iter().filter(move |item| item.kind == kind);
        let tools = section(
            "tools",
            self.tools.iter().cloned().chain(of_kind(Kind::Tools).flat_map(Item::declarations)),
        );
        let system = section("system", self.system.iter().chain(of_kind(Kind::System)));
        let history = self.history.iter().filter(|item| !matches!(item.kind, Kind::Tools | Kind::System));
        let options = fields::options(self);
        let options = Section {
            name: "options",
            count: options.len(),
            bytes: options.iter().map(|(key, value)| key.bytes().len() + value.bytes().len()).sum(),
            digest: self.options_digest(),
        };
        [options, tools, system, section("history", history)]
    }

    pub(crate) fn options_digest(&self) -> Digest {
        let mut options = fields::options(self);
        options.sort_by_key(|(key, _)| key.bytes());
        Digest::of_parts(options.iter().flat_map(|(key, value)| [key.bytes(), value.bytes()]))
    }

    /// Whether the model has spoken at or after this position.
    pub(crate) fn has_reply_after(&self, position: usize) -> bool {
        self.history.iter().skip(position).any(|item| item.kind == Kind::Assistant)
    }

    pub(crate) fn declares_tools(&self) -> bool {
        !self.tools.is_empty() || self.history.iter().any(|item| item.kind == Kind::Tools)
    }
}

/// As [`Request::parse`], for a request that may be too large.
pub(crate) fn parse_within(
    api: Api,
    body: &Bytes,
    predecessor: Option<&Request>,
    allowance: &mut Allowance,
) -> Result<Request, ParseError> {
    let empty = empty(api);
    let known = predecessor.filter(|request| request.api == api).unwrap_or(&empty);
    let mut reader =
        Reader { request: empty.clone(), known, allowance, tape: Tape::default(), has_history: false };
    let mut cursor = Cursor::new(body);
    cursor.object(|key, cursor| reader.outermost(key, cursor))?;
    let Reader { mut request, has_history, .. } = reader;
    cursor.finish()?;
    if !has_history && request.parent().is_none() && !request.only_warms() {
        return Err(ParseError::NoHistory(api.dialect().layout().history));
    }
    let spread = request.history.iter().step_by(request.history.len() / LANDMARKS + 1);
    let landmark = |entry: &Bytes| {
        Some((body.element_offset(&entry[0])?, entry.slice(..entry.len().min(LANDMARK_SIZE))))
    };
    request.landmarks = spread.filter_map(|item| landmark(item.json.bytes())).collect();
    Ok(request)
}

pub(crate) fn empty(api: Api) -> Request {
    let (fields, tools, system, history, landmarks) = Default::default();
    Request { api, fields, tools, system, history, wrapper: None, path_model: None, landmarks }
}

fn section(name: &'static str, items: impl Iterator<Item = impl Borrow<Item>>) -> Section {
    let (mut count, mut bytes, mut hash) = (0, 0, Hasher::default());
    for item in items {
        (count, bytes) = (count + 1, bytes + item.borrow().json.bytes().len());
        hash.text(item.borrow().digest.as_ref());
    }
    Section { name, count, bytes, digest: hash.finish() }
}

/// Takes a body's members into a request.
struct Reader<'a> {
    request: Request,
    known: &'a Request,
    allowance: &'a mut Allowance,
    tape: Tape,
    has_history: bool,
}

impl Reader<'_> {
    fn member(&mut self, key: Json, cursor: &mut Cursor<'_>) -> Result<(), ParseError> {
        let (api, Self { request, known, allowance, tape, has_history }) = (self.request.api, self);
        let (layout, Conventions { content, markers, .. }) = (api.dialect().layout(), api.conventions());
        let is_marker = |json: &Json| markers.is_some_and(|markers| markers.is_marker(json));
        allowance.count(key.bytes().len())?;
        let mut value;
        let source = (&mut *cursor, &mut **allowance, &mut *tape);
        if key.is(layout.history) {
            let entry = |json: Json, value: Value<'_>| match json.is_string() {
                true => Some(Item::new(api, content.entry(json))),
                false => Some(Item::read(api, None, json, value)),
            };
            (value, request.history) = layout.split(source, Nesting::Flat, &known.history, entry)?;
            (*has_history, value) = (value.is_array() || value.is_string(), Json::NULL);
        } else if key.is(layout.tools) {
            let tool = |json, value: Value<'_>| {
                (!is_marker(&json)).then(|| Item::read(api, Some(Kind::Tools), json, value))
            };
            (value, request.tools) = layout.split(source, layout.tools_in, &known.tools, tool)?;
        } else if layout.is_system(&key) {
            let block = |json: Json, value: Value<'_>| match json.is_string() {
                true => Some(Item::of_kind(api, Kind::System, content.system_block(json))),
                false => (!is_marker(&json)).then(|| Item::read(api, Some(Kind::System), json, value)),
            };
            (value, request.system) = layout.split(source, layout.system_in, &known.system, block)?;
        } else {
            value = allowance.value(cursor, tape)?.0;
        }
        request.fields.push(key, value);
        Ok(())
    }

    /// A member of the body itself, which may turn out to be a wrapper.
    fn outermost(&mut self, key: Json, cursor: &mut Cursor<'_>) -> Result<(), ParseError> {
        if let Some(wrapper) = &mut self.request.wrapper {
            return self.allowance.value(cursor, &mut self.tape).map(|(value, _)| wrapper.push(key, value));
        }
        let wraps = self.request.api.dialect().layout().wrapper.is_some_and(|wrapper| key.is(wrapper.key));
        if !wraps || self.has_history || cursor.peek() != Some(b'{') {
            return self.member(key, cursor);
        }
        self.request.wrapper.insert(std::mem::take(&mut self.request.fields)).push(key, Json::NULL);
        cursor.object(|key, cursor| self.member(key, cursor)).map(drop)
    }
}
