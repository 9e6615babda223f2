//! Alpha, the stateful search protocol. A call moves the provider's state for its session, so the calls of one
//! session run one at a time and are never retried.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use http::HeaderValue;
use http::header::ACCEPT;
use sidewire_api::{Browse, Browsed, random_id};
use sidewire_core::agent::Purpose;
use sidewire_core::agent::credential::Credential;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::{Api, search};
use sidewire_core::wire::digest::Digest;
use sidewire_core::wire::json::Json;
use tokio::time::{Duration, timeout};

use super::target::Target;
use crate::call::Open;
use crate::exchange::Ending;
use crate::state::{State, lock};

const LARGEST_REPLY: usize = 8 << 20;
/// An agent's start waits for it.
const PROBE_DEADLINE: Duration = Duration::from_secs(30);
const PROBE_STEPS: usize = 3;

#[derive(Default)]
pub struct Browsers {
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    /// For each endpoint, account and model that gave a clear answer.
    verdicts: Mutex<HashMap<Digest, Result<(), String>>>,
}

impl Browsers {
    fn turn(&self, session: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = lock(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(session).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(session.to_owned(), Arc::downgrade(&turn));
        turn
    }
}

enum Fault {
    /// The route does not speak the protocol.
    Unsupported(String),
    Other(String),
}

pub async fn run(state: &State, wish: Browse) -> Browsed {
    match attempt(state, wish).await {
        Ok(output) => Browsed { output, error: None },
        Err(error) => Browsed { output: String::new(), error: Some(error) },
    }
}

async fn attempt(state: &State, wish: Browse) -> Result<String, String> {
    let session = wish.caller.session.as_deref().ok_or("browsing needs a session")?;
    let mut target = Target::find(state, &wish.caller).await?;
    target.head.url.set_path(&search::alpha_path(target.head.url.path()));
    target.head.headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
    target.head.api = None;
    let turn = state.browsers.turn(session);
    let _turn = turn.lock().await;
    verdict(state, &target).await?;
    let Some(commands) = wish.commands else { return Ok(String::new()) };
    let commands =
        Json::parse(commands.into()).map_err(|error| format!("the commands are not JSON: {error}"))?;
    let deadline = state.settings().search.timeout.0;
    let sent = timeout(deadline, send(state, &target, Purpose::Search, session, &commands)).await;
    sent.map_err(|_| format!("the call took more than {} s", deadline.as_secs()))?
        .map_err(|(Fault::Unsupported(why) | Fault::Other(why))| why)
}

async fn verdict(state: &State, target: &Target) -> Result<(), String> {
    let account = Credential::of(&target.head.headers).account();
    let scope =
        Digest::of_parts([target.head.endpoint().as_bytes(), account.as_ref(), target.model.as_bytes()]);
    if let Some(known) = lock(&state.browsers.verdicts).get(&scope) {
        return known.clone();
    }
    let verdict = match timeout(PROBE_DEADLINE, probe(state, target)).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(Fault::Unsupported(why))) => Err(why),
        Ok(Err(Fault::Other(why))) => return Err(why),
        Err(_) => return Err(format!("route {} did not answer the probe in time", target.head.route)),
    };
    lock(&state.browsers.verdicts).insert(scope, verdict.clone());
    verdict
}

async fn probe(state: &State, target: &Target) -> Result<(), Fault> {
    let (session, mut last) = (random_id(8), None);
    for step in 0..PROBE_STEPS {
        let commands = search::alpha_probe(last.as_deref(), step).ok_or_else(|| {
            Fault::Unsupported(format!("route {} can search, but not open what it finds", target.head.route))
        })?;
        last = Some(send(state, target, Purpose::Probe, &session, &commands).await?);
    }
    Ok(())
}

async fn send(
    state: &State,
    target: &Target,
    purpose: Purpose,
    session: &str,
    commands: &Json,
) -> Result<String, Fault> {
    let (head, route) = (&target.head, &target.head.route);
    let body = search::alpha_request(session, &target.model, commands).map_err(Fault::Other)?;
    let mut entry = target.entry(state);
    (entry.row.purpose, entry.row.sent_bytes) = (purpose.name().into(), body.len() as u64);
    let mut open = Open::new(state, entry);
    let exchange = async {
        let response = state.upstreams.post(head, body).await?;
        let status = response.status().as_u16();
        open.set_status(status);
        let body = axum::body::to_bytes(response.into_body(), LARGEST_REPLY).await;
        Ok::<(u16, Bytes), String>((status, body.map_err(|error| error.to_string())?))
    };
    let sent = exchange.await;
    open.close(if sent.is_ok() { Ending::Complete } else { Ending::Unreachable });
    let (status, body) =
        sent.map_err(|cause| Fault::Other(format!("route {route} did not answer: {cause}")))?;
    let mut reply = Reply::new(Api::Responses);
    reply.whole(status, &body);
    match (status, reply.failure(), search::alpha_output(&body)) {
        (_, None, Some(output)) => Ok(output),
        (404 | 405, ..) | (_, None, None) => {
            Err(Fault::Unsupported(format!("route {route} does not have the stateful search protocol")))
        }
        (_, Some(failure), _) => {
            Err(Fault::Other(format!("route {route} refused it (status {status}): {}", failure.message)))
        }
    }
}
