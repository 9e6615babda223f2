//! The control API's routes. The server has checked the token before any of them runs.

mod asides;
mod cache;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Query, State as Shared};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures_util::{Stream, StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use sidewire_api::{
    Browse, Checkpoint, Compact, ContextViews, Forward, Handover, HostSettings, Launch, LaunchEvent, PREFIX,
    Refusal, Route, RouteRequest, Search, SessionEvent, SessionEventKind, SessionReply, Status,
};

use crate::connection::Mode;
use crate::registry::Outcome;
use crate::state::{State, lock};
use crate::{compaction, search};

const CHECKPOINT_LIMIT: usize = 16 << 20;

pub fn router(state: Arc<State>) -> Router {
    let routes = Router::new()
        .route("/status", get(status))
        .route("/routes", post(route))
        .route("/forward", post(forward))
        .route("/launches", post(attach))
        .route("/settings", get(settings))
        .route("/sessions", post(session))
        .route("/context", get(context))
        .route("/compactions", post(compact).layer(DefaultBodyLimit::max(CHECKPOINT_LIMIT)))
        .route("/checkpoints", post(checkpoint).layer(DefaultBodyLimit::max(CHECKPOINT_LIMIT)))
        .route("/searches", post(search))
        .route("/browse", post(browse))
        .route("/activity", get(cache::activity))
        .route("/misses", get(cache::misses))
        .route("/metrics", get(cache::metrics))
        .route("/warm", post(cache::warm))
        .merge(asides::routes())
        .route("/handover", post(handover))
        .route("/stop", post(stop));
    let unknown = async || {
        Refused(StatusCode::NOT_FOUND, "the running gateway does not know this call; if it is older than this program, replace it with `sidewire restart`".into())
    };
    Router::new().nest(PREFIX, routes).fallback(unknown).with_state(state)
}

pub struct Refused(pub StatusCode, pub String);

impl Refused {
    fn invalid(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, Json(Refusal { message: self.1 })).into_response()
    }
}

/// A JSON body, refused in the API's own shape if it is malformed.
struct Input<T>(T);

impl<S: Send + Sync, T> FromRequest<S> for Input<T>
where
    Json<T>: FromRequest<S, Rejection = JsonRejection>,
{
    type Rejection = Refused;

    async fn from_request(request: axum::extract::Request, state: &S) -> Result<Self, Refused> {
        let Json(value) = Json::from_request(request, state)
            .await
            .map_err(|error| Refused(error.status(), error.body_text()))?;
        Ok(Self(value))
    }
}

/// A response that carries one JSON document a line.
fn lines<T: Serialize>(events: impl Stream<Item = T> + Send + 'static) -> Response {
    let lines = events.map(|event| {
        let line = serde_json::to_string(&event).expect("the API's types have only string keys");
        Ok::<_, Infallible>(line + "\n")
    });
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

async fn status(Shared(state): Shared<Arc<State>>) -> Json<Status> {
    Json(state.status().await)
}

async fn route(
    Shared(state): Shared<Arc<State>>,
    Input(request): Input<RouteRequest>,
) -> Result<Json<Route>, Refused> {
    state.routes.resolve(&state.settings(), request.url).map(Json).map_err(Refused::invalid)
}

async fn forward(
    Extension(mode): Extension<Mode>,
    Input(forward): Input<Forward>,
) -> Result<StatusCode, Refused> {
    // A connection that forwards makes no more control calls, so it cannot be set already.
    let _ = mode.set(forward.try_into().map_err(Refused::invalid)?);
    Ok(StatusCode::NO_CONTENT)
}

async fn attach(
    Shared(state): Shared<Arc<State>>,
    Input(launch): Input<Launch>,
) -> Result<Response, Refused> {
    if launch.id.is_empty() || !launch.id.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(Refused::invalid("a launch's id must be letters and digits"));
    }
    let attached = Some((state.launches.attach(launch), state));
    Ok(lines(stream::unfold(attached, async |attached| {
        let (mut attachment, state) = attached?;
        match state.closing.run_until_cancelled(attachment.events.recv()).await {
            Some(event) => Some((event?, Some((attachment, state)))),
            None => state.stopped_by_user.is_cancelled().then_some((LaunchEvent::Stopping, None)),
        }
    })))
}

async fn settings(Shared(state): Shared<Arc<State>>) -> Json<HostSettings> {
    let settings = state.settings();
    Json(HostSettings {
        question_mark: settings.aside.question_mark,
        compaction: settings.compaction.mode,
        compaction_threshold: settings.compaction.threshold,
        search: settings.search.for_hosts(),
    })
}

/// A response whose head goes at once, and whose one event comes when `work` is done. Hanging up cancels the work.
fn eventual<T: Serialize>(state: &State, work: impl Future<Output = T> + Send + 'static) -> Response {
    lines(stream::once(state.work.track_future(work)))
}

async fn compact(Shared(state): Shared<Arc<State>>, Input(wish): Input<Compact>) -> Response {
    eventual(&state.clone(), async move { compaction::run(&state, wish).await })
}

async fn search(Shared(state): Shared<Arc<State>>, Input(wish): Input<Search>) -> Response {
    eventual(&state.clone(), async move { search::run(&state, wish).await })
}

async fn browse(Shared(state): Shared<Arc<State>>, Input(wish): Input<Browse>) -> Response {
    eventual(&state.clone(), async move { search::browse::run(&state, wish).await })
}

async fn checkpoint(
    Shared(state): Shared<Arc<State>>,
    Input(checkpoint): Input<Checkpoint>,
) -> Result<Json<()>, Refused> {
    state.checkpoints.hold(checkpoint).map(|_| Json(())).map_err(Refused::invalid)
}

#[derive(Deserialize)]
struct Session {
    session: String,
}

async fn context(Shared(state): Shared<Arc<State>>, Query(wanted): Query<Session>) -> Json<ContextViews> {
    let status = state.status().await;
    let own = status.conversations.iter().find(|own| own.session.as_ref() == Some(&wanted.session));
    Json(ContextViews::new(&status, own))
}

async fn session(Shared(state): Shared<Arc<State>>, Input(event): Input<SessionEvent>) -> Json<SessionReply> {
    let (SessionEvent { session, kind, directory }, mut reply) = (event, SessionReply::default());
    if let Some(directory) = directory {
        let session = session.clone();
        state.analyst.post(move |registry| registry.report_directory(session, directory));
    }
    match kind {
        SessionEventKind::Prompt => reply.sent_back = state.mailboxes.collect(session),
        SessionEventKind::Left => state.asides.stop_session(&session),
        SessionEventKind::Compacted => {
            state.analyst.post(move |registry| registry.abandon(&session, Outcome::Compacted))
        }
        SessionEventKind::Moved => {
            state.analyst.post(move |registry| registry.abandon(&session, Outcome::Moved))
        }
    }
    Json(reply)
}

async fn stop(Shared(state): Shared<Arc<State>>) -> Response {
    let status = state.status().await;
    state.stopped_by_user.cancel();
    state.closing.cancel();
    let drained = stream::once(state.drained.clone().cancelled_owned()).filter_map(async |()| None);
    lines(stream::iter([status]).chain(drained))
}

async fn handover(
    Shared(state): Shared<Arc<State>>,
    Input(successor): Input<Handover>,
) -> Result<Json<()>, Refused> {
    // Taken, so that two successors cannot both have them.
    let own =
        lock(&state.descriptors).take().ok_or_else(|| Refused::invalid("it is being replaced already"))?;
    // In a task of its own, which goes on if the caller hangs up.
    let given = tokio::task::spawn_blocking(move || {
        let given = own.give(&successor);
        match given {
            Ok(()) => state.closing.cancel(),
            Err(_) => *lock(&state.descriptors) = Some(own).filter(|_| !state.closing.is_cancelled()),
        }
        given
    });
    given
        .await
        .map_err(std::io::Error::from)
        .flatten()
        .map(Json)
        .map_err(|error| Refused::invalid(error.to_string()))
}
