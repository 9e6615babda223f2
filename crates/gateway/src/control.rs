//! What all routes of the control API share: how a body is taken, and the forms of an answer.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::Serialize;
use sidewire_api::Refusal;
use utoipa_axum::router::UtoipaMethodRouter;

use crate::lifecycle::Lifecycle;

/// One JSON document a line. Hanging up cancels the work.
pub const EVENTS: &str = "application/x-ndjson";

/// Makes a route with its description. The descriptions are large, so a gateway makes and drops one at a time.
pub type Operation<S> = fn() -> UtoipaMethodRouter<S>;

pub struct Refused(pub StatusCode, pub String);

impl Refused {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, Json(Refusal { message: self.1 })).into_response()
    }
}

/// A JSON body, refused in the API's shape if it is malformed.
pub struct Payload<T>(pub T);

impl<S: Send + Sync, T> FromRequest<S> for Payload<T>
where
    Json<T>: FromRequest<S, Rejection = JsonRejection>,
{
    type Rejection = Refused;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refused> {
        let taken = Json::from_request(request, state).await;
        taken.map(|Json(value)| Self(value)).map_err(|error| Refused(error.status(), error.body_text()))
    }
}

pub fn lines<T: Serialize>(events: impl Stream<Item = T> + Send + 'static) -> Response {
    let lines = events.map(|event| {
        let line = serde_json::to_string(&event).expect("the API's types have only string keys");
        Ok::<_, Infallible>(line + "\n")
    });
    ([(CONTENT_TYPE, EVENTS)], Body::from_stream(lines)).into_response()
}

/// A response whose head goes at once, and whose one event comes when `work` is done.
pub fn eventual<T: Serialize>(
    lifecycle: &Lifecycle,
    work: impl Future<Output = T> + Send + 'static,
) -> Response {
    lines(stream::once(lifecycle.work.track_future(work)))
}
