//! The top-level fields that mean the same wherever they are accepted.

use std::time::Duration;

use super::{Common, hosted, markers};
use crate::dialect::caching::Field;
use crate::dialect::fields::Fields;
use crate::dialect::request::Request;
use crate::endpoint::{SOCKET_NOTES, TURN_STATE};
use crate::model::{Family, Lifetime};
use crate::wire::json::{Json, Object};

const OUTPUT_LIMITS: [&str; 3] = ["max_tokens", "max_output_tokens", "max_completion_tokens"];
const PER_TURN: [&str; 6] =
    ["metadata", "client_metadata", "diagnostics", "store", "stream", "stream_options"];
const CACHE_OPTIONS: &str = "prompt_cache_options";
/// Asks to have the request compared with an earlier reply's.
const COMPARISON: &str = "comparison_response_id";
const LIVE_SEARCH: &str = "external_web_access";
/// Pays for one retry of a refused request, and is valid only with that request's body.
const CREDIT: &str = "fallback_credit_token";

impl Fields for Common {
    fn model(&self, fields: &Object) -> Option<String> {
        fields.string("model")
    }

    fn output_limit(&self, fields: &Object) -> Option<u64> {
        OUTPUT_LIMITS.iter().find_map(|key| fields.count(key))
    }

    fn set_output_limit(&self, fields: &mut Object, limit: u64) {
        if let Some(key) = OUTPUT_LIMITS.iter().find(|key| fields.get(key).is_some()) {
            fields.set(key, limit);
        }
    }

    fn lasting(&self, key: &Json, value: &Json) -> Option<Json> {
        if key.is(CACHE_OPTIONS) {
            return Some(value.object().without(&[COMPARISON]).into());
        }
        (!OUTPUT_LIMITS.iter().chain(&PER_TURN).any(|name| key.is(name))).then(|| value.clone())
    }

    fn only_warm(&self, fields: &Object) -> bool {
        fields.get("generate") == Some(&Json::FALSE)
            || fields.object(CACHE_OPTIONS).get("prewarm") == Some(&Json::TRUE)
    }

    fn forbid_tools(&self, fields: &Object) -> bool {
        fields.is(hosted::CHOICE, "none") || fields.object(hosted::CHOICE).is("type", "none")
    }

    fn client_notes(&self, fields: &Object) -> Object {
        fields.object("client_metadata")
    }

    fn isolate(&self, fields: &mut Object) {
        leave_container(fields);
        forget_comparison(fields);
        fields.remove(CREDIT);
        SOCKET_NOTES.iter().for_each(|key| fields.remove(key));
        let notes = self.client_notes(fields);
        if notes.get(TURN_STATE).is_some() {
            fields.set("client_metadata", notes.without(&[TURN_STATE]));
        }
    }

    fn effort(&self, fields: &Object) -> Option<String> {
        let nested =
            ["output_config", "reasoning"].iter().find_map(|key| fields.object(key).string("effort"));
        nested.or_else(|| fields.string("reasoning_effort"))
    }

    fn service_tier(&self, fields: &Object) -> Option<String> {
        fields.string("service_tier")
    }

    fn reasoning_summary(&self, fields: &Object) -> Option<String> {
        fields.object("reasoning").string("summary")
    }

    fn live_search(&self, request: &Request) -> Option<bool> {
        let tool = request.tools.iter().rfind(|tool| tool.mentions(LIVE_SEARCH))?.json.object();
        Some(*tool.get(LIVE_SEARCH)? == Json::TRUE)
    }

    fn user(&self, fields: &Object) -> Option<String> {
        fields.object("metadata").string("user_id")
    }

    fn cache_keys(&self) -> &'static [Field] {
        &[("prompt_cache_key", "")]
    }

    fn affinities(&self) -> &'static [Field] {
        &[("metadata.user_id", ""), ("session_id", ""), ("user", "")]
    }

    fn cache_lifetime(&self, request: &Request, model: &str) -> Option<Duration> {
        let fields = &request.fields;
        let minutes = match Family::of(model).lifetime? {
            Lifetime::ByOption { long, .. } if fields.object(CACHE_OPTIONS).is("ttl", "12h") => long,
            Lifetime::ByRetention { short, .. } if fields.is("prompt_cache_retention", "in_memory") => short,
            Lifetime::ByOption { usual, .. } | Lifetime::ByRetention { usual, .. } => usual,
            Lifetime::ByMarker { usual, long } => {
                if markers::newest(request)?.object().is("ttl", "1h") {
                    long
                } else {
                    usual
                }
            }
        };
        Some(Duration::from_mins(minutes))
    }
}

/// Removes the name of the agent's container. Its skills stay, since they are part of the prompt.
fn leave_container(fields: &mut Object) {
    match fields.object("container").without(&["id"]) {
        rest if rest.members().count() > 0 => fields.set("container", rest),
        _ => fields.remove("container"),
    }
}

/// Removes the wish to have a request compared with the reply before it, which is no longer the one before.
fn forget_comparison(fields: &mut Object) {
    fields.remove("diagnostics");
    let options = fields.object(CACHE_OPTIONS);
    if options.get(COMPARISON).is_some() {
        fields.set(CACHE_OPTIONS, options.without(&[COMPARISON]));
    }
}
