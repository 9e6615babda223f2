//! Hands model requests to the gateway, over connections that are kept from one request to the next.
//!
//! The gateway has proved itself on each of them, but may since have got stuck, and would send a request that it finds
//! when it wakes. So a kept connection is used only after the gateway has answered on another.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::Body;
use http::request::Parts;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use sidewire_api::{Connection, Forward, Home};
use sidewire_upstream::Replay;
use tokio::time::timeout;

/// A gateway that takes longer to answer is stuck.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_KEPT: usize = 8;

pub struct Handoff {
    home: Home,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Oldest first. Some are still busy with a reply.
    forwarding: Vec<(Forward, SendRequest<Body>)>,
    control: Option<Connection<Body>>,
}

impl Handoff {
    pub fn new(home: Home) -> Self {
        Self { home, kept: Mutex::default() }
    }

    /// An error means that the request is still to be sent: no gateway took it, or the one that did is gone.
    pub async fn send(&self, forward: Forward, head: Parts, body: &Replay) -> Result<Response<Incoming>> {
        let mut kept = self.take(&forward);
        if kept.is_some() && in_time(self.ping()).await?.is_err() {
            kept = None;
        }
        // A gateway that is being replaced closes the connections that wait, and may just have closed this one.
        if let Some(sender) = kept
            && let Ok(response) = self.exchange(&forward, sender, head.clone(), body).await
        {
            return Ok(response);
        }
        let sender = in_time(async { anyhow::Ok(self.connect().await?.forward(&forward).await?) }).await??;
        self.exchange(&forward, sender, head, body).await
    }

    async fn exchange(
        &self,
        forward: &Forward,
        mut sender: SendRequest<Body>,
        head: Parts,
        body: &Replay,
    ) -> Result<Response<Incoming>> {
        let request = Request::from_parts(head, body.read().context("the request's body is gone")?);
        let response = sender.send_request(request).await.context("the gateway went away")?;
        let forwarding = &mut self.kept().forwarding;
        if forwarding.len() == MOST_KEPT {
            forwarding.remove(0);
        }
        forwarding.push((forward.clone(), sender));
        Ok(response)
    }

    fn take(&self, wanted: &Forward) -> Option<SendRequest<Body>> {
        let forwarding = &mut self.kept().forwarding;
        forwarding.retain(|(_, sender)| !sender.is_closed());
        let found = forwarding.iter().rposition(|(forward, sender)| {
            (&forward.origin, &forward.egress) == (&wanted.origin, &wanted.egress) && sender.is_ready()
        });
        Some(forwarding.remove(found?).1)
    }

    async fn ping(&self) -> Result<()> {
        let kept = self.kept().control.take();
        let mut control = match kept {
            Some(control) => control,
            None => self.connect().await?,
        };
        control.ping().await?;
        self.kept().control = Some(control);
        Ok(())
    }

    async fn connect(&self) -> Result<Connection<Body>> {
        Ok(Connection::open(&self.home.running().context("the gateway was not running")?).await?)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn in_time<T>(asking: impl Future<Output = T>) -> Result<T> {
    timeout(PATIENCE, asking).await.context("the gateway did not answer")
}
