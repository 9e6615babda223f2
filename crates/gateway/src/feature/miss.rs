//! The route of the miss explanations.

use axum::Json;
use axum::extract::{FromRef, State};
use sidewire_api::Why;
use utoipa_axum::routes;

use crate::analyst::Analyst;
use crate::control::Operation;

pub fn routes<S: Clone + Send + Sync + 'static>() -> Vec<Operation<S>>
where
    Analyst: FromRef<S>,
{
    vec![|| routes!(misses)]
}

/// The newest cache misses, with their excerpts
#[utoipa::path(get, path = "/misses", responses((status = 200, body = Vec<Why>)))]
async fn misses(State(analyst): State<Analyst>) -> Json<Vec<Why>> {
    Json(analyst.read(|engine, _| engine.misses()).await.unwrap_or_default())
}
