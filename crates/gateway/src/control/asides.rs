//! The control routes for asides.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Query, State as Shared};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::StreamExt;
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;
use sidewire_api::{Aside, Ask, Decision, HookOffer, SentBack};

use super::{Input, Refused, lines};
use crate::feature::aside;
use crate::state::State;

pub fn routes() -> Router<Arc<State>> {
    Router::new()
        .route("/asides", get(list).post(ask))
        .route("/asides/events", get(events))
        .route("/asides/stop", post(stop))
        .route("/asides/framed", get(framed))
        .route("/asides/send-back", post(send_back))
        .route("/asides/hooks", post(hooks))
        .route("/asides/decisions", post(decide))
}

#[derive(Deserialize)]
struct Which {
    aside: String,
}

/// The aside that the query names.
struct Named(Arc<aside::Aside>);

impl FromRequestParts<Arc<State>> for Named {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<State>) -> Result<Self, Refused> {
        let which =
            Query::<Which>::try_from_uri(&parts.uri).map_err(|error| Refused::invalid(error.body_text()))?;
        state.asides.find(&which.aside).map(Self).map_err(|message| Refused(StatusCode::NOT_FOUND, message))
    }
}

async fn list(Shared(state): Shared<Arc<State>>) -> Json<Vec<Aside>> {
    Json(state.asides.list())
}

async fn ask(Shared(state): Shared<Arc<State>>, Input(ask): Input<Ask>) -> Result<Response, Refused> {
    aside::ask(&state, ask).map(lines).map_err(Refused::invalid)
}

async fn events(Named(aside): Named) -> Response {
    lines(aside.events(0, None))
}

async fn stop(Named(aside): Named) -> Json<Aside> {
    aside.stop();
    Json(aside.summary())
}

/// For a plug-in that sends an aside back itself. An event could arrive after the user's next prompt.
async fn framed(Named(aside): Named) -> Json<String> {
    Json(aside::send_back::framed(&aside))
}

async fn send_back(Shared(state): Shared<Arc<State>>, Named(aside): Named) -> Json<SentBack> {
    Json(aside::send_back::send_back(&state, &aside))
}

async fn hooks(Shared(state): Shared<Arc<State>>, Input(offer): Input<HookOffer>) -> Response {
    let checks = state.asides.permissions.offer(offer.session);
    lines(checks.take_until(state.closing.clone().cancelled_owned()))
}

async fn decide(
    Shared(state): Shared<Arc<State>>,
    Input(decision): Input<Decision>,
) -> Result<Json<Decision>, Refused> {
    match state.asides.permissions.decide(decision.clone()) {
        true => Ok(Json(decision)),
        false => Err(Refused(StatusCode::NOT_FOUND, "the aside no longer waits for this decision".into())),
    }
}
