//! Effort as a trailing configuration item, the one way to change it that keeps the cache.

use super::Api;
use crate::dialect::request::{Kind, Request};
use crate::model::gpt_version;
use crate::wire::json::{Json, Object};

/// The item that would end `request` at low effort, if the model takes one and is not at or below that already.
pub fn lowered(request: &Request) -> Option<Json> {
    let own =
        request.history.iter().rfind(|item| item.kind == Kind::Configuration).map(|item| item.json.object());
    let (key, item) = match request.api {
        // It needs a beta header, which only an agent that sends such items has.
        Api::Messages => ("output_config", own?),
        Api::Responses => {
            let takes_one = gpt_version(&request.model()?).is_some_and(|(major, _)| major >= 6);
            ("reasoning", own.or(takes_one.then(|| Object::typed("configuration_update")))?)
        }
        Api::Chat => return None,
    };
    let effort = item.object(key).string("effort").or(request.fields.object(key).string("effort"));
    let is_low = matches!(effort.as_deref(), Some("none" | "minimal" | "low"));
    let options = item.object(key).with("effort", "low");
    (!is_low).then(|| item.with(key, options).into())
}
