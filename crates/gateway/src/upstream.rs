//! Requests to providers over pooled connections, and the headers that may cross them.

mod dial;
mod link;

use std::error::Error;
use std::sync::OnceLock;

use axum::body::Body;
use bytes::Bytes;
use http::header::{CONNECTION, HOST, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderName, Method, Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use sidewire_core::agent::OWN_HEADERS;
use url::Url;

use self::dial::Dialer;
use crate::routes::is_local;

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// A response whose body is still to come, or why there is none. The cause never holds the URL, whose query may
/// hold a key.
pub type Sent = Result<Response<Body>, String>;

/// Built on first use, because loading the system's roots takes time and memory.
type LazyPool = OnceLock<Result<Pool, rustls::Error>>;

#[derive(Default)]
pub struct Upstreams {
    local: LazyPool,
    remote: LazyPool,
    remote_http1: LazyPool,
}

impl Upstreams {
    pub async fn post(&self, url: &Url, headers: HeaderMap, body: Bytes) -> Sent {
        self.send(Method::POST, url, headers, body.into()).await
    }

    pub async fn send(&self, method: Method, url: &Url, headers: HeaderMap, body: Body) -> Sent {
        self.pool(url, &self.remote, &["h2", "http/1.1"])?.send(method, url, headers, body).await
    }

    /// An upgrade exists only in HTTP/1.1.
    pub async fn upgrade(&self, method: Method, url: &Url, headers: HeaderMap) -> Sent {
        self.pool(url, &self.remote_http1, &["http/1.1"])?.send(method, url, headers, Body::empty()).await
    }

    fn pool<'a>(&'a self, url: &Url, remote: &'a LazyPool, protocols: &[&str]) -> Result<&'a Pool, String> {
        let pool = if url.scheme() == "http" && is_local(url) {
            self.local.get_or_init(|| Dialer::local().map(Pool::new))
        } else {
            remote.get_or_init(|| Dialer::remote(protocols).map(Pool::new))
        };
        pool.as_ref().map_err(ToString::to_string)
    }
}

struct Pool {
    client: Client<Dialer, Body>,
    dialer: Dialer,
}

impl Pool {
    fn new(dialer: Dialer) -> Self {
        let mut builder = Client::builder(TokioExecutor::new());
        builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).http2_adaptive_window(true);
        Self { client: builder.build(dialer.clone()), dialer }
    }

    async fn send(&self, method: Method, url: &Url, mut headers: HeaderMap, body: Body) -> Sent {
        let request = Request::builder().method(method).uri(url.as_str()).body(body);
        let mut request = request.map_err(|error| error.to_string())?;
        headers.extend(self.dialer.proxy_password(request.uri()).map(|value| (PROXY_AUTHORIZATION, value)));
        *request.headers_mut() = headers;
        let response = self.client.request(request).await.map_err(|error| cause(&error))?;
        Ok(response.map(Body::new))
    }
}

/// The client's own error names only a stage, so its sources speak if it has any.
fn cause(error: &dyn Error) -> String {
    let chain: Vec<String> =
        std::iter::successors(error.source(), |&error| error.source()).map(ToString::to_string).collect();
    if chain.is_empty() { error.to_string() } else { chain.join(": ") }
}

/// A client's headers as they go upstream.
pub fn outbound(headers: &HeaderMap) -> HeaderMap {
    end_to_end(headers, |name| name == HOST || name.as_str().starts_with(OWN_HEADERS))
}

/// An upstream's headers as they go to the client. Its CORS grants would open the gateway to web pages.
pub fn inbound(headers: &HeaderMap) -> HeaderMap {
    end_to_end(headers, |name| name.as_str().starts_with("access-control-"))
}

fn end_to_end(headers: &HeaderMap, also_dropped: impl Fn(&HeaderName) -> bool) -> HeaderMap {
    let options = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<&str> = options.flat_map(|value| value.split(',')).map(str::trim).collect();
    let mut kept = HeaderMap::with_capacity(headers.len());
    for (name, value) in headers {
        let hop = HOP_BY_HOP.iter().chain(&listed).any(|hop| hop.eq_ignore_ascii_case(name.as_str()));
        if !hop && !also_dropped(name) {
            kept.append(name, value.clone());
        }
    }
    kept
}
