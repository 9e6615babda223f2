//! The HTTP relay: the client's bytes go upstream as they arrive, and the upstream's come back the same way.
//!
//! Dropping the future or the response body drops the upstream request, which is how a client that leaves cancels it.

mod body;
mod forwarding;
mod gathered;
mod rewritten;
mod socket;

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, EXPECT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use sidewire_api::{CUT, FAULT, UNSENT};
use sidewire_core::agent::{LOAN_LABEL, Purpose};
use sidewire_core::dialect::Api;
use sidewire_upstream::Failure;
use sidewire_upstream::headers::asks_for_websocket;
use url::Url;

use self::body::{Download, MAX_BODY, Upload};
pub use self::forwarding::Forwarding;
use crate::analyst::Tap;
use crate::exchange::{Ending, Entry, Head};
use crate::routes::{Destination, Target, below};
use crate::state::State;
use crate::upstream::{self, Sent};
use sidewire_core::settings::Settings;

/// An answer of the gateway's own.
pub struct Refusal {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
    /// The upstream may have got the request.
    sent: bool,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), sent: false }
    }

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
        Self::new(StatusCode::BAD_REQUEST, "bad_body", "the request body is malformed or ended early")
    }

    fn too_large() -> Self {
        let message = format!("the request body is larger than {} MiB", MAX_BODY >> 20);
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
    }

    fn unreachable(Head { route, url, .. }: &Head, failure: &Failure) -> Self {
        let message = format!("route {route} cannot reach {}: {failure}", url.origin().ascii_serialization());
        let refusal = Self::new(StatusCode::BAD_GATEWAY, "upstream_unreachable", message);
        Self { sent: matches!(failure, Failure::Cut(_)), ..refusal }
    }
}

pub async fn relay(
    state: &State,
    forwarding: Option<&Forwarding>,
    request: Request<Incoming>,
) -> Response<Body> {
    let settings = state.settings();
    let uri = request.uri().clone();
    let outcome = match head(state, &settings, forwarding, &request) {
        Ok(head) if head.headers.contains_key(LOAN_LABEL) => borrow(state, head, request.into_body()).await,
        Ok(head) if asks_for_websocket(&head.headers) => {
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
    outcome.unwrap_or_else(|refusal| {
        // A listener or plug-in never shows the agent this answer, but what a direct connection would.
        let fault = forwarding.map(|_| HeaderValue::from_static(if refusal.sent { CUT } else { UNSENT }));
        let mut response = refusal.respond(uri.path());
        fault.map(|fault| response.headers_mut().insert(FAULT, fault));
        response
    })
}

fn head(
    state: &State,
    settings: &Settings,
    forwarding: Option<&Forwarding>,
    request: &Request<Incoming>,
) -> Result<Head, Refusal> {
    let (path, refusal) = (request.uri().path(), Refusal::new);
    let (Destination { route, base, rest }, launch, egress) = match forwarding {
        Some(_) if is_signed(request.headers()) => {
            return Err(refusal(StatusCode::BAD_REQUEST, "signed", "its requests are signed for AWS".into()));
        }
        Some(Forwarding { origin, launch, egress, .. }) => {
            let found = state.routes.destination(settings, &format!("{origin}{path}"));
            let found = found.map_err(|message| refusal(StatusCode::BAD_REQUEST, "bad_path", message))?;
            (found, Some(launch.clone()), egress.clone())
        }
        None => {
            let Target { launch, route, rest } = Target::of(path);
            let found = state.routes.named(settings, route, rest).ok_or_else(|| {
                let message = format!(
                    "there is no route named {route:?}; add [routes.NAME] with its url to config.toml"
                );
                refusal(StatusCode::NOT_FOUND, "unknown_route", message)
            })?;
            (found, launch.and_then(|id| state.launches.get(id)), state.egress.clone())
        }
    };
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
    let upgrades = asks_for_websocket(request.headers());
    let api = Api::of_path(url.path())
        .filter(|&api| if upgrades { api == Api::Responses } else { request.method() == Method::POST });
    let mut headers = request.headers().clone();
    headers.extend(forwarding.map(|forwarding| forwarding.labels.clone()).unwrap_or_default());
    Ok(Head { route, url, headers, api, launch, egress })
}

/// A signature holds for one request as it was sent, so it can be neither rewritten nor forked.
fn is_signed(headers: &HeaderMap) -> bool {
    headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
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
    let analysed = head.api.is_some();
    let entry = Entry::new(&head, if analysed { Purpose::Main } else { Purpose::Auxiliary }, settings);
    let tap = Tap::open(&state.analyst, head.clone(), entry, state.work.token());
    let (parts, body) = request.into_parts();
    let body = if body.is_end_stream() {
        Body::empty()
    } else {
        Body::new(Upload::new(body, tap.clone(), analysed))
    };
    let sent = state.upstreams.send(parts.method, &head, upstream::outbound(&head.headers), body).await;
    respond(sent, &head, tap, analysed).await
}

/// Turns what came of an upstream request into the client's response.
async fn respond(sent: Sent, head: &Head, tap: Arc<Tap>, analysed: bool) -> Result<Response<Body>, Refusal> {
    let response = sent.map_err(|failure| {
        let refusal = match tap.end(Ending::Unreachable) {
            Ending::ClientLeft => return Refusal::broken_body(),
            Ending::TooLarge => Refusal::too_large(),
            _ => Refusal::unreachable(head, &failure),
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
