//! OpenAI Responses.

mod caching;
mod compaction;
mod continuation;
mod edits;
mod reply;
mod request;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};

use super::compacting::Compaction;
use super::delta::Deltas;
use super::failure::Wordings;
use super::reply::Draft;
use super::stored::Continuation;
use super::{Conventions, Dialect, Sockets, common, openai};
use crate::wire::json::Json;

pub struct Responses;

impl Dialect for Responses {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("/responses") || self.is_standalone(path)
    }

    fn conventions(&self) -> &'static Conventions {
        &common::CONVENTIONS
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::<reply::Output>::default()
    }

    fn wordings(&self) -> &'static Wordings {
        &openai::WORDINGS
    }

    fn error_body(&self, status: u16, code: &str, message: &str) -> Json {
        openai::error_body(status, code, message)
    }

    fn deltas(&self) -> Option<&'static dyn Deltas> {
        Some(&Self)
    }

    fn continuation(&self) -> Option<&'static dyn Continuation> {
        Some(&Self)
    }

    fn compaction(&self) -> Option<&'static dyn Compaction> {
        Some(&Self)
    }

    fn sockets(&self) -> Option<&'static dyn Sockets> {
        Some(&Self)
    }

    fn searches(&self) -> bool {
        true
    }
}

impl Sockets for Responses {
    fn to_http(&self, headers: &mut HeaderMap) {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if headers.get("openai-beta").is_some_and(|beta| beta.as_bytes().starts_with(b"responses_websockets"))
        {
            headers.remove("openai-beta");
        }
    }
}
