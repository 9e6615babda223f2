//! The values that pass between the stages of an exchange. Each API turns a [`Request`] into a
//! [`Reading`], and an [`Answer`] into a [`Reply`].

use axum::http::HeaderMap;
use serde_json::Value;

use crate::cache::Bill;
use crate::json::Json;
use crate::options::Options;
use crate::plan::Plan;
use crate::prompt::Prompt;
use crate::seal::Seal;
use crate::turn::Turn;

pub(crate) struct Request<'a> {
    pub body: &'a Json,
    pub headers: &'a HeaderMap,
    pub account: &'a str,
    pub options: &'a Options,
}

impl Request<'_> {
    pub fn model(&self) -> &str {
        self.body["model"].str()
    }

    /// No cache entry is shared across accounts or models.
    pub fn scope(&self) -> String {
        format!("{:?} {:?}", self.account, self.model())
    }
}

/// A request that was accepted.
pub(crate) struct Reading {
    pub prompt: Prompt,
    pub plan: Plan,
    pub max_output: Option<u64>,
    /// What the reply's thinking is bound to.
    pub seal: Seal,
    /// The reported `input_transformations`.
    pub transformations: Vec<Value>,
}

pub(crate) struct Answer<'a> {
    /// The stem of every id in the reply.
    pub id: &'a str,
    pub body: &'a Json,
    pub reading: &'a Reading,
    pub turn: &'a Turn,
    pub bill: Bill,
}

/// A reply in both of its forms.
pub(crate) struct Reply {
    pub events: Vec<Event>,
    pub whole: Value,
}

pub(crate) struct Event {
    pub name: Option<String>,
    pub data: String,
    /// The event is a delta of the answer's text.
    pub is_text: bool,
}

impl Event {
    /// An event that is named after its `type`, if it has one.
    pub fn new(data: Value) -> Self {
        Self { name: data["type"].as_str().map(str::to_owned), data: data.to_string(), is_text: false }
    }

    pub fn named(name: &str, data: &Value) -> Self {
        Self { name: Some(name.to_owned()), data: data.to_string(), is_text: false }
    }

    /// `Null` for `[DONE]`.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.data).unwrap_or_default()
    }

    pub fn text(data: Value) -> Self {
        Self { is_text: true, ..Self::new(data) }
    }
}

/// Cuts text into deltas: at least two where it has two characters, and at most 64.
pub(crate) fn deltas(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    let size = characters.len().div_ceil(2).clamp(1, 8).max(characters.len().div_ceil(64));
    characters.chunks(size).map(String::from_iter).collect()
}
