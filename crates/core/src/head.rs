//! Where a request goes, and with which headers.

use std::sync::Arc;

use http::HeaderMap;
use sidewire_api::{Egress, Launch};
use url::Url;

use crate::agent::credential::{Credential, is_signed};
use crate::agent::{CHECKPOINT_LABEL, Sender};
use crate::dialect::Api;
use crate::endpoint::{self, Login, Provider};
use crate::id::{LaunchId, SessionId};
use crate::settings::Settings;

/// It holds credentials, so it has no `Debug`.
#[derive(Clone)]
pub struct Head {
    pub route: String,
    pub url: Url,
    /// As the client sent them, with sidewire's labels.
    pub headers: HeaderMap,
    /// `None` for endpoints that carry no conversation.
    pub api: Option<Api>,
    pub launch: Option<Arc<Launch>>,
    /// How the client reaches the network, and so every request that is made for its conversation.
    pub egress: Arc<Egress>,
}

impl Head {
    /// The URL without its query, which may hold a key.
    pub(crate) fn endpoint(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub(crate) fn is_socket(&self) -> bool {
        self.headers.contains_key(http::header::UPGRADE)
    }

    pub(crate) fn credential(&self) -> Credential {
        Credential::of(&self.url, &self.headers)
    }

    /// Whose prices apply.
    pub fn provider(&self) -> Option<&'static Provider> {
        Provider::of(&self.route, &self.url)
    }

    pub(crate) fn region(&self) -> Option<&'static str> {
        self.provider()?.region_at(self.url.host_str()?)
    }

    /// The subscription whose login it carries.
    pub fn subscription(&self) -> Option<&'static str> {
        self.login().map(|login| login.name)
    }

    pub(crate) fn login(&self) -> Option<&'static Login> {
        endpoint::login(self.provider(), &self.headers)
    }

    pub fn is_signed(&self) -> bool {
        is_signed(&self.headers)
    }

    pub(crate) fn session(&self) -> Option<SessionId> {
        Sender::of(&self.headers, None).session
    }

    pub fn launch_id(&self) -> Option<LaunchId> {
        self.launch.as_deref().map(LaunchId::from)
    }

    /// The id of the checkpoint whose portable history the request carries.
    pub(crate) fn checkpoint(&self) -> Option<&str> {
        self.headers.get(CHECKPOINT_LABEL)?.to_str().ok()
    }

    /// Whether it carries a subscription login that sidewire may not use for requests that it starts.
    pub(crate) fn needs_login_consent(&self, settings: &Settings) -> bool {
        let allowed = settings.routes.get(self.route.as_str()).is_some_and(|route| route.reuse_login);
        !allowed && self.login().is_some()
    }
}
