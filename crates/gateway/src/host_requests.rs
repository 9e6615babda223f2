//! Requests that a plug-in makes through its host's client for the gateway to keep. They are not sent on. Only a
//! control call that names the ticket can use one, and only once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use hashlink::LruCache;
use sidewire_core::conversation::HostRequest;
use sidewire_core::head::Head;

use crate::sync::lock;

const KEPT: usize = 16;
const LIFETIME: Duration = Duration::from_secs(60);

/// By ticket. What is wrong with a request is kept too: the host's client does not show it, and the control call will.
#[derive(Clone)]
pub struct HostRequests(Arc<Mutex<LruCache<String, Result<HostRequest, String>>>>);

impl Default for HostRequests {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(KEPT))))
    }
}

impl HostRequests {
    pub async fn keep(&self, ticket: String, head: Head, body: Bytes) {
        let read = tokio::task::spawn_blocking(|| HostRequest::read(head, body)?.lent()).await;
        lock(&self.0).insert(ticket.clone(), read.unwrap_or_else(|error| Err(error.to_string())));
        let requests = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            drop(requests.take(&ticket));
        });
    }

    pub fn take(&self, ticket: &str) -> Result<HostRequest, String> {
        let kept = lock(&self.0).remove(ticket);
        kept.ok_or("the agent's client did not reach the gateway; check that the agent is logged in")?
            .map_err(|cause| format!("the agent's request cannot be used: {cause}"))
    }
}
