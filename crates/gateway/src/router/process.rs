//! The routes about the gateway's process: its proof, its stop and its replacement.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode};
use sidewire_api::{Handover, Status, proof};

use super::Monitor;
use crate::control::{EVENTS, Payload, Refused, lines};
use crate::guard::Guard;
use crate::handover::Descriptors;
use crate::lifecycle::Lifecycle;
use crate::sync::lock;

/// What a successor takes over. `None` once the gateway has let go of it.
pub type Succession = Arc<Mutex<Option<Descriptors>>>;

/// Answer x-sidewire-challenge in x-sidewire-proof; needs no token
#[utoipa::path(get, path = "/proof", responses((status = 204, description = "Done")))]
pub async fn proof(State(guard): State<Arc<Guard>>, headers: HeaderMap) -> Response {
    let challenge = headers.get(proof::CHALLENGE).map_or(&[][..], |challenge| challenge.as_bytes());
    (StatusCode::NO_CONTENT, [(proof::ANSWER, guard.prove(challenge))]).into_response()
}

/// Finish open streams and exit
#[utoipa::path(post, path = "/stop", responses((status = 200, body = Status, content_type = EVENTS)))]
pub async fn stop(State(monitor): State<Monitor>, State(lifecycle): State<Lifecycle>) -> Response {
    let status = monitor.status().await;
    lifecycle.stopped_by_user.cancel();
    lifecycle.closing.cancel();
    let drained = stream::once(lifecycle.drained.cancelled_owned()).filter_map(async |()| None);
    lines(stream::iter([status]).chain(drained))
}

/// Pass the address on to a new gateway
#[utoipa::path(post, path = "/handover", request_body = Handover, responses((status = 200, description = "Null")))]
pub async fn handover(
    State(succession): State<Succession>,
    State(Lifecycle { closing, .. }): State<Lifecycle>,
    Payload(successor): Payload<Handover>,
) -> Result<Json<()>, Refused> {
    // Taken, so that two successors cannot both have them.
    let descriptors =
        lock(&succession).take().ok_or_else(|| Refused::invalid("it is being replaced already"))?;
    // In a task of its own, which goes on if the caller hangs up.
    let giving = tokio::task::spawn_blocking(move || {
        let given = descriptors.give(&successor);
        match given {
            Ok(()) => closing.cancel(),
            Err(_) => *lock(&succession) = Some(descriptors).filter(|_| !closing.is_cancelled()),
        }
        given
    });
    let given = giving.await.map_err(std::io::Error::from).flatten();
    given.map(Json).map_err(|error| Refused::invalid(error.to_string()))
}
