//! Compaction is asked for with a field, and its result is a signed block.

use bytes::Bytes;

use super::Messages;
use crate::dialect::common::{CLOUD_VERSION, has_text, message, sole_compaction};
use crate::dialect::compacting::{Compaction, Restate};
use crate::dialect::reply::Reply;
use crate::dialect::request::Request;
use crate::wire::json::{Json, Object};

impl Compaction for Messages {
    fn is_asked(&self, request: &Request) -> bool {
        request.fields.get("compaction").is_some()
    }

    /// Vertex and InvokeModel refuse a field or a feature that they do not know.
    fn is_offered(&self, request: &Request) -> bool {
        request.fields.get(CLOUD_VERSION).is_none()
    }

    /// `prompt` replaces the provider's.
    fn request(&self, span: &Request, prompt: Option<&str>) -> Bytes {
        let (mut request, mut wish) = (span.clone(), Object::typed("summarize"));
        prompt.into_iter().for_each(|prompt| wish.set("instructions", prompt));
        request.fields =
            request.fields.without(&["context_management", "stop_sequences"]).with("compaction", wish);
        request.to_bytes()
    }

    fn feature(&self) -> (&'static str, &'static str) {
        ("anthropic-beta", "compact-2026-09-04")
    }

    fn replay_needs_feature(&self) -> bool {
        true
    }

    fn result(&self, reply: &Reply) -> Option<Json> {
        let block = sole_compaction(reply.output().first()?.object().elements("content"))?;
        let has = |key| has_text(&block, key);
        (has("signature") && (has("content") || has("encrypted_content")))
            .then(|| message("assistant", Json::array([&block])).into())
    }

    /// Anthropic's block must come first.
    fn restate(&self) -> Option<Restate> {
        None
    }
}
