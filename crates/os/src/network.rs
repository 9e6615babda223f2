//! What only some systems offer to an outgoing connection.

use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;

/// Makes a connection fail once data has waited this long to be acknowledged, where the system can.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn limit_retransmission(connector: &mut HttpConnector, limit: Duration) {
    #[cfg(target_os = "linux")]
    connector.set_tcp_user_timeout(Some(limit));
}

/// The system's judge of certificates, with more roots. `None` where the system keeps its roots in plain files.
#[cfg_attr(not(target_os = "macos"), expect(unused_variables))]
pub fn system_verifier(
    more_roots: impl FnOnce() -> Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
) -> Result<Option<Arc<dyn ServerCertVerifier>>, rustls::Error> {
    #[cfg(target_os = "macos")]
    return Ok(Some(Arc::new(rustls_platform_verifier::Verifier::new_with_extra_roots(
        more_roots(),
        provider,
    )?)));
    #[cfg(not(target_os = "macos"))]
    Ok(None)
}
