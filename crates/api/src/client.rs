//! A client of the control API. Each call has a connection of its own, on which the gateway has proved itself.

mod asides;
mod connection;
mod forks;

use std::marker::PhantomData;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::connection::Connection;
use crate::{
    Activity, Attach, Checkpoint, Compact, Compacted, Conversation, Endpoint, Handover, Home, HostSettings,
    LaunchEvent, Quota, Route, RouteRequest, Search, Searched, SessionEvent, SessionReply, Status, Warm, Why,
};

/// For calls that answer at once. Event streams have no deadline.
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the gateway is not running; start an agent with `sidewire run AGENT`, or run `sidewire start`")]
    NotRunning,
    #[error("lost contact with the gateway")]
    Transport(#[from] std::io::Error),
    #[error(
        "what answers at the gateway's address does not prove to be your gateway; `sidewire restart` replaces an older one"
    )]
    Unproven,
    #[error(
        "the gateway's answer is not understood; `sidewire restart` replaces a gateway of another version"
    )]
    Protocol(#[from] serde_json::Error),
    #[error("{0}")]
    Refused(String),
}

impl From<hyper::Error> for Error {
    fn from(error: hyper::Error) -> Self {
        std::io::Error::other(error).into()
    }
}

#[derive(Clone)]
pub struct Client {
    endpoint: Endpoint,
}

impl Client {
    pub fn find(home: &Home) -> Result<Self, Error> {
        Ok(Self { endpoint: home.running().ok_or(Error::NotRunning)? })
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
    pub async fn attach(&self, launch: &Attach) -> Result<Events<LaunchEvent>, Error> {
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
        Ok(String::from_utf8_lossy(&self.request(Method::GET, "/metrics").whole().await?).into_owned())
    }

    pub async fn quota(&self) -> Result<Vec<Quota>, Error> {
        answer(self.request(Method::GET, "/quota")).await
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
        answer(self.request(Method::POST, "/checkpoints").json(checkpoint)).await
    }

    pub async fn session_event(&self, event: &SessionEvent) -> Result<SessionReply, Error> {
        answer(self.request(Method::POST, "/sessions").json(event)).await
    }

    /// Asks the gateway to finish its open streams and exit. The one event is its last status, and the stream
    /// ends when it has drained.
    pub async fn stop(&self) -> Result<Events<Status>, Error> {
        Events::open(self.request(Method::POST, "/stop")).await
    }

    /// Asks the gateway to pass its address on, and to finish its open streams once the successor is ready.
    pub async fn hand_over(&self, handover: &Handover) -> Result<(), Error> {
        answer(self.request(Method::POST, "/handover").json(handover)).await
    }

    fn request(&self, method: Method, path: &str) -> Call<'_> {
        Call { endpoint: &self.endpoint, method, path: path.to_owned(), body: Vec::new() }
    }
}

struct Call<'a> {
    endpoint: &'a Endpoint,
    method: Method,
    path: String,
    body: Vec<u8>,
}

impl Call<'_> {
    fn json(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).expect("the API's types have only string keys"), ..self }
    }

    fn query(self, pairs: &[(&str, &str)]) -> Self {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        Self { path: format!("{}?{query}", self.path), ..self }
    }

    async fn send(self) -> Result<Incoming, Error> {
        let mut connection = in_time(Connection::<Full<Bytes>>::open(self.endpoint)).await?;
        connection.call(self.method, &self.path, self.body).await
    }

    async fn whole(self) -> Result<Bytes, Error> {
        in_time(async { Ok(self.send().await?.collect().await?.to_bytes()) }).await
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(DEADLINE, call).await.map_err(std::io::Error::from)?
}

async fn answer<T: DeserializeOwned>(call: Call<'_>) -> Result<T, Error> {
    Ok(serde_json::from_slice(&call.whole().await?)?)
}

/// A stream of events, one JSON document a line.
pub struct Events<T> {
    body: Incoming,
    pending: Vec<u8>,
    event: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Events<T> {
    async fn open(call: Call<'_>) -> Result<Self, Error> {
        Ok(Self { body: call.send().await?, pending: Vec::new(), event: PhantomData })
    }

    /// The next event, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<T>, Error> {
        loop {
            if let Some(end) = self.pending.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.pending.drain(..=end).collect();
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            match self.body.frame().await.transpose()? {
                Some(frame) => self.pending.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None => return Ok(None),
            }
        }
    }
}
