//! Gemini's `generateContent`: at its own API, on Vertex, and inside Code Assist's wrapper.

mod content;
mod edits;
mod fields;
mod reply;
mod request;

use super::caching::{Caching, Field};
use super::failure::Wordings;
use super::reply::Draft;
use super::request::{Item, Request};
use super::{Conventions, Dialect, common, google};
use crate::wire::json::{Json, Object};

const METHODS: [&str; 2] = ["generateContent", "streamGenerateContent"];
/// Code Assist's methods are called on this, and not on a model.
const CODE_ASSIST: &str = "v1internal";
/// Names an explicit cache, which stands for the start of the prompt.
const CACHE: &str = "cachedContent";
const CALL: &str = "functionCall";
const RESULT: &str = "functionResponse";
const SIGNATURE: &str = "thoughtSignature";

pub struct Gemini;

/// A request may spell each name in snake case too.
fn is_spelling(key: &Json, name: &str) -> bool {
    spells(key.escaped().unwrap_or_default(), name) || key.is(name)
}

fn spells(key: &[u8], name: &str) -> bool {
    let letters = key.iter().filter(|&&byte| byte != b'_');
    letters.map(u8::to_ascii_lowercase).eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}

/// A member in either spelling.
fn member(object: &Object, name: &str) -> Option<Json> {
    let mut present = object.members().filter(|(_, value)| **value != Json::NULL);
    present.find(|(key, _)| is_spelling(key, name)).map(|(_, value)| value.clone())
}

/// The members of such a member.
fn inside(object: &Object, name: &str) -> Object {
    member(object, name).map(|value| value.object()).unwrap_or_default()
}

fn parts(content: &Json) -> Vec<Object> {
    content.object().elements("parts").iter().map(Json::object).collect()
}

fn is_thought(part: &Object) -> bool {
    part.get("thought") == Some(&Json::TRUE)
}

fn turn(role: &str, parts: impl IntoIterator<Item = Object>) -> Json {
    let parts = Vec::from_iter(parts.into_iter().map(Json::from));
    Object::default().with("role", role).with("parts", Json::array(&parts)).into()
}

impl Dialect for Gemini {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("Content") && google::resource(path, &METHODS).is_some()
    }

    fn model_in(&self, path: &str) -> Option<String> {
        google::resource(path, &METHODS).filter(|name| name != CODE_ASSIST)
    }

    fn counts_tokens(&self, path: &str) -> bool {
        google::resource(path, &["countTokens"]).is_some()
    }

    fn also_serves(&self, path: &str) -> bool {
        [CODE_ASSIST, "/v1beta/models", "/cachedContents", "/publishers/google/"]
            .iter()
            .any(|it| path.contains(it))
    }

    fn conventions(&self) -> &'static Conventions {
        &Conventions { fields: &Self, content: &Self, markers: None, failure: common::failure }
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::<reply::Parts>::default()
    }

    fn wordings(&self) -> &'static Wordings {
        &Wordings {
            transient: &["RESOURCE_EXHAUSTED", "UNAVAILABLE", "INTERNAL", "DEADLINE_EXCEEDED"],
            exhausted: &[],
            overflow: &["exceeds the maximum number of tokens", "the model only supports up to"],
            billing: &[],
        }
    }

    fn error_body(&self, status: u16, code: &str, message: &str) -> Json {
        google::error_body(status, code, message)
    }
}

impl Caching for Gemini {
    /// No option of generation is known to be among them.
    fn keyed_options(&self) -> &'static [Field] {
        &[(CACHE, ""), ("cached_content", "")]
    }

    fn adds_blocks(&self, old: &Item, new: &Item) -> bool {
        old.kind == new.kind && parts(&new.json).starts_with(&parts(&old.json))
    }

    fn counts_all_cached(&self, request: &Request) -> bool {
        member(&request.fields, CACHE).is_some()
    }
}
