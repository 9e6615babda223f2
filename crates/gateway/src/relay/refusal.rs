//! An answer that the gateway gives in the upstream's place.

use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use sidewire_core::dialect::Api;
use sidewire_core::head::Head;
use sidewire_upstream::Failure;
use strum::IntoStaticStr;

use super::body::MAX_BODY;

#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    BadBody,
    BadPath,
    Signed,
    NotAnAside,
    NoSocket,
    Forbidden,
    UnknownRoute,
    RequestTooLarge,
    UpstreamUnreachable,
    RouteLoop,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::BadBody | Self::BadPath | Self::Signed | Self::NotAnAside => StatusCode::BAD_REQUEST,
            Self::NoSocket => StatusCode::UPGRADE_REQUIRED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::UnknownRoute => StatusCode::NOT_FOUND,
            Self::RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UpstreamUnreachable => StatusCode::BAD_GATEWAY,
            Self::RouteLoop => StatusCode::LOOP_DETECTED,
        }
    }
}

pub struct Refusal {
    pub(super) code: Code,
    message: String,
    /// The upstream may have got the request.
    pub(super) sent: bool,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), sent: false }
    }

    /// In the error shape of the API that `path` belongs to, so that the agent shows the message.
    pub fn respond(self, path: &str) -> Response<Body> {
        let message = format!("sidewire: {}", self.message);
        let body = Api::for_errors(path).error_body(self.code.status().as_u16(), self.code.into(), &message);
        let mut response = Response::new(Body::from(body.bytes().clone()));
        *response.status_mut() = self.code.status();
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }

    pub(super) fn broken_body() -> Self {
        Self::new(Code::BadBody, "the request body is malformed or ended early")
    }

    pub(super) fn too_large() -> Self {
        let message = format!("the request body is larger than {} MiB", MAX_BODY >> 20);
        Self::new(Code::RequestTooLarge, message)
    }

    pub(super) fn unreachable(Head { route, url, .. }: &Head, failure: &Failure) -> Self {
        let message = format!("route {route} cannot reach {}: {failure}", url.origin().ascii_serialization());
        let refusal = Self::new(Code::UpstreamUnreachable, message);
        Self { sent: matches!(failure, Failure::Cut(_)), ..refusal }
    }
}
