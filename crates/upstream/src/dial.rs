//! Opens connections, directly or through an HTTP, HTTPS or SOCKS proxy.

use std::net::IpAddr;
use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use url::Url;

use crate::roots::Roots;

/// The only deadline there is. Once connected, a provider may stay silent for as long as the client waits.
const CONNECT: Duration = Duration::from_secs(30);
/// The pause before and between TCP keep-alive probes. After [`PROBES`] in vain, the peer is gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub type Stream = Box<dyn Io>;

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("{0}")]
    Failed(String),
    /// The target was reached, and its certificate or its TLS is not acceptable.
    #[error("{0}")]
    Tls(String),
    #[error("the proxy refused the connection with status {}", .0.status())]
    Refused(Box<Response<Incoming>>),
}

fn failed(error: impl Into<BoxError>) -> DialError {
    DialError::Failed(crate::cause(&*error.into()))
}

/// Where a connection leads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub secure: bool,
    /// In lower case, and without brackets.
    pub host: String,
    pub port: u16,
}

impl Target {
    /// Of an `http` or `https` URL, or of the `host:port` in a `CONNECT`, which counts as secure.
    pub fn of(uri: &Uri) -> Option<Self> {
        let secure = match uri.scheme_str() {
            None | Some("https") => true,
            Some("http") => false,
            Some(_) => return None,
        };
        let host = uri.host()?.trim_matches(['[', ']']).to_ascii_lowercase();
        Some(Self { secure, host, port: uri.port_u16().unwrap_or(default_port(secure)) })
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", if self.secure { "https" } else { "http" }, self.host_header())
    }

    pub(crate) fn host_header(&self) -> String {
        let authority = self.authority();
        authority.strip_suffix(&format!(":{}", default_port(self.secure))).unwrap_or(&authority).to_owned()
    }

    fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// Whether it names this machine.
    pub fn is_local(&self) -> bool {
        match self.host.parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(address) => address.is_loopback() || address.is_unspecified(),
            Err(_) => self.host.trim_end_matches('.') == "localhost",
        }
    }

    fn uri(&self) -> Result<Uri, DialError> {
        format!("http://{}", self.authority()).parse().map_err(failed)
    }
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

/// One way to one target. Connections are shared only between requests whose dialers are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Dialer {
    pub(crate) proxy: Option<Url>,
    pub(crate) roots: Roots,
    /// Plain HTTP too passes the proxy in a tunnel.
    pub(crate) tunnels: bool,
}

impl Dialer {
    pub fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    /// Bytes to and from `target`, with no TLS of ours to it.
    pub async fn tunnel(&self, target: &Target) -> Result<Stream, DialError> {
        in_time(async {
            match &self.proxy {
                None => tcp(target).await,
                Some(proxy) if is_socks(proxy) => socks(proxy, target).await,
                Some(proxy) => self.connect_through(proxy, target).await,
            }
        })
        .await
    }

    /// A connection for HTTP requests to `target`.
    pub(crate) async fn open(&self, target: &Target) -> Result<Stream, DialError> {
        match self.forwarding_proxy(target) {
            Some(proxy) => in_time(self.reach(proxy)).await,
            None => self.secure(self.tunnel(target).await?, target).await,
        }
    }

    /// The proxy that takes whole URLs, where there is no TLS to keep it out.
    pub(crate) fn forwarding_proxy(&self, target: &Target) -> Option<&Url> {
        self.proxy.as_ref().filter(|proxy| !target.secure && !self.tunnels && !is_socks(proxy))
    }

    /// Adds TLS if `target` has it. No protocol is offered, which means HTTP/1.1: there, a fault hits one request.
    async fn secure(&self, stream: Stream, target: &Target) -> Result<Stream, DialError> {
        if !target.secure {
            return Ok(stream);
        }
        let roots = self.roots.clone();
        let config =
            tokio::task::spawn_blocking(move || roots.config()).await.map_err(failed)?.map_err(failed)?;
        let name = ServerName::try_from(target.host.clone()).map_err(failed)?;
        let handshake = async {
            TlsConnector::from(config)
                .connect(name, stream)
                .await
                .map_err(|error| DialError::Tls(error.to_string()))
        };
        Ok(Box::new(in_time(handshake).await.inspect_err(|_| self.roots.forget())?))
    }

    async fn reach(&self, proxy: &Url) -> Result<Stream, DialError> {
        let target = address_of(proxy);
        self.secure(tcp(&target).await?, &target).await
    }

    async fn connect_through(&self, proxy: &Url, target: &Target) -> Result<Stream, DialError> {
        let io = TokioIo::new(self.reach(proxy).await?);
        let (mut sender, connection) =
            http1::Builder::new().title_case_headers(true).handshake(io).await.map_err(failed)?;
        tokio::spawn(connection.with_upgrades());
        let request = Request::connect(target.authority()).header(HOST, target.authority());
        let mut request = request.body(Body::empty()).map_err(failed)?;
        request.headers_mut().extend(password(proxy).map(|value| (PROXY_AUTHORIZATION, value)));
        let response = sender.send_request(request).await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(DialError::Refused(response.into()));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)))
    }
}

async fn in_time<T>(dialling: impl Future<Output = Result<T, DialError>>) -> Result<T, DialError> {
    let late = |_| failed(format!("no connection within {} s", CONNECT.as_secs()));
    tokio::time::timeout(CONNECT, dialling).await.map_err(late)?
}

fn connector() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    // A host's addresses share this, so one that never answers leaves time for the next.
    tcp.set_connect_timeout(Some(CONNECT));
    tcp.set_keepalive(Some(KEEP_ALIVE));
    tcp.set_keepalive_interval(Some(KEEP_ALIVE));
    tcp.set_keepalive_retries(Some(PROBES));
    // No probe is sent while data waits to be acknowledged, and the system would repeat that data for 15 minutes.
    sidewire_os::network::limit_retransmission(&mut tcp, KEEP_ALIVE * (PROBES + 1));
    tcp
}

async fn tcp(target: &Target) -> Result<Stream, DialError> {
    Ok(Box::new(connector().call(target.uri()?).await.map_err(failed)?.into_inner()))
}

async fn socks(proxy: &Url, target: &Target) -> Result<Stream, DialError> {
    let (address, to) = (address_of(proxy).uri()?, target.uri()?);
    let resolves_here = !proxy.scheme().ends_with(['a', 'h']);
    let stream = if proxy.scheme().starts_with("socks4") {
        SocksV4::new(address, connector()).local_dns(resolves_here).call(to).await.map_err(failed)?
    } else {
        let mut socks = SocksV5::new(address, connector()).local_dns(resolves_here);
        if let Some((user, password)) = login(proxy) {
            socks = socks.with_auth(user, password);
        }
        socks.call(to).await.map_err(failed)?
    };
    Ok(Box::new(stream.into_inner()))
}

fn is_socks(proxy: &Url) -> bool {
    proxy.scheme().starts_with("socks")
}

fn address_of(proxy: &Url) -> Target {
    let host = proxy.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    Target { secure: proxy.scheme() == "https", host, port: proxy.port_or_known_default().unwrap_or(1080) }
}

fn login(proxy: &Url) -> Option<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (!proxy.username().is_empty() || proxy.password().is_some())
        .then(|| (decoded(proxy.username()), decoded(proxy.password().unwrap_or_default())))
}

/// The `Proxy-Authorization` that a proxy's URL stands for.
pub fn password(proxy: &Url) -> Option<HeaderValue> {
    let (user, password) = login(proxy)?;
    HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))).ok()
}
