//! The control routes for misses, metrics and keep-warm.

use std::sync::Arc;

use axum::Json;
use axum::extract::State as Shared;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use sidewire_api::{Activity, Conversation, Warm, Why};

use super::{Input, Refused};
use crate::sink::metrics;
use crate::state::State;
use sidewire_core::settings::cap_in_dollars;

pub async fn activity(Shared(state): Shared<Arc<State>>) -> Json<Vec<Activity>> {
    let settings = state.settings();
    Json(state.analyst.call(move |registry| registry.activity(&settings)).await.unwrap_or_default())
}

pub async fn misses(Shared(state): Shared<Arc<State>>) -> Json<Vec<Why>> {
    Json(state.analyst.call(|registry| registry.misses()).await.unwrap_or_default())
}

pub async fn metrics(Shared(state): Shared<Arc<State>>) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, metrics::CONTENT_TYPE)],
        state.analyst.call(|registry| registry.metrics()).await.unwrap_or_default(),
    )
}

pub async fn warm(
    Shared(state): Shared<Arc<State>>,
    Input(wish): Input<Warm>,
) -> Result<Json<Conversation>, Refused> {
    wish.max_usd.map(cap_in_dollars).transpose().map_err(Refused::invalid)?;
    let (settings, launches) = (state.settings(), state.launches.clone());
    let outcome = state.analyst.call(move |registry| registry.wish_warm(wish, &settings, &launches)).await;
    outcome
        .unwrap_or_else(|| Err("the gateway failed; see `sidewire status`".into()))
        .map(Json)
        .map_err(Refused::invalid)
}
