//! The control API: its routes, the handles that they can ask for, and the OpenAPI document that follows from them.

mod launch;
mod process;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::extract::FromRef;
use http::StatusCode;
use serde_json::{Value, json};
use sidewire_api::{PREFIX, Redirect, Refusal};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::process::Succession;
pub use self::status::Monitor;
use crate::analyst::Analyst;
use crate::config::Config;
use crate::control::Refused;
use crate::feature::aside::{self, Asides};
use crate::feature::search::{self, Searches};
use crate::feature::{checkpoint, miss, warm};
use crate::guard::Guard;
use crate::host_requests::HostRequests;
use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;
use crate::routes::Routes;
use crate::sink::metrics::Metrics;

/// A handler names the ones that it needs, and never gets this whole.
#[derive(Clone, FromRef)]
pub struct Handles {
    pub guard: Arc<Guard>,
    pub config: Config,
    pub lifecycle: Lifecycle,
    pub succession: Succession,
    pub monitor: Monitor,
    pub metrics: Arc<Metrics>,
    pub routes: Arc<Routes>,
    pub launches: Launches,
    pub analyst: Analyst,
    pub provider: ProviderClient,
    pub host_requests: HostRequests,
    pub asides: Arc<Asides>,
    pub searches: Arc<Searches>,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "sidewire control API", version = "1"),
    security(("token" = [])),
    components(schemas(Redirect, Refusal))
)]
struct Document;

fn all() -> OpenApiRouter<Handles> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(process::proof))
        .routes(routes!(process::stop))
        .routes(routes!(process::handover))
        .routes(routes!(status::status))
        .routes(routes!(status::context))
        .routes(routes!(status::activity))
        .routes(routes!(status::metrics))
        .routes(routes!(launch::route))
        .routes(routes!(launch::forward))
        .routes(routes!(launch::attach))
        .routes(routes!(launch::settings))
        .routes(routes!(launch::session))
        .merge(aside::routes())
        .merge(checkpoint::routes())
        .merge(miss::routes())
        .merge(search::routes())
        .merge(warm::routes())
}

/// The connection checks the token before any route runs.
pub fn router(handles: Handles) -> Router {
    let unknown = async || {
        Refused(StatusCode::NOT_FOUND, "the running gateway does not know this call; if it is older than this program, replace it with `sidewire restart`".into())
    };
    Router::new().nest(PREFIX, all().into()).fallback(unknown).with_state(handles)
}

/// The plug-ins' types are generated from it.
pub fn openapi() -> Value {
    let mut document = json!(all().into_openapi());
    document["info"] = json!({"title": document["info"]["title"], "version": document["info"]["version"]});
    document["servers"] = json!([{"url": PREFIX}]);
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    let refusal = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut()) {
        if let Some(Value::Object(answer)) = operation["responses"].get_mut("200") {
            answer.entry("description").or_insert("The answer".into());
        }
        operation["responses"]["default"] = json!({"description": "A refusal", "content": refusal});
    }
    document
}
