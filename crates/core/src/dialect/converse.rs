//! Bedrock's Converse. A block is an object whose one key says what it is.

mod content;
mod edits;
mod fields;
mod points;
mod reply;
mod request;

use super::caching::{Caching, Field};
use super::failure::Wordings;
use super::reply::Draft;
use super::request::{Item, Request};
use super::{Conventions, Dialect, bedrock, common, markers};
use crate::model::Family;
use crate::wire::json::{Json, Object};

const TOOL_CONFIG: &str = "toolConfig";
/// The fields that Bedrock passes on to the model's own API.
const NATIVE: &str = "additionalModelRequestFields";

pub struct Converse;

fn block(key: &str, value: impl Into<Json>) -> Json {
    Object::default().with(key, value).into()
}

fn is_a(block: &Json, key: &str) -> bool {
    block.object().get(key).is_some()
}

fn family(request: &Request) -> &'static Family {
    Family::of(&request.model().unwrap_or_default())
}

impl Dialect for Converse {
    fn serves(&self, path: &str) -> bool {
        self.model_in(path).is_some()
    }

    fn model_in(&self, path: &str) -> Option<String> {
        bedrock::model(path, &bedrock::CONVERSE)
    }

    fn counts_tokens(&self, path: &str) -> bool {
        bedrock::model(path, &bedrock::COUNT).is_some()
    }

    /// InvokeModel's errors are Bedrock's too, whatever the model.
    fn also_serves(&self, path: &str) -> bool {
        self.counts_tokens(path) || bedrock::model(path, &bedrock::INVOKE).is_some()
    }

    fn conventions(&self) -> &'static Conventions {
        &Conventions { fields: &Self, content: &Self, markers: Some(&Self), failure: common::failure }
    }

    fn draft(&self) -> Box<dyn Draft> {
        Box::<reply::Blocks>::default()
    }

    /// Inside a stream, a code starts in lower case.
    fn wordings(&self) -> &'static Wordings {
        &Wordings {
            transient: &[
                "ThrottlingException",
                "ModelNotReadyException",
                "throttlingException",
                "serviceUnavailableException",
                "internalServerException",
                "modelStreamErrorException",
                "modelTimeoutException",
            ],
            exhausted: &["ServiceQuotaExceededException"],
            overflow: &["input is too long", "too many input tokens"],
            billing: &[],
        }
    }

    /// Without the header that names an error, AWS's clients read `code`.
    fn error_body(&self, _status: u16, code: &str, message: &str) -> Json {
        Object::default().with("message", message).with("code", code).into()
    }
}

impl Caching for Converse {
    fn keyed_options(&self) -> &'static [Field] {
        &[
            ("toolConfig.toolChoice", r#"{"auto":{}}"#),
            ("additionalModelRequestFields.thinking.type", r#""disabled""#),
            ("additionalModelRequestFields.thinking.budget_tokens", ""),
            ("additionalModelRequestFields.output_config.effort", r#""high""#),
            ("outputConfig.textFormat", ""),
        ]
    }

    fn adds_blocks(&self, old: &Item, new: &Item) -> bool {
        common::adds_blocks(&markers::unmarked(old), &markers::unmarked(new))
    }

    fn keys_on_images(&self) -> bool {
        true
    }

    fn counts_all_cached(&self, request: &Request) -> bool {
        !points::all(request).is_empty()
    }

    fn omits_zeros(&self, request: &Request) -> bool {
        family(request).is_claude
    }
}
