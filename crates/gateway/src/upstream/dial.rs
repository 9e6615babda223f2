//! Opens connections to upstreams, directly or through the proxy that the environment names.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use futures_util::future::BoxFuture;
use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::time::timeout;
use tower_service::Service;

use super::link::Link;

/// The only deadline there is. Once connected, a provider may stay silent for as long as the client waits.
const CONNECT: Duration = Duration::from_secs(30);
/// The pause before and between TCP keep-alive probes. After [`PROBES`] in vain, the peer is gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;

#[derive(Clone)]
pub struct Dialer {
    tcp: HttpConnector,
    tls: Arc<ClientConfig>,
    to_proxy: HttpsConnector<HttpConnector>,
    proxies: Arc<Matcher>,
}

impl Dialer {
    /// For plain HTTP on this machine. A proxy would look for a local model server on its own.
    pub fn local() -> Result<Self, rustls::Error> {
        let tls = tls()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
        Ok(Self::new(tls, &[], Matcher::builder().build()))
    }

    /// Loads the system's roots, and offers upstreams these `protocols`.
    pub fn remote(protocols: &[&str]) -> Result<Self, rustls::Error> {
        let tls = tls()?.with_platform_verifier()?.with_no_client_auth();
        Ok(Self::new(tls, protocols, Matcher::from_system()))
    }

    fn new(mut tls: ClientConfig, protocols: &[&str], proxies: Matcher) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // A host's addresses share this, so one that never answers leaves time for the next.
        tcp.set_connect_timeout(Some(CONNECT));
        tcp.set_keepalive(Some(KEEP_ALIVE));
        tcp.set_keepalive_interval(Some(KEEP_ALIVE));
        tcp.set_keepalive_retries(Some(PROBES));
        let to_proxy = HttpsConnector::from((tcp.clone(), tls.clone()));
        tls.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
        Self { tcp, tls: Arc::new(tls), to_proxy, proxies: Arc::new(proxies) }
    }

    /// The `Proxy-Authorization` for a request that a proxy forwards. A tunnel gets its own when it opens.
    pub fn proxy_password(&self, to: &Uri) -> Option<HeaderValue> {
        self.proxies.intercept(to).filter(|_| !is_secure(to))?.basic_auth().cloned()
    }

    async fn dial(mut self, to: Uri) -> Result<Link, BoxError> {
        Ok(match self.proxies.intercept(&to) {
            None => Link::to_upstream(HttpsConnector::from((self.tcp, self.tls)).call(to).await?),
            Some(proxy) if is_secure(&to) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), self.to_proxy);
                if let Some(password) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(password.clone());
                }
                Link::to_upstream(HttpsConnector::from((tunnel, self.tls)).call(to).await?)
            }
            Some(proxy) => Link::to_proxy(self.to_proxy.call(proxy.uri().clone()).await?),
        })
    }
}

fn tls() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
}

fn is_secure(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

impl Service<Uri> for Dialer {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, to: Uri) -> Self::Future {
        let dialling = timeout(CONNECT, self.clone().dial(to));
        Box::pin(async {
            dialling.await.map_err(|_| format!("no connection within {} s", CONNECT.as_secs()))?
        })
    }
}
