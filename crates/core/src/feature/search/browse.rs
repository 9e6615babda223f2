//! Alpha, the stateful search protocol. A call moves the provider's state for its session, so it is never retried.

use std::collections::HashMap;

use http::HeaderValue;
use http::header::ACCEPT;

use super::Target;
use crate::agent::Purpose;
use crate::call::{Call, Outcome};
use crate::dialect::reply::Reply;
use crate::dialect::responses::search;
use crate::id::SessionId;
use crate::wire::digest::Digest;
use crate::wire::json::Json;

const PROBE_STEPS: usize = 3;

/// A search's target, at the endpoint of this protocol.
pub struct Browser(Target);

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The route does not speak the protocol.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Other(String),
}

impl Browser {
    pub fn new(mut target: Target) -> Self {
        target.head.url.set_path(&search::alpha_path(target.head.url.path()));
        target.head.headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
        target.head.api = None;
        Self(target)
    }

    pub fn route(&self) -> &str {
        &self.0.head.route
    }

    pub fn call(&self, SessionId(session): &SessionId, commands: String) -> Result<Call, String> {
        let commands =
            Json::parse(commands.into()).map_err(|error| format!("the commands are not JSON: {error}"))?;
        Ok(self.0.call(Purpose::Search, search::alpha_request(session, &self.0.model, &commands)?))
    }

    /// The probe's call after those that gave `outputs`, or `None` once it has passed. `session` is the probe's alone.
    pub fn probe(&self, session: &str, outputs: &[String]) -> Result<Option<Call>, Fault> {
        if outputs.len() == PROBE_STEPS {
            return Ok(None);
        }
        let commands =
            search::alpha_probe(outputs.last().map(String::as_str), outputs.len()).ok_or_else(|| {
                Fault::Unsupported(format!("route {} can search, but not open what it finds", self.route()))
            })?;
        let body = search::alpha_request(session, &self.0.model, &commands).map_err(Fault::Other)?;
        Ok(Some(self.0.call(Purpose::Probe, body)))
    }

    pub fn output(&self, Outcome { record, body, unreachable, .. }: &Outcome) -> Result<String, Fault> {
        let route = self.route();
        let Some(status) = record.status.filter(|_| record.complete) else {
            let cause = unreachable.as_deref().unwrap_or("its reply broke off or was too large");
            return Err(Fault::Other(format!("route {route} did not answer: {cause}")));
        };
        let mut reply = Reply::new(search::API);
        reply.whole(status, body);
        match (status, reply.failure(), search::alpha_output(body)) {
            (_, None, Some(output)) => Ok(output),
            (404 | 405, ..) | (_, None, None) => {
                Err(Fault::Unsupported(format!("route {route} does not have the stateful search protocol")))
            }
            (_, Some(failure), _) => {
                Err(Fault::Other(format!("route {route} refused it (status {status}): {}", failure.message)))
            }
        }
    }

    fn scope(&self) -> Digest {
        let Target { head, model, .. } = &self.0;
        Digest::of_parts([head.endpoint().as_bytes(), head.credential().account().as_ref(), model.as_bytes()])
    }
}

/// For each endpoint, account and model whose probe gave a clear answer.
#[derive(Default)]
pub struct ProbeResults(HashMap<Digest, Result<(), String>>);

impl ProbeResults {
    pub fn get(&self, browser: &Browser) -> Option<Result<(), String>> {
        self.0.get(&browser.scope()).cloned()
    }

    pub fn learn(&mut self, browser: &Browser, result: Result<(), Fault>) -> Result<(), String> {
        let is_clear = !matches!(result, Err(Fault::Other(_)));
        let result = result.map_err(|fault| fault.to_string());
        self.0.extend(is_clear.then(|| (browser.scope(), result.clone())));
        result
    }
}
