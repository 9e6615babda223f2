//! Connections to providers, and the headers that may cross them.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use http::header::{CONNECTION, HOST};
use http::{HeaderMap, HeaderName};
use reqwest::{Client, ClientBuilder, Url, redirect, retry};
use sidewire_core::agent::OWN_HEADERS;

use crate::routes::is_local;

/// The only deadline there is. Once connected, a provider may stay silent for as long as the client waits.
const CONNECT: Duration = Duration::from_secs(30);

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

/// Each client is built on first use, because loading the system's roots takes time and memory.
#[derive(Default)]
pub struct Upstreams {
    local: OnceLock<Result<Client, String>>,
    remote: OnceLock<Result<Client, String>>,
    remote_http1: OnceLock<Result<Client, String>>,
}

impl Upstreams {
    pub fn client(&self, url: &Url) -> Result<&Client, String> {
        self.choose(url, &self.remote, |builder| builder)
    }

    /// An upgrade exists only in HTTP/1.1.
    pub fn for_upgrade(&self, url: &Url) -> Result<&Client, String> {
        self.choose(url, &self.remote_http1, ClientBuilder::http1_only)
    }

    fn choose<'a>(
        &'a self,
        url: &Url,
        remote: &'a OnceLock<Result<Client, String>>,
        adjust: fn(ClientBuilder) -> ClientBuilder,
    ) -> Result<&'a Client, String> {
        // A proxy would look for a local model server on its own machine.
        let client = if url.scheme() == "http" && is_local(url) {
            self.local.get_or_init(|| build(Client::builder().no_proxy().tls_certs_only([])))
        } else {
            remote.get_or_init(|| build(adjust(Client::builder())))
        };
        client.as_ref().map_err(String::clone)
    }
}

fn build(builder: ClientBuilder) -> Result<Client, String> {
    let builder = builder.redirect(redirect::Policy::none()).retry(retry::never()).connect_timeout(CONNECT);
    // reqwest would give up on an upstream that takes no bytes for 30 seconds, such as a busy local server.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    builder.http2_adaptive_window(true).build().map_err(cause)
}

/// What went wrong, without the URL, whose query may hold a key.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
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
