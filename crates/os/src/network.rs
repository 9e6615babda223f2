//! What only some systems offer to a connection.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use tokio::net::TcpSocket;

/// Listens, also where an earlier process's connections still linger.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Windows allows that anyway, and there the option takes a port that is in use. Its SO_EXCLUSIVEADDRUSE would keep
    // a new gateway off the address while the last one's replies finish, and other users cannot share the port without it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(1024)?.into_std()
}

/// Makes a connection fail once data has waited this long to be acknowledged, where the system can.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn limit_retransmission(connector: &mut HttpConnector, limit: Duration) {
    #[cfg(target_os = "linux")]
    connector.set_tcp_user_timeout(Some(limit));
}

/// The system's judge of certificates, with more roots. `None` where the system keeps its roots in plain files.
#[cfg_attr(not(any(target_os = "macos", windows)), expect(unused_variables))]
pub fn system_verifier(
    more_roots: impl FnOnce() -> Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
) -> Result<Option<Arc<dyn ServerCertVerifier>>, rustls::Error> {
    #[cfg(any(target_os = "macos", windows))]
    return Ok(Some(Arc::new(match more_roots() {
        none if none.is_empty() => rustls_platform_verifier::Verifier::new(provider),
        roots => rustls_platform_verifier::Verifier::new_with_extra_roots(roots, provider),
    }?)));
    #[cfg(not(any(target_os = "macos", windows)))]
    Ok(None)
}
