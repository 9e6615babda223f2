//! The exporter's way to the collector: the gateway's own, with its proxy and roots.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use sidewire_api::Egress;
use sidewire_upstream::Pool;
use tokio::runtime::Handle;

use crate::sync::lock;

const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 1 << 20;

pub struct Collector {
    headers: HeaderMap,
    egress: Arc<Egress>,
    pool: Pool,
    runtime: Handle,
    pub fault: Arc<Mutex<Option<String>>>,
}

impl Collector {
    pub fn new(headers: HeaderMap, egress: Arc<Egress>, runtime: Handle) -> Self {
        Self { headers, egress, pool: Pool::default(), runtime, fault: Arc::default() }
    }
}

impl std::fmt::Debug for Collector {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Collector")
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        // The exporter has added the headers in the environment, which are some other collector's.
        let proposed = std::mem::replace(request.headers_mut(), self.headers.clone());
        for name in [CONTENT_TYPE, CONTENT_ENCODING] {
            request.headers_mut().extend(proposed.get(&name).map(|value| (name.clone(), value.clone())));
        }
        let (pool, egress) = (self.pool.clone(), self.egress.clone());
        let exchange = async move {
            let (head, body) = pool.send(&egress, request.map(Into::into)).await?.into_parts();
            let body = axum::body::to_bytes(axum::body::Body::new(body), LARGEST_REPLY).await?;
            Ok::<_, HttpError>(Response::from_parts(head, body))
        };
        let outcome = self.runtime.spawn(async { tokio::time::timeout(PATIENCE, exchange).await? }).await?;
        *lock(&self.fault) = match &outcome {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("answers with status {}", response.status().as_u16())),
            Err(error) => Some(format!("cannot be reached over HTTP ({error})")),
        };
        outcome
    }
}
