//! The routes by which launchers, listeners and plug-ins attach an agent.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::Response;
use axum::{Extension, Json};
use futures_util::stream;
use http::StatusCode;
use serde::Deserialize;
use sidewire_api::{
    Attach, Forward, HostSettings, LaunchEvent, Route, RouteRequest, Session, SessionEvent, SessionEventKind,
    SessionReply,
};
use sidewire_core::engine::{Engine, Input};
use sidewire_core::id::{LaunchId, SessionId};

use crate::analyst::Analyst;
use crate::config::Config;
use crate::control::{EVENTS, Payload, Refused, lines};
use crate::feature::aside::Asides;
use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::relay::Mode;
use crate::routes::Routes;

/// Find or register the route for a URL
#[utoipa::path(post, path = "/routes", request_body = RouteRequest, responses((status = 200, body = Route)))]
pub async fn route(
    State(routes): State<Arc<Routes>>,
    State(config): State<Config>,
    Payload(request): Payload<RouteRequest>,
) -> Result<Json<Route>, Refused> {
    routes.resolve(&config.current(), request.url).map(Json).map_err(Refused::invalid)
}

/// Relay this connection's later requests to an origin
#[utoipa::path(post, path = "/forward", request_body = Forward, responses((status = 204, description = "Done")))]
pub async fn forward(
    Extension(mode): Extension<Mode>,
    Payload(forward): Payload<Forward>,
) -> Result<StatusCode, Refused> {
    // A connection that forwards makes no more control calls, so it cannot be set already.
    let _ = mode.set(forward.try_into().map_err(Refused::invalid)?);
    Ok(StatusCode::NO_CONTENT)
}

/// Attach an agent while the stream is open
#[utoipa::path(
    post,
    path = "/launches",
    request_body = Attach,
    responses((status = 200, body = LaunchEvent, content_type = EVENTS))
)]
pub async fn attach(
    State(launches): State<Launches>,
    State(lifecycle): State<Lifecycle>,
    Payload(attach): Payload<Attach>,
) -> Result<Response, Refused> {
    if attach.launch.id.is_empty() || !attach.launch.id.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(Refused::invalid("a launch's id must be letters and digits"));
    }
    Ok(lines(stream::unfold(Some((launches.attach(attach), lifecycle)), async |attached| {
        let (mut attachment, lifecycle) = attached?;
        match lifecycle.closing.run_until_cancelled(attachment.events.recv()).await {
            Some(event) => Some((event?, Some((attachment, lifecycle)))),
            None => lifecycle.stopped_by_user.is_cancelled().then_some((LaunchEvent::Stopping, None)),
        }
    })))
}

#[derive(Deserialize)]
pub struct Which {
    launch: String,
}

/// The arguments that an agent was started with, if they are still known
#[utoipa::path(
    get,
    path = "/launches/arguments",
    params(("launch" = String, Query)),
    responses((status = 200, body = Option<Vec<String>>))
)]
pub async fn arguments(
    State(launches): State<Launches>,
    Query(which): Query<Which>,
) -> Json<Option<Vec<String>>> {
    Json(launches.arguments(&LaunchId(which.launch)))
}

/// What plug-ins need of the configuration
#[utoipa::path(get, path = "/settings", responses((status = 200, body = HostSettings)))]
pub async fn settings(State(config): State<Config>) -> Json<HostSettings> {
    let settings = config.current();
    Json(HostSettings {
        question_mark: settings.aside.question_mark,
        compaction: settings.compaction.mode,
        compaction_threshold: settings.compaction.threshold,
        search: settings.search.for_hosts(),
    })
}

/// What an aside can be about, newest first
#[utoipa::path(get, path = "/sessions", responses((status = 200, body = Vec<Session>)))]
pub async fn sessions(State(analyst): State<Analyst>) -> Json<Vec<Session>> {
    Json(analyst.read(Engine::sessions).await.unwrap_or_default())
}

/// Report what the wire shows late
#[utoipa::path(post, path = "/sessions", request_body = SessionEvent, responses((status = 200, body = SessionReply)))]
pub async fn session(
    State(analyst): State<Analyst>,
    State(asides): State<Arc<Asides>>,
    State(launches): State<Launches>,
    Payload(SessionEvent { session, kind, directory, launch }): Payload<SessionEvent>,
) -> Json<SessionReply> {
    if let Some(launch) = launch.and_then(|id| launches.get(&LaunchId(id))) {
        analyst.post(Input::Opened { launch, named: vec![session.clone()], is_certain: true });
    }
    analyst.post(Input::Session(SessionId(session.clone()), kind, directory));
    let mut misses = Vec::new();
    if matches!(kind, SessionEventKind::Prompt | SessionEventKind::Replied) {
        // By its answer, the engine has judged every reply that the agent has had.
        analyst.read(|_, _| ()).await;
        misses = launches.take_misses(&session);
    }
    Json(SessionReply { sent_back: asides.session_event(SessionId(session), kind).await, misses })
}
