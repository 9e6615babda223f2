//! The gateway's requests to providers, each on its own launch's way out, and the headers that may cross.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, Method, Request, Response};
use sidewire_core::agent::LABEL_PREFIX;
use sidewire_core::head::Head;
use sidewire_upstream::headers::end_to_end;
use sidewire_upstream::{DialError, Failure, Pool, Recall};

/// A response whose body is still to come, or why there is none.
pub type Sent = Result<Response<Body>, Failure>;

#[derive(Clone, Default)]
pub struct Upstreams(Arc<Pool>);

impl Upstreams {
    /// With the head's own headers.
    pub async fn post(&self, head: &Head, body: Bytes) -> Result<Response<Body>, String> {
        let sent = self.send(Method::POST, head, outbound(&head.headers), body.into()).await;
        sent.map_err(|failure| failure.to_string())
    }

    pub async fn send(&self, method: Method, head: &Head, headers: HeaderMap, body: Body) -> Sent {
        self.send_recalling(method, head, headers, body, None).await
    }

    pub async fn send_recalling(
        &self,
        method: Method,
        head: &Head,
        headers: HeaderMap,
        body: Body,
        recall: Option<Recall>,
    ) -> Sent {
        let request = Request::builder().method(method).uri(head.url.as_str()).body(body);
        let mut request = request.map_err(|error| DialError::Failed(error.to_string()))?;
        *request.headers_mut() = headers;
        recall.map(|recall| request.extensions_mut().insert(recall));
        Ok(self.0.send(&head.egress, request).await?.map(Body::new))
    }
}

/// A client's headers as they go upstream.
pub fn outbound(headers: &HeaderMap) -> HeaderMap {
    end_to_end(headers, |name| name == HOST || name.as_str().starts_with(LABEL_PREFIX))
}

/// An upstream's headers as they go to the client. Its CORS grants would open the gateway to web pages.
pub fn inbound(headers: &HeaderMap) -> HeaderMap {
    end_to_end(headers, |name| {
        ["access-control-", LABEL_PREFIX].iter().any(|it| name.as_str().starts_with(it))
    })
}
