//! OpenAI Responses.

mod caching;
mod compaction;
mod continuation;
mod edits;
mod reply;
mod request;
pub mod search;
mod socket;

use super::compacting::Compaction;
use super::continuation::Continuation;
use super::delta::Deltas;
use super::failure::Wordings;
use super::reply::{Draft, Reply};
use super::socket::Sockets;
use super::{Conventions, Dialect, common, openai};
use crate::wire::json::Json;

pub(super) struct Responses;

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

    fn finished_searches(&self, reply: &Reply) -> u64 {
        search::searches(reply)
    }
}
