//! The HTTP relay: the client's bytes go upstream as they arrive, and the upstream's come back the same way.
//!
//! Dropping the future or the response body drops the upstream request, which is how a client that leaves cancels it.

mod body;
mod gathered;
mod rewritten;
mod socket;

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, EXPECT};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use sidewire_core::agent::{LOAN_LABEL, Purpose};
use sidewire_core::dialect::Api;
use url::Url;

use self::body::{Download, MAX_BODY, Upload};
use crate::analyst::Tap;
use crate::exchange::{Ending, Entry, Head};
use crate::routes::{Target, below};
use crate::settings::Settings;
use crate::state::State;
use crate::upstream::{self, Sent};

/// An answer of the gateway's own.
pub struct Refusal {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    /// In the error shape of the API that `path` belongs to, so that the agent shows the message.
    pub fn respond(self, path: &str) -> Response<Body> {
        let fallback = if path.contains("/messages") { Api::Messages } else { Api::Chat };
        let message = format!("sidewire: {}", self.message);
        let body =
            Api::of_path(path).unwrap_or(fallback).error_body(self.status.as_u16(), self.code, &message);
        let mut response = Response::new(Body::from(body.bytes().clone()));
        *response.status_mut() = self.status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }

    fn broken_body() -> Self {
        let message = "the request body is malformed or ended early".into();
        Self { status: StatusCode::BAD_REQUEST, code: "bad_body", message }
    }

    fn too_large() -> Self {
        let message = format!("the request body is larger than {} MiB", MAX_BODY >> 20);
        Self { status: StatusCode::PAYLOAD_TOO_LARGE, code: "request_too_large", message }
    }

    fn unreachable(route: &str, url: &Url, cause: &str) -> Self {
        let message = format!("route {route} cannot reach {}: {cause}", url.origin().ascii_serialization());
        Self { status: StatusCode::BAD_GATEWAY, code: "upstream_unreachable", message }
    }
}

pub async fn relay(state: &State, request: Request<Incoming>) -> Response<Body> {
    let settings = state.settings();
    let uri = request.uri().clone();
    let outcome = match head(state, &settings, &request) {
        Ok(head) if head.headers.contains_key(LOAN_LABEL) => borrow(state, head, request.into_body()).await,
        Ok(head) if socket::is_requested(&head.headers) => {
            socket::upgrade(state, settings, head, request).await
        }
        Ok(head) if rewritten::may_apply(&settings, &head) => {
            rewritten::forward(state, settings, head, request.into_body()).await
        }
        Ok(head) => forward(state, settings, head, request).await,
        Err(refusal) => {
            // A client that waits for `100 Continue` has sent nothing that could block it.
            if !request.headers().contains_key(EXPECT) {
                body::discard(request.into_body());
            }
            Err(refusal)
        }
    };
    outcome.unwrap_or_else(|refusal| refusal.respond(uri.path()))
}

fn head(state: &State, settings: &Settings, request: &Request<Incoming>) -> Result<Head, Refusal> {
    let Target { launch, route, rest } = Target::of(request.uri().path());
    let refusal = |status, code, message| Refusal { status, code, message };
    let base = state.routes.base(settings, route).ok_or_else(|| {
        let message =
            format!("there is no route named {route:?}; add [routes.NAME] with its url to config.toml");
        refusal(StatusCode::NOT_FOUND, "unknown_route", message)
    })?;
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    let url =
        Url::parse(&format!("{base}{rest}{query}")).ok().filter(|url| below(url.as_str(), &base).is_some());
    let url = url.ok_or_else(|| {
        refusal(StatusCode::BAD_REQUEST, "bad_path", format!("the path leaves route {route}"))
    })?;
    if state.routes.is_gateway(&url) {
        let message = format!("route {route} points back at the gateway; set its url to the provider's");
        return Err(refusal(StatusCode::LOOP_DETECTED, "route_loop", message));
    }
    if request.body().size_hint().lower() > MAX_BODY {
        return Err(Refusal::too_large());
    }
    let upgrades = socket::is_requested(request.headers());
    let api = Api::of_path(url.path())
        .filter(|&api| if upgrades { api == Api::Responses } else { request.method() == Method::POST });
    let launch = launch.and_then(|id| state.launches.get(id));
    Ok(Head { route: route.to_owned(), url, headers: request.headers().clone(), api, launch })
}

async fn collect(body: Incoming) -> Result<Bytes, Refusal> {
    let collected = Limited::new(body, MAX_BODY as usize).collect().await;
    collected.map(|body| body.to_bytes()).map_err(|error| {
        if error.is::<LengthLimitError>() { Refusal::too_large() } else { Refusal::broken_body() }
    })
}

async fn borrow(state: &State, head: Head, body: Incoming) -> Result<Response<Body>, Refusal> {
    let ticket = String::from_utf8_lossy(head.headers[LOAN_LABEL].as_bytes()).into_owned();
    state.loans.accept(ticket, head, collect(body).await?).await;
    let mut response = Response::new(Body::empty());
    *response.status_mut() = StatusCode::ACCEPTED;
    Ok(response)
}

async fn forward(
    state: &State,
    settings: Arc<Settings>,
    head: Head,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let (route, url, analysed) = (head.route.clone(), head.url.clone(), head.api.is_some());
    let mut headers = upstream::outbound(&head.headers);
    let entry = Entry::new(&head, if analysed { Purpose::Main } else { Purpose::Auxiliary }, settings);
    let tap = Tap::open(&state.analyst, head, entry, state.work.token());
    let (parts, body) = request.into_parts();
    if body.size_hint().exact().is_none() {
        // Without this, hyper takes a GET of unknown length to have no body.
        headers.insert(http::header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    let body = if body.is_end_stream() {
        Body::empty()
    } else {
        Body::new(Upload::new(body, tap.clone(), analysed))
    };
    let sent = state.upstreams.send(parts.method, &url, headers, body).await;
    respond(sent, &route, &url, tap, analysed).await
}

/// Turns what came of an upstream request into the client's response.
async fn respond(
    sent: Sent,
    route: &str,
    url: &Url,
    tap: Arc<Tap>,
    analysed: bool,
) -> Result<Response<Body>, Refusal> {
    let response = sent.map_err(|cause| {
        let refusal = match tap.end(Ending::Unreachable) {
            Ending::ClientLeft => return Refusal::broken_body(),
            Ending::TooLarge => Refusal::too_large(),
            _ => Refusal::unreachable(route, url, &cause),
        };
        tap.response(refusal.status.as_u16(), Default::default());
        refusal
    })?;
    let (mut parts, body) = response.into_parts();
    let headers = upstream::inbound(&parts.headers);
    tap.response(parts.status.as_u16(), std::mem::replace(&mut parts.headers, headers));
    parts.version = http::Version::HTTP_11;
    Ok(Response::from_parts(parts, Body::new(Download::new(body, tap, analysed).await)))
}
