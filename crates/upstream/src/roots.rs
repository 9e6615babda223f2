//! The certificates that a program trusts, and the TLS settings made from them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use hashlink::LruCache;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};
use sidewire_os::network::system_verifier;

/// The settings of this many different sets of roots are kept.
const KEPT: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Roots {
    pub(crate) system: bool,
    /// Files and folders of PEM certificates.
    pub(crate) paths: Vec<PathBuf>,
}

struct Loaded {
    modified: Vec<Option<SystemTime>>,
    config: Arc<ClientConfig>,
}

/// Loading the system's roots takes time and memory.
fn loaded() -> MutexGuard<'static, LruCache<Roots, Loaded>> {
    static LOADED: LazyLock<Mutex<LruCache<Roots, Loaded>>> =
        LazyLock::new(|| Mutex::new(LruCache::new(KEPT)));
    LOADED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Roots {
    /// All of them, for a program that takes one file in place of its own roots.
    pub fn certificates(&self) -> Vec<CertificateDer<'static>> {
        let mut all = self.in_files();
        if self.system {
            // Some systems keep theirs in no folder.
            all.extend(rustls_native_certs::load_native_certs().certs);
        }
        all.sort_by(|a, b| a[..].cmp(b));
        all.dedup();
        all
    }

    /// Unlike the library's list of the system's roots, these do not depend on this process's variables.
    fn in_files(&self) -> Vec<CertificateDer<'static>> {
        let folders = openssl_probe::candidate_cert_dirs().filter(|_| self.system);
        self.in_paths().into_iter().chain(folders.flat_map(read)).collect()
    }

    fn in_paths(&self) -> Vec<CertificateDer<'static>> {
        self.paths.iter().flat_map(|path| read(path)).collect()
    }

    /// Blocks while it reads files.
    pub(crate) fn config(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let modified: Vec<_> = self.paths.iter().map(|path| path.metadata().ok()?.modified().ok()).collect();
        if let Some(known) = loaded().get(self).filter(|known| known.modified == modified) {
            return Ok(known.config.clone());
        }
        let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = Arc::new(self.trusted_by(builder.with_safe_default_protocol_versions()?)?);
        loaded().insert(self.clone(), Loaded { modified, config: config.clone() });
        Ok(config)
    }

    /// After a handshake has failed: a file may have been unreadable for a moment, or the system has a new root.
    pub(crate) fn forget(&self) {
        loaded().remove(self);
    }

    fn trusted_by(
        &self,
        builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    ) -> Result<ClientConfig, rustls::Error> {
        if self.system
            && let Some(verifier) = system_verifier(|| self.in_paths(), builder.crypto_provider().clone())?
        {
            return Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth());
        }
        let mut store = rustls::RootCertStore::empty();
        store.add_parsable_certificates(self.in_files());
        Ok(builder.with_root_certificates(store).with_no_client_auth())
    }
}

/// The roots of a program that has none of its own, and those in `files`.
pub fn system_and(files: &[PathBuf]) -> Vec<CertificateDer<'static>> {
    Roots { system: true, paths: files.to_vec() }.certificates()
}

/// What a file or folder holds. As agents do, it passes over what it cannot read.
pub fn read(path: &Path) -> Vec<CertificateDer<'static>> {
    let (file, folder) = if path.is_dir() { (None, Some(path)) } else { (Some(path), None) };
    rustls_native_certs::load_certs_from_paths(file, folder).certs
}
