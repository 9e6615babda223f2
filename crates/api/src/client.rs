//! A client of the control API. It ignores proxy variables: the token must not leave the machine.

mod asides;

use std::marker::PhantomData;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;

use crate::{
    Activity, Checkpoint, Compact, Compacted, Conversation, Endpoint, Home, HostSettings, Launch,
    LaunchEvent, PREFIX, Refusal, Route, RouteRequest, Search, Searched, SessionEvent, SessionReply, Status,
    Warm, Why,
};

/// For calls that answer at once. Event streams have no deadline.
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the gateway is not running; start an agent with `sidewire run AGENT`, or run `sidewire serve`")]
    NotRunning,
    #[error("lost contact with the gateway")]
    Transport(#[from] reqwest::Error),
    #[error("the gateway's answer is not understood; `sidewire stop` ends a gateway of another version")]
    Protocol(#[from] serde_json::Error),
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
}

impl Client {
    pub fn find(home: &Home) -> Result<Self, Error> {
        let endpoint = home.running().ok_or(Error::NotRunning)?;
        // With no roots to load, the client is ready in microseconds; it only ever speaks plain HTTP.
        let http = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self { http, endpoint })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub async fn status(&self) -> Result<Status, Error> {
        answer(self.request(Method::GET, "/status")).await
    }

    /// Finds or registers the route for a provider's base URL.
    pub async fn route(&self, url: &str) -> Result<Route, Error> {
        answer(self.request(Method::POST, "/routes").json(&RouteRequest { url: url.to_owned() })).await
    }

    /// Keeps a launch attached for as long as the returned stream is open.
    pub async fn attach(&self, launch: &Launch) -> Result<Events<LaunchEvent>, Error> {
        Events::open(self.request(Method::POST, "/launches").json(launch)).await
    }

    /// Newest first.
    pub async fn activity(&self) -> Result<Vec<Activity>, Error> {
        answer(self.request(Method::GET, "/activity")).await
    }

    /// The newest misses, with their excerpts.
    pub async fn misses(&self) -> Result<Vec<Why>, Error> {
        answer(self.request(Method::GET, "/misses")).await
    }

    pub async fn warm(&self, wish: &Warm) -> Result<Conversation, Error> {
        answer(self.request(Method::POST, "/warm").json(wish)).await
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Result<String, Error> {
        Ok(accepted(self.request(Method::GET, "/metrics").timeout(DEADLINE)).await?.text().await?)
    }

    pub async fn settings(&self) -> Result<HostSettings, Error> {
        answer(self.request(Method::GET, "/settings")).await
    }

    /// Dropping the events cancels the search.
    pub async fn search(&self, search: &Search) -> Result<Events<Searched>, Error> {
        Events::open(self.request(Method::POST, "/searches").json(search)).await
    }

    /// Dropping the events cancels the compaction.
    pub async fn compact(&self, compact: &Compact) -> Result<Events<Compacted>, Error> {
        Events::open(self.request(Method::POST, "/compactions").json(compact)).await
    }

    /// Lets the next request that names this checkpoint replay it.
    pub async fn show(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        accepted(self.request(Method::POST, "/checkpoints").json(checkpoint).timeout(DEADLINE))
            .await
            .map(drop)
    }

    pub async fn session_event(&self, event: &SessionEvent) -> Result<SessionReply, Error> {
        answer(self.request(Method::POST, "/sessions").json(event)).await
    }

    /// Asks the gateway to finish its open streams and exit. The one event is its last status, and the stream
    /// ends when it has drained.
    pub async fn stop(&self) -> Result<Events<Status>, Error> {
        Events::open(self.request(Method::POST, "/stop")).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{PREFIX}{path}", self.endpoint.url()))
            .bearer_auth(&self.endpoint.token)
    }
}

async fn accepted(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let refusal: Refusal = serde_json::from_slice(&response.bytes().await?)?;
    Err(Error::Refused(refusal.message))
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
    Ok(serde_json::from_slice(&accepted(request.timeout(DEADLINE)).await?.bytes().await?)?)
}

/// A stream of events, one JSON document a line.
pub struct Events<T> {
    response: Response,
    pending: Vec<u8>,
    event: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Events<T> {
    async fn open(request: RequestBuilder) -> Result<Self, Error> {
        Ok(Self { response: accepted(request).await?, pending: Vec::new(), event: PhantomData })
    }

    /// The next event, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<T>, Error> {
        loop {
            if let Some(end) = self.pending.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.pending.drain(..=end).collect();
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            match self.response.chunk().await? {
                Some(chunk) => self.pending.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        }
    }
}
