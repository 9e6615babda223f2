//! The top-level fields.

use std::time::Duration;

use super::{Converse, NATIVE, points};
use crate::dialect::common::CONVENTIONS;
use crate::dialect::fields::Fields;
use crate::dialect::request::Request;
use crate::model::{Family, Lifetime};
use crate::wire::json::{Json, Object};

pub(super) const INFERENCE: &str = "inferenceConfig";
pub(super) const LIMIT: &str = "maxTokens";

impl Fields for Converse {
    /// Some clients repeat the path's, and a saved body may have it.
    fn model(&self, fields: &Object) -> Option<String> {
        fields.string("modelId")
    }

    fn output_limit(&self, fields: &Object) -> Option<u64> {
        fields.object(INFERENCE).count(LIMIT)
    }

    fn set_output_limit(&self, fields: &mut Object, limit: u64) {
        if self.output_limit(fields).is_some() {
            fields.set(INFERENCE, fields.object(INFERENCE).with(LIMIT, limit));
        }
    }

    fn lasting(&self, key: &Json, value: &Json) -> Option<Json> {
        match key.is(INFERENCE) {
            true => Some(value.object().without(&[LIMIT]).into()),
            false => (!key.is("requestMetadata")).then(|| value.clone()),
        }
    }

    fn effort(&self, fields: &Object) -> Option<String> {
        CONVENTIONS.fields.effort(&fields.object(NATIVE))
    }

    fn service_tier(&self, fields: &Object) -> Option<String> {
        fields.object("serviceTier").string("type")
    }

    fn cache_lifetime(&self, request: &Request, model: &str) -> Option<Duration> {
        let Lifetime::ByMarker { usual, long } = Family::of(model).lifetime? else { return None };
        let is_long = points::all(request).last()?.object().object(points::KEY).is("ttl", "1h");
        Some(Duration::from_mins(if is_long { long } else { usual }))
    }
}
