//! The routes of asides.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRef, FromRequestParts, Query, State};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;
use sidewire_api::{
    Aside, Ask, AskEvent, Decision, ForkExit, ForkJob, HookCheck, HookOffer, SendBack, SentBack,
};
use sidewire_core::id::SessionId;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Asides, log};
use crate::control::{EVENTS, Operation, Payload, Refused, lines};
use crate::forks::Message;

pub fn routes<S: Clone + Send + Sync + 'static>() -> Vec<Operation<S>>
where
    Arc<Asides>: FromRef<S>,
{
    vec![
        || routes!(list_asides, ask, delete_aside),
        || routes!(take_fork),
        || routes!(end_fork),
        || routes!(follow_aside),
        || routes!(stop_aside),
        || routes!(framed),
        || routes!(send_back),
        || routes!(offer_hooks),
        || routes!(decide),
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Its id, or a unique prefix of it.
    aside: String,
}

/// The aside that the query names.
struct Named(Arc<log::Aside>);

impl<S: Sync> FromRequestParts<S> for Named
where
    Arc<Asides>: FromRef<S>,
{
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refused> {
        let which =
            Query::<Which>::try_from_uri(&parts.uri).map_err(|error| Refused::invalid(error.body_text()))?;
        let asides = Arc::<Asides>::from_ref(state);
        let found = asides.kept.find(&which.aside).await;
        found.map(Self).map_err(|message| Refused(StatusCode::NOT_FOUND, message))
    }
}

/// The asides in memory and the last 100 saved, newest first
#[utoipa::path(get, path = "/asides", responses((status = 200, body = Vec<Aside>)))]
async fn list_asides(State(asides): State<Arc<Asides>>) -> Json<Vec<Aside>> {
    Json(asides.kept.list().await)
}

/// Ask a side question
#[utoipa::path(
    post,
    path = "/asides",
    request_body = Ask,
    responses((status = 200, body = AskEvent, content_type = EVENTS))
)]
async fn ask(State(asides): State<Arc<Asides>>, Payload(ask): Payload<Ask>) -> Result<Response, Refused> {
    asides.ask(ask).await.map(lines).map_err(Refused::invalid)
}

/// An aside from its start
#[utoipa::path(
    get,
    path = "/asides/events",
    params(Which),
    responses((status = 200, body = AskEvent, content_type = EVENTS))
)]
async fn follow_aside(Named(aside): Named) -> Response {
    lines(aside.events(0, None))
}

/// Stop a reply
#[utoipa::path(post, path = "/asides/stop", params(Which), responses((status = 200, body = Aside)))]
async fn stop_aside(Named(aside): Named) -> Json<Aside> {
    aside.stop();
    Json(aside.summary())
}

/// An aside as its agent gets it
///
/// For a client that hands it to the agent itself.
#[utoipa::path(
    get,
    path = "/asides/framed",
    params(Which),
    responses((status = 200, body = String, content_type = "application/json"))
)]
async fn framed(Named(aside): Named) -> Json<String> {
    Json(aside.framed())
}

/// Send an aside to its agent
///
/// The body may be left out.
#[utoipa::path(
    post,
    path = "/asides/send-back",
    params(Which),
    request_body = Option<SendBack>,
    responses((status = 200, body = SentBack))
)]
async fn send_back(
    State(asides): State<Arc<Asides>>,
    Named(aside): Named,
    body: Bytes,
) -> Result<Json<SentBack>, Refused> {
    let wish = (!body.is_empty()).then(|| serde_json::from_slice::<SendBack>(&body)).transpose();
    let text = wish.map_err(|error| Refused::invalid(error.to_string()))?.and_then(|wish| wish.text);
    asides.send_back(&aside, text).await.map(Json).map_err(Refused::invalid)
}

/// Delete an aside, and its saved copy
#[utoipa::path(delete, path = "/asides", params(Which), responses((status = 200, body = Aside)))]
async fn delete_aside(
    State(asides): State<Arc<Asides>>,
    Named(aside): Named,
) -> Result<Json<Aside>, Refused> {
    asides.kept.delete(&aside).await.map(|()| Json(aside.summary())).map_err(failed)
}

fn failed(message: String) -> Refused {
    Refused(StatusCode::INTERNAL_SERVER_ERROR, message)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Ticket {
    /// From the `question` event.
    ticket: String,
}

/// Run the agent's fork for a question while the stream is open
#[utoipa::path(
    post,
    path = "/asides/forks",
    params(Ticket),
    responses((status = 200, body = ForkJob, content_type = EVENTS))
)]
async fn take_fork(
    State(asides): State<Arc<Asides>>,
    Query(which): Query<Ticket>,
) -> Result<Response, Refused> {
    let gone = || Refused(StatusCode::NOT_FOUND, "no question waits for this fork".into());
    let (job, taken) = asides.forks.take(&which.ticket).ok_or_else(gone)?;
    let over = async move {
        taken.over.cancelled().await;
        drop(taken);
    };
    Ok(lines(stream::iter([job]).chain(stream::pending().take_until(over))))
}

/// Report that the agent's fork has ended
#[utoipa::path(post, path = "/asides/forks/exit", request_body = ForkExit, responses((status = 200, description = "Done")))]
async fn end_fork(State(asides): State<Arc<Asides>>, Payload(exit): Payload<ForkExit>) -> Json<()> {
    asides.forks.tell(&exit.ticket, Message::Exit(exit.message));
    Json(())
}

/// Judge a session's reads while the stream is open
#[utoipa::path(
    post,
    path = "/asides/hooks",
    request_body = HookOffer,
    responses((status = 200, body = HookCheck, content_type = EVENTS))
)]
async fn offer_hooks(State(asides): State<Arc<Asides>>, Payload(offer): Payload<HookOffer>) -> Response {
    let checks = asides.permissions.offer(SessionId(offer.session));
    lines(checks.take_until(asides.lifecycle.closing.clone().cancelled_owned()))
}

/// Answer a permission or a check
#[utoipa::path(post, path = "/asides/decisions", request_body = Decision, responses((status = 200, body = Decision)))]
async fn decide(
    State(asides): State<Arc<Asides>>,
    Payload(decision): Payload<Decision>,
) -> Result<Json<Decision>, Refused> {
    match asides.permissions.decide(decision.clone()) {
        true => Ok(Json(decision)),
        false => Err(Refused(StatusCode::NOT_FOUND, "the aside no longer waits for this decision".into())),
    }
}
