//! One request that the listener can read. A model request goes to the gateway if there is one; any other, and that
//! one too if the gateway does not take it, goes to its URL.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::body::{Body, Bytes, HttpBody};
use http::header::HOST;
use http::request::Parts;
use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use sidewire_api::{Egress, FAULT, Forward, Refusal, UNSENT};
use sidewire_core::agent::LABEL_PREFIX;
use sidewire_core::dialect::Api;
use sidewire_core::endpoint;
use sidewire_core::wire::decode::Decoder;
use sidewire_upstream::headers::{end_to_end, keep_upgrade};
use sidewire_upstream::{DialError, Failure, Flushed, Gathered, Replay, Target};
use tokio::time::sleep;

use super::profile::Role;
use super::session::Session;
use super::unseen::Suspect;
use super::{is_listener_url, socket};

const REDIAL: Duration = Duration::from_millis(500);
const LARGEST_SETTINGS: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Agent,
    /// To a base URL that a program was given, under which everything is the provider's API.
    BaseUrl,
    /// Passed on as it is.
    Other(Role),
}

/// Marks the response to a model request that went direct because no gateway ran.
#[derive(Clone)]
struct AwaitsGateway(Api);

pub async fn send(
    session: &Session,
    kind: Kind,
    url: &str,
    mut request: Request<Incoming>,
) -> Result<Response<Body>> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (mut head, body) = request.into_parts();
    let is_dropped = |name: &http::HeaderName| kind == Kind::BaseUrl && name == HOST;
    let mut headers = end_to_end(&head.headers, is_dropped);
    keep_upgrade(&head.headers, &mut headers);
    (head.headers, head.uri) = (headers, url.parse()?);
    let role = if let Kind::Other(role) = kind { role } else { Role::Agent };
    let egress = session.egress(&session.view(), role, &head.headers);

    let learns = kind == Kind::Agent && session.profile.learns_from(head.uri.path());
    let suspect = Suspect::of(&head).filter(|_| role == Role::Agent);
    let host = head.uri.host().unwrap_or_default().to_owned();
    let sent = match kind {
        Kind::Other(_) => session.pool.send(&egress, Request::from_parts(head, Body::new(body))).await,
        _ => send_to_provider(session, kind, &egress, head, Replay::new(Body::new(body))).await?,
    };
    let mut response = match sent {
        Err(Failure::Unreachable(error)) => return failed_to_dial(error),
        sent => sent?,
    };
    if response.status().is_success() && suspect.is_some_and(|it| it.is_confirmed_by(response.headers())) {
        session.went_unread(format!("it calls a model at {host} through an API that sidewire does not know"));
    }
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let upstream = hyper::upgrade::on(&mut response);
        let awaits = response.extensions().get::<AwaitsGateway>().map(|it| (session.home.clone(), it.0));
        session.connections.spawn(async move {
            let (client, upstream) = tokio::try_join!(upgrade, upstream)?;
            let (mut client, mut upstream) = (TokioIo::new(client), TokioIo::new(upstream));
            match awaits {
                Some((home, api)) => socket::relay(&home, api, client, upstream).await?,
                None => _ = tokio::io::copy_bidirectional(&mut client, &mut upstream).await?,
            }
            anyhow::Ok(())
        });
    }
    let (head, body) = response.into_parts();
    let response = passed_on(head, Gathered::new(body).await);
    if learns && response.status() == StatusCode::OK { learn(session, response).await } else { Ok(response) }
}

/// The user's proxy speaks for itself. Any other failure closes the connection.
pub fn failed_to_dial(error: DialError) -> Result<Response<Body>> {
    match error {
        DialError::Refused(response) => {
            let (head, body) = response.into_parts();
            Ok(passed_on(head, body))
        }
        error => Err(error.into()),
    }
}

fn passed_on(
    mut head: http::response::Parts,
    body: impl HttpBody<Data = Bytes, Error = hyper::Error> + Send + Unpin + 'static,
) -> Response<Body> {
    let mut headers = end_to_end(&head.headers, |_| false);
    if head.status == StatusCode::SWITCHING_PROTOCOLS {
        keep_upgrade(&head.headers, &mut headers);
    }
    (head.headers, head.version) = (headers, http::Version::HTTP_11);
    Response::from_parts(head, Body::new(Flushed::new(body)))
}

/// The outer error closes the agent's connection.
type Sent = Result<Result<Response<Incoming>, Failure>>;

async fn send_to_provider(session: &Session, kind: Kind, egress: &Egress, head: Parts, body: Replay) -> Sent {
    let target = Target::of(&head.uri).context("the URL is not an HTTP one")?;
    let calls_model = Api::of_path(head.uri.path()).is_some();
    if calls_model {
        session.saw_model_request();
    }
    // Without a `CONNECT` there is none to refuse, so the listener waits in the agent's place.
    let waits = calls_model && !target.secure && session.profile.waits_out_outages();
    loop {
        match attempt(session, kind, egress, &target, head.clone(), &body).await? {
            Err(Failure::Unreachable(DialError::Failed(_))) if waits => {
                sleep(REDIAL).await;
                while let Err(DialError::Failed(_)) =
                    session.pool.prepare(egress, session.reached(&target)).await
                {
                    sleep(REDIAL).await;
                }
            }
            sent => return Ok(sent),
        }
    }
}

async fn attempt(
    session: &Session,
    kind: Kind,
    egress: &Egress,
    target: &Target,
    mut head: Parts,
    body: &Replay,
) -> Sent {
    let path = head.uri.path();
    let api = Api::of_path(path);
    let calls_model = api.is_some();
    let is_observed = kind == Kind::BaseUrl || calls_model || Api::counts_tokens(path);
    // A login's account calls belong to the provider, wherever its API is redirected.
    let is_of_api = is_observed || endpoint::is_of_api(path);
    let mut reason = None;
    if is_observed && !is_listener_url(&head.uri.to_string()) {
        match forward(session, egress, target, head.clone(), body).await {
            Ok(response) if response.headers().contains_key(FAULT) => {
                bail!("the provider's connection broke")
            }
            Ok(response) => return Ok(Ok(response)),
            Err(error) if session.spec.launch.fork => return Err(error),
            Err(error) => reason = calls_model.then(|| error.to_string()),
        }
    }
    let labels: Vec<_> =
        head.headers.keys().filter(|name| name.as_str().starts_with(LABEL_PREFIX)).cloned().collect();
    labels.into_iter().for_each(|label| drop(head.headers.remove(label)));
    if let Some(base) = session.redirect(target).filter(|_| is_of_api) {
        head.uri = format!("{base}{}", origin_form(&head.uri)).parse()?;
        head.headers.remove(HOST);
    }
    let awaits_gateway = api.filter(|_| reason.is_some() && session.home.running().is_none());
    let body = body.read().context("the request's body is gone")?;
    let mut sent = session.pool.send(egress, Request::from_parts(head, body)).await;
    if let (Some(api), Ok(response)) = (awaits_gateway, &mut sent) {
        response.extensions_mut().insert(AwaitsGateway(api));
    }
    // An outage is not for us to report.
    reason.filter(|_| sent.is_ok()).into_iter().for_each(|reason| session.went_direct(reason));
    Ok(sent)
}

/// An error means that the request is still to be sent: the provider never got it, or the gateway that sent it is gone.
async fn forward(
    session: &Session,
    egress: &Egress,
    target: &Target,
    mut head: Parts,
    body: &Replay,
) -> Result<Response<Incoming>> {
    let (launch, egress) = (session.spec.launch.clone(), egress.clone());
    let forward = Forward { origin: target.origin(), launch, egress, labels: Default::default() };
    head.uri = origin_form(&head.uri);
    let response = session.handoff.send(forward, head, body).await?;
    if response.headers().get(FAULT).is_some_and(|fault| fault == UNSENT) {
        let body = axum::body::to_bytes(Body::new(response.into_body()), 1 << 20).await?;
        let error = serde_json::from_slice::<serde_json::Value>(&body)?["error"].take();
        bail!("{}", serde_json::from_value::<Refusal>(error)?.message.trim_start_matches("sidewire: "));
    }
    Ok(response)
}

fn origin_form(uri: &Uri) -> Uri {
    uri.path_and_query().cloned().map(Uri::from).unwrap_or_default()
}

async fn learn(session: &Session, response: Response<Body>) -> Result<Response<Body>> {
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, LARGEST_SETTINGS).await?;
    let decoded = Decoder::of(&head.headers).and_then(|mut decoder| decoder.push(body.clone()));
    session.profile.learn(decoded.ok().and_then(|json| serde_json::from_slice(&json).ok()));
    Ok(Response::from_parts(head, body.into()))
}
