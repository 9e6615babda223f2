//! Claude in a cloud: Messages with the model in the path and the API's version in the body.

use axum::http::HeaderMap;

use crate::fault::{Fault, refuse_if};
use crate::json::Json;

/// Anthropic's newer SDKs send this in every cloud, in place of the cloud's own version.
const COMMON_VERSION: &str = "2026-10-21";

/// The Messages request that `body` stands for. `model` is Anthropic's name for it.
pub(crate) fn messages(body: Json, model: &str, version: &str) -> Result<Json, Fault> {
    refuse_if(body["model"].is_set(), "model: Extra inputs are not permitted")?;
    let given = &body["anthropic_version"];
    refuse_if(!given.is_set(), "anthropic_version: Field required")?;
    refuse_if(
        ![version, COMMON_VERSION].contains(&given.str()),
        format_args!("Invalid API version: {}", given.str()),
    )?;
    Ok(body.without("anthropic_version").with("model", Json::string(model)))
}

pub(crate) fn vertex(body: Json, model: &str) -> Result<Json, Fault> {
    messages(body, &model.trim_end_matches("@default").replace('@', "-"), "vertex-2023-10-16")
}

/// Counting has a path of its own, so here the model is in the body.
pub(crate) fn vertex_count(body: Json) -> Json {
    body.without("anthropic_version")
}

pub(crate) fn move_betas(body: Json, headers: &mut HeaderMap) -> Result<Json, Fault> {
    for beta in body["anthropic_beta"].items() {
        headers
            .append("anthropic-beta", beta.str().parse().map_err(|_| Fault::invalid("invalid beta flag"))?);
    }
    Ok(body.without("anthropic_beta"))
}
