//! What is inside an item: its words, calls, images and tool declarations.

use super::caching::Count;
use super::common::canonical;
use super::reply::{Reply, ToolCall};
use super::request::{Item, Kind, Request};
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Value};

/// How deep a schema is searched for a change of key order.
const SCHEMA_DEPTH: u8 = 32;

/// Makes new escaped text of the old, or leaves it alone.
pub(crate) type TextEdit = fn(&[u8]) -> Option<Vec<u8>>;

/// Most of these are explained at the [`Item`] method of the same name.
pub(crate) trait Content {
    /// A history entry for `json`, which may be a bare string that stands for a user message.
    fn entry(&self, json: Json) -> Json {
        json
    }

    /// A system block for `json`, which may be a bare string.
    fn system_block(&self, json: Json) -> Json {
        json
    }

    /// Two items have one digest when they reach the model as the same thing.
    fn digest(&self, item: &Json) -> Digest;

    /// The same, for an item that has just been read as `value`.
    fn digest_of(&self, item: &Json, _value: Value<'_>) -> Digest {
        self.digest(item)
    }

    fn digest_in_any_key_order(&self, item: &Json) -> Digest {
        self.digest(&canonical::in_key_order(item, SCHEMA_DEPTH))
    }

    fn texts(&self, message: &Json) -> Vec<String>;

    /// The text of a system block. `None` for a message.
    fn block_text(&self, item: &Json) -> Option<String> {
        item.object().string("text")
    }

    /// Edits the text of the first system block. `None` if nothing changed.
    fn edit_system_opening(&self, _request: &mut Request, _edit: TextEdit) -> Option<()> {
        None
    }

    fn call_ids(&self, entry: &Json) -> Vec<Json>;

    fn has_image(&self, item: &Item) -> bool;

    fn has_reasoning(&self, item: &Item) -> bool;

    fn tool_name(&self, tool: &Json) -> Option<String>;

    fn is_deferred(&self, _tool: &Item) -> bool {
        false
    }

    fn declares_deferred(&self, _entry: &Item) -> bool {
        false
    }

    fn declarations(&self, _entry: &Json) -> Vec<Json> {
        Vec::new()
    }

    /// `call` as the agent's own tool would take it, or `None` if `request` declares no such tool. A parameter
    /// that the declaration lacks is dropped: the agent's permission hooks would not know to judge it.
    fn declared_call(&self, request: &Request, call: &ToolCall) -> Option<ToolCall>;

    fn count(&self, _reply: &Reply) -> Count {
        Count::Prompt
    }
}

impl Item {
    fn content(&self) -> &'static dyn Content {
        self.api.conventions().content
    }

    /// The texts of a message, one for each of its parts that is words.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.content().texts(&self.json)
    }

    /// What a message says in words.
    pub(crate) fn text(&self) -> String {
        self.texts().concat()
    }

    /// The words of a message or system block, if it has any.
    pub(crate) fn words(&self) -> String {
        self.content().block_text(&self.json).unwrap_or_else(|| self.text())
    }

    /// Equal for items that differ only in the order of keys, even inside schemas and arguments.
    pub(crate) fn digest_in_any_key_order(&self) -> Digest {
        self.content().digest_in_any_key_order(&self.json)
    }

    /// The ids of the calls that an entry makes or answers.
    pub(crate) fn call_ids(&self) -> Vec<Json> {
        self.content().call_ids(&self.json)
    }

    pub(crate) fn has_image(&self) -> bool {
        self.content().has_image(self)
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.kind == Kind::Assistant && self.content().has_reasoning(self)
    }

    pub(crate) fn tool_name(&self) -> Option<String> {
        self.content().tool_name(&self.json)
    }

    /// A deferred tool is not in the prompt until a result refers to it.
    pub(crate) fn is_deferred(&self) -> bool {
        self.content().is_deferred(self)
    }

    /// Whether a history entry declares tools of which some are deferred.
    pub(crate) fn declares_deferred(&self) -> bool {
        self.kind == Kind::Tools && self.content().declares_deferred(self)
    }

    /// The declarations in a history entry that holds tools.
    pub(crate) fn declarations(&self) -> Vec<Self> {
        let tools = self.content().declarations(&self.json).into_iter();
        tools.map(|json| Self::of_kind(self.api, Kind::Tools, json)).collect()
    }
}
