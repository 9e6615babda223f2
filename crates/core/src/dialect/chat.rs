//! OpenAI Chat Completions, and its many imitations.

mod edits;
mod reply;
mod request;

use super::caching::{Caching, Field};
use super::failure::Wordings;
use super::reply::Draft;
use super::{Conventions, Dialect, common, openai};
use crate::wire::json::Json;

const REASONING: &str = "reasoning_content";

pub struct Chat;

impl Dialect for Chat {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("/chat/completions")
    }

    /// Azure's older path names a deployment.
    fn model_in(&self, path: &str) -> Option<String> {
        path.split_once("/deployments/")?.1.split('/').next().map(common::decoded)
    }

    fn conventions(&self) -> &'static Conventions {
        &common::CONVENTIONS
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::<reply::Choice>::default()
    }

    fn wordings(&self) -> &'static Wordings {
        &openai::WORDINGS
    }

    fn error_body(&self, status: u16, code: &str, message: &str) -> Json {
        openai::error_body(status, code, message)
    }
}

impl Caching for Chat {
    fn keyed_options(&self) -> &'static [Field] {
        &openai::KEYED_OPTIONS
    }
}
