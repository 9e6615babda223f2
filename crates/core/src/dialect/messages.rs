//! Anthropic Messages.

mod caching;
mod clouds;
mod compaction;
mod edits;
mod reply;
mod request;

use super::compacting::Compaction;
use super::delta::Deltas;
use super::failure::Wordings;
use super::reply::Draft;
use super::{Conventions, Dialect, common};
use crate::wire::json::{Json, Object};

pub struct Messages;

impl Dialect for Messages {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("/messages") || clouds::model(path).is_some()
    }

    /// An MCP server has a `/messages` too.
    fn serves_anywhere(&self, path: &str) -> bool {
        path.ends_with("/v1/messages") || clouds::model(path).is_some()
    }

    fn model_in(&self, path: &str) -> Option<String> {
        clouds::model(path)
    }

    fn counts_tokens(&self, path: &str) -> bool {
        path.ends_with("/messages/count_tokens") || clouds::counts_tokens(path)
    }

    fn also_serves(&self, path: &str) -> bool {
        path.contains("/messages") || clouds::counts_tokens(path)
    }

    fn conventions(&self) -> &'static Conventions {
        &common::CONVENTIONS
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::<reply::Blocks>::default()
    }

    fn wordings(&self) -> &'static Wordings {
        &Wordings {
            transient: &["overloaded_error", "rate_limit_error", "api_error", "compaction_unavailable"],
            exhausted: &[],
            overflow: &["prompt is too long", "context limit"],
            billing: &["credit"],
        }
    }

    fn error_body(&self, status: u16, code: &str, text: &str) -> Json {
        let kind = match status {
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let details = Object::default().with("error_code", code);
        Object::typed("error")
            .with("error", Object::typed(kind).with("message", text).with("details", details))
            .into()
    }

    fn deltas(&self) -> Option<&'static dyn Deltas> {
        Some(&Self)
    }

    fn compaction(&self) -> Option<&'static dyn Compaction> {
        Some(&Self)
    }
}
