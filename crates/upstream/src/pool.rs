//! Sends requests over HTTP/1.1 connections, and keeps each for the next request once its reply has ended.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::Body;
use http::header::{HOST, PROXY_AUTHORIZATION, TRANSFER_ENCODING, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use sidewire_api::Egress;
use tokio::time::{Instant, sleep};

use crate::link::Link;
use crate::{DialError, Dialer, Recall, Replay, Target, cause, password};

const IDLE: Duration = Duration::from_secs(90);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// No connection could be made.
    #[error(transparent)]
    Unreachable(#[from] DialError),
    /// The connection broke before a reply began, so the request may have arrived.
    #[error("{0}")]
    Cut(String),
}

type Key = (Dialer, Target);

struct Connection {
    sender: SendRequest<Body>,
    has_read: Arc<AtomicBool>,
}

/// For each key, the connections that wait and since when, oldest first.
type Idle = HashMap<Key, Vec<(Instant, Connection)>>;

#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Idle>>);

impl Pool {
    /// `request` has a whole URL. It is sent a second time only if it met a kept connection that gave no byte back,
    /// which is how one looks that the other end has closed in the meantime. A [`Recall`] among its
    /// extensions saves keeping the body for that.
    pub async fn send(&self, egress: &Egress, request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let (mut head, mut body) = request.into_parts();
        let recall = head.extensions.remove::<Recall>();
        let target =
            Target::of(&head.uri).ok_or_else(|| DialError::Failed("the URL is not an HTTP one".into()))?;
        let mut key = (Dialer::of(egress, &target)?, target);
        // A proxy that forwards requests does not pass an upgrade on.
        key.0.tunnels |= head.headers.contains_key(UPGRADE);
        let head = on_the_wire(head, &body, &key);
        // A body that could not be sent again gets a new connection, in place of a kept one.
        let can_resend = recall.as_ref().is_none_or(|Recall(recall)| recall().is_some());
        if let Some(kept) = self.take(&key).filter(|_| can_resend) {
            let (replay, has_read) = (Replay::recalling(body, recall), kept.has_read.clone());
            has_read.store(false, Relaxed);
            match self.exchange(&key, kept, head.clone(), replay.read().unwrap_or_default()).await {
                Ok(response) => return Ok(response),
                Err(failure) => body = replay.read().filter(|_| !has_read.load(Relaxed)).ok_or(failure)?,
            }
        }
        self.exchange(&key, Connection::open(&key).await?, head, body).await
    }

    /// Shows that `target` can be reached and trusted, and keeps the connection for a request.
    pub async fn prepare(&self, egress: &Egress, target: Target) -> Result<(), DialError> {
        let key = (Dialer::of(egress, &target)?, target);
        self.keep(key.clone(), Connection::open(&key).await?);
        Ok(())
    }

    async fn exchange(
        &self,
        key: &Key,
        mut connection: Connection,
        head: Parts,
        body: Body,
    ) -> Result<Response<Incoming>, Failure> {
        let response = connection.sender.send_request(Request::from_parts(head, body)).await;
        self.keep(key.clone(), connection);
        response.map_err(|error| Failure::Cut(cause(&error)))
    }

    /// Once it is free, for as long as [`IDLE`].
    fn keep(&self, key: Key, mut connection: Connection) {
        let pool = self.clone();
        tokio::spawn(async move {
            if connection.sender.ready().await.is_err() {
                return;
            }
            let mut idle = pool.idle();
            // One task for each key is enough to close what has expired.
            if !idle.contains_key(&key) {
                tokio::spawn(pool.clone().expire(key.clone()));
            }
            idle.entry(key).or_default().push((Instant::now(), connection));
        });
    }

    async fn expire(self, key: Key) {
        loop {
            sleep(IDLE / 3).await;
            let mut idle = self.idle();
            let waiting = idle.entry(key.clone()).or_default();
            waiting.retain(|(since, _)| since.elapsed() < IDLE);
            if waiting.is_empty() {
                return drop(idle.remove(&key));
            }
        }
    }

    fn take(&self, key: &Key) -> Option<Connection> {
        let mut idle = self.idle();
        let waiting = idle.get_mut(key)?;
        std::iter::from_fn(|| waiting.pop()).map(|(_, connection)| connection).find(|it| it.sender.is_ready())
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Connection {
    async fn open((dialer, target): &Key) -> Result<Self, DialError> {
        let has_read = Arc::new(AtomicBool::new(false));
        let link = TokioIo::new(Link::new(dialer.open(target).await?, !target.secure, has_read.clone()));
        let (sender, connection) =
            http1::handshake(link).await.map_err(|error| DialError::Failed(cause(&error)))?;
        tokio::spawn(connection.with_upgrades());
        Ok(Self { sender, has_read })
    }
}

fn on_the_wire(mut head: Parts, body: &Body, (dialer, target): &Key) -> Parts {
    let mut headers = HeaderMap::with_capacity(head.headers.len() + 3);
    headers.extend(HeaderValue::try_from(target.host_header()).ok().map(|host| (HOST, host)));
    headers.extend(head.headers);
    if body.size_hint().exact().is_none() {
        // Without this, hyper takes a GET of unknown length to have no body.
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    match dialer.forwarding_proxy(target) {
        Some(proxy) => headers.extend(password(proxy).map(|value| (PROXY_AUTHORIZATION, value))),
        None => head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default(),
    }
    head.headers = headers;
    head
}
