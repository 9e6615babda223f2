//! The HTTP relay: the client's bytes go upstream as they arrive, and the upstream's come back the same way.
//!
//! Dropping the future or the response body drops the upstream request, which is how a client that leaves cancels it.

mod body;
mod forwarding;
mod refusal;
mod rewritten;
mod socket;

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use http::header::EXPECT;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use sidewire_api::{CUT, Egress, FAULT, UNSENT};
use sidewire_core::agent::HOST_REQUEST_LABEL;
use sidewire_core::agent::credential::is_signed;
use sidewire_core::conversation::Traffic;
use sidewire_core::dialect::Api;
use sidewire_core::engine::may_rewrite;
use sidewire_core::head::Head;
use sidewire_core::id::LaunchId;
use sidewire_core::record::Ending;
use sidewire_core::settings::Settings;
use sidewire_core::time::Time;
use sidewire_upstream::headers::{asks_for_websocket, detached};
use url::Url;

use self::body::{Download, MAX_BODY, Upload};
use self::forwarding::Forwarding;
pub use self::forwarding::Mode;
pub use self::refusal::{Code, Refusal};
use crate::analyst::{Analyst, Tap};
use crate::clock;
use crate::config::Config;
use crate::forks::Forks;
use crate::host_requests::HostRequests;
use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::routes::{Destination, Routes, Target, below};
use crate::sockets::Sockets;
use crate::upstream::{self, Sent, Upstreams};

pub struct Relay {
    pub config: Config,
    pub lifecycle: Lifecycle,
    pub routes: Arc<Routes>,
    pub launches: Launches,
    pub upstreams: Upstreams,
    pub sockets: Sockets,
    /// This process's way out, for clients that bring none.
    pub egress: Arc<Egress>,
    pub analyst: Analyst,
    pub host_requests: HostRequests,
    pub forks: Forks,
}

impl Relay {
    pub async fn serve(&self, forwarding: Option<&Forwarding>, request: Request<Incoming>) -> Response<Body> {
        let settings = self.config.current();
        let path = request.uri().path().to_owned();
        let outcome = match self.head(&settings, forwarding, &request) {
            Ok(head) if head.launch.as_ref().is_some_and(|launch| launch.fork) => {
                self.hand_to_aside(head, request.into_body()).await
            }
            Ok(head) if head.headers.contains_key(HOST_REQUEST_LABEL) => {
                self.keep(head, request.into_body()).await
            }
            Ok(head) if asks_for_websocket(&head.headers) => socket::upgrade(self, head, request).await,
            Ok(head) if may_rewrite(&settings, &head) => {
                rewritten::forward(self, head, request.into_body()).await
            }
            Ok(head) => self.forward(head, request.method().clone(), Body::new(request.into_body())).await,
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
            let mut response = refusal.respond(&path);
            fault.map(|fault| response.headers_mut().insert(FAULT, fault));
            response
        })
    }

    fn head(
        &self,
        settings: &Settings,
        forwarding: Option<&Forwarding>,
        request: &Request<Incoming>,
    ) -> Result<Head, Refusal> {
        let (path, refusal) = (request.uri().path(), Refusal::new);
        let (Destination { route, base, rest }, launch, egress) = match forwarding {
            Some(Forwarding { origin, launch, egress, .. }) => {
                let found = self.routes.destination(settings, &format!("{origin}{path}"));
                let found = found.map_err(|message| refusal(Code::BadPath, message))?;
                (found, Some(launch.clone()), egress.clone())
            }
            None => {
                let Target { launch, route, rest } = Target::of(path);
                let found = self.routes.named(settings, route, rest).ok_or_else(|| {
                    let message = format!(
                        "there is no route named {route:?}; add [routes.NAME] with its url to config.toml"
                    );
                    refusal(Code::UnknownRoute, message)
                })?;
                (found, launch.and_then(|id| self.launches.get(&LaunchId(id.into()))), self.egress.clone())
            }
        };
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        let url = Url::parse(&format!("{base}{rest}{query}"))
            .ok()
            .filter(|url| below(url.as_str(), &base).is_some());
        let url = url.ok_or_else(|| refusal(Code::BadPath, format!("the path leaves route {route}")))?;
        if self.routes.is_gateway(&url) {
            let message = format!("route {route} points back at the gateway; set its url to the provider's");
            return Err(refusal(Code::RouteLoop, message));
        }
        if request.body().size_hint().lower() > MAX_BODY {
            return Err(Refusal::too_large());
        }
        let is_changed =
            |Forwarding { origin, .. }: &Forwarding| url.as_str() != format!("{origin}{path}{query}");
        if is_signed(request.headers()) && forwarding.is_some_and(is_changed) {
            return Err(refusal(
                Code::Signed,
                format!("its URL is signed for AWS, and route {route} would change it"),
            ));
        }
        let upgrades = asks_for_websocket(request.headers());
        let api = Api::of_path(url.path())
            .filter(|&api| if upgrades { api.has_sockets() } else { request.method() == Method::POST });
        let mut headers = detached(request.headers());
        headers.extend(forwarding.map(|forwarding| forwarding.labels.clone()).unwrap_or_default());
        Ok(Head { route, url, headers, api, launch, egress })
    }

    async fn keep(&self, head: Head, body: Incoming) -> Result<Response<Body>, Refusal> {
        let ticket = String::from_utf8_lossy(head.headers[HOST_REQUEST_LABEL].as_bytes()).into_owned();
        self.host_requests.keep(ticket, head, collect(body).await?).await;
        let mut response = Response::new(Body::empty());
        *response.status_mut() = StatusCode::ACCEPTED;
        Ok(response)
    }

    /// A refusal is the agent's to see: it must not send the request by another way. Without a socket it uses HTTP.
    async fn hand_to_aside(&self, head: Head, body: Incoming) -> Result<Response<Body>, Refusal> {
        let (body, path) = (collect(body).await?, head.url.path().to_owned());
        let (code, response) = match head.launch_id().filter(|_| head.api.is_some()) {
            _ if asks_for_websocket(&head.headers) => (Code::NoSocket, None),
            Some(LaunchId(ticket)) => (Code::NotAnAside, self.forks.request(&ticket, head, body).await),
            None => (Code::NotAnAside, None),
        };
        Ok(response.unwrap_or_else(|| Refusal::new(code, "an aside sends no such request").respond(&path)))
    }

    async fn forward(&self, head: Head, method: Method, body: Body) -> Result<Response<Body>, Refusal> {
        let analysed = head.api.is_some();
        let tap = self.tap(clock::now(), head.clone());
        let upload = (!body.is_end_stream()).then(|| Upload::new(body, tap.clone(), analysed));
        let (recall, headers) = (upload.as_ref().and_then(Upload::recall), upstream::outbound(&head.headers));
        let body = upload.map_or_else(Body::empty, Body::new);
        let sent = self.upstreams.send_recalling(method, &head, headers, body, recall).await;
        respond(sent, &head, tap, analysed).await
    }

    fn tap(&self, started: Time, head: Head) -> Arc<Tap> {
        Tap::open(&self.analyst, started, Traffic::Request(Arc::new(head)), self.lifecycle.work.token())
    }
}

async fn collect(body: Incoming) -> Result<Bytes, Refusal> {
    let collected = Limited::new(body, MAX_BODY as usize).collect().await;
    collected.map(|body| body.to_bytes()).map_err(|error| {
        if error.is::<LengthLimitError>() { Refusal::too_large() } else { Refusal::broken_body() }
    })
}

/// Turns what came of an upstream request into the client's response.
async fn respond(sent: Sent, head: &Head, tap: Arc<Tap>, analysed: bool) -> Result<Response<Body>, Refusal> {
    let response = sent.map_err(|failure| {
        let refusal = match tap.end(Ending::Unreachable) {
            Ending::ClientLeft => return Refusal::broken_body(),
            Ending::TooLarge => Refusal::too_large(),
            _ => Refusal::unreachable(head, &failure),
        };
        tap.response(refusal.code.status().as_u16(), Default::default());
        refusal
    })?;
    let (mut parts, body) = response.into_parts();
    tap.response(parts.status.as_u16(), detached(&parts.headers));
    parts.headers = upstream::inbound(&parts.headers);
    parts.version = http::Version::HTTP_11;
    Ok(Response::from_parts(parts, Body::new(Download::new(body, tap, analysed).await)))
}
