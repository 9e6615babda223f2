//! How a launch's listener or a plug-in hands the gateway a request whose URL the agent chose.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Launch;

/// On a forwarding connection, marks an answer that is the gateway's own and not the provider's.
pub const FAULT: &str = "x-sidewire-fault";
/// The provider got nothing, so the client can send the request itself.
pub const UNSENT: &str = "unsent";
/// The provider's connection broke before its reply began.
pub const CUT: &str = "cut";

/// Every later request on the connection that carried this goes to `origin`, with its own path.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Forward {
    /// Scheme, host and port.
    pub origin: String,
    pub launch: Launch,
    pub egress: Egress,
    /// `x-sidewire-*` headers for those requests. Given here, they cannot reach a provider by another way.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

/// What decides how a program reaches the network. A proxy's URL may hold a password, so it is never shown or saved.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Egress {
    /// Whose reading of the variables applies: an agent's name, or `child` for a command that an agent runs. Any other
    /// name means the reading of most SDKs.
    pub reader: String,
    /// The proxy and CA variables, as the program has them. Paths are absolute.
    pub variables: BTreeMap<String, String>,
}

impl Egress {
    pub const PROXIES: [&str; 6] =
        ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
    pub const EXCEPTIONS: [&str; 2] = ["NO_PROXY", "no_proxy"];
    pub const ROOTS: [&str; 7] = [
        "NODE_EXTRA_CA_CERTS",
        "CODEX_CA_CERTIFICATE",
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "REQUESTS_CA_BUNDLE",
        "CURL_CA_BUNDLE",
        "AWS_CA_BUNDLE",
    ];

    /// Of a program that runs in `directory`, and whose variables `value` gives.
    pub fn of(reader: &str, directory: &Path, value: impl Fn(&str) -> Option<String>) -> Self {
        let absolute = |paths: String| {
            let paths = std::env::split_paths(&paths).map(|path| directory.join(path));
            Some(std::env::join_paths(paths).ok()?.to_string_lossy().into_owned())
        };
        let proxies = Self::PROXIES.into_iter().chain(Self::EXCEPTIONS).map(|name| (name, value(name)));
        let roots =
            Self::ROOTS.map(|name| (name, value(name).filter(|it| !it.is_empty()).and_then(absolute)));
        let variables = proxies.chain(roots).filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Self { reader: reader.to_owned(), variables: variables.collect() }
    }

    pub fn of_this_process() -> Self {
        Self::of("sidewire", &std::env::current_dir().unwrap_or_default(), |name| std::env::var(name).ok())
    }
}

/// A built-in route that the user has given another URL.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Redirect {
    /// The provider's origin.
    pub from: String,
    /// What stands in its place, in front of the request's path.
    pub to: String,
}

/// Where a new gateway waits for the running one's address and lock.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Handover {
    /// The path of a Unix socket.
    pub socket: String,
}
