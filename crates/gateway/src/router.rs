//! The control API: its routes, the handles that they can ask for, and the OpenAPI document that follows from them.

mod launch;
mod prices;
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
use crate::control::{Operation, Refused};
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

fn operations() -> Vec<Operation<Handles>> {
    let general: Vec<Operation<Handles>> = vec![
        || routes!(process::proof),
        || routes!(process::stop),
        || routes!(process::handover),
        || routes!(status::status),
        || routes!(status::context),
        || routes!(status::activity),
        || routes!(status::quota),
        || routes!(status::metrics),
        || routes!(prices::offer),
        || routes!(launch::route),
        || routes!(launch::forward),
        || routes!(launch::attach),
        || routes!(launch::arguments),
        || routes!(launch::settings),
        || routes!(launch::sessions, launch::session),
    ];
    [general, aside::routes(), checkpoint::routes(), miss::routes(), search::routes(), warm::routes()]
        .concat()
}

/// The connection checks the token before any route runs.
pub fn router(handles: Handles) -> Router {
    let unknown = async || {
        Refused(StatusCode::NOT_FOUND, "the running gateway does not know this call; if it is older than this program, replace it with `sidewire restart`".into())
    };
    let served = |operation: Operation<Handles>| Router::from(OpenApiRouter::new().routes(operation()));
    let routes = operations().into_iter().map(served).fold(Router::new(), Router::merge);
    Router::new().nest(PREFIX, routes).fallback(unknown).with_state(handles)
}

/// The plug-ins' types are generated from it.
pub fn openapi() -> Value {
    let empty = OpenApiRouter::with_openapi(Document::openapi());
    let described = operations().into_iter().fold(empty, |all, operation| all.routes(operation()));
    let mut document = json!(described.into_openapi());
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
