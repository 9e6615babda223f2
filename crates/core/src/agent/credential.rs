//! The headers that say whose account pays for a request.

use http::HeaderMap;

use crate::endpoint::{self, ACCOUNT_HEADERS, SIGNATURE};
use crate::wire::digest::Digest;

const COOKIE: &str = "cookie";

fn names() -> impl Iterator<Item = &'static str> {
    ACCOUNT_HEADERS.into_iter().chain([COOKIE])
}

/// Held in memory only. Its values are marked sensitive, so that no debug output shows them.
#[derive(Debug, Clone, Default)]
pub struct Credential(HeaderMap);

impl Credential {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut held = HeaderMap::new();
        for (name, value) in headers.iter().filter(|(name, _)| names().any(|known| known == name.as_str())) {
            let mut value = value.clone();
            value.set_sensitive(true);
            held.append(name, value);
        }
        Self(held)
    }

    /// Equal for requests on one account. A refreshed token counts as another account, and a cookie does not.
    pub fn account(&self) -> Digest {
        Digest::of_parts(
            ACCOUNT_HEADERS.map(|name| self.0.get(name).map_or(&[][..], |value| value.as_bytes())),
        )
    }

    /// Replaces whatever credential `headers` has.
    pub fn apply(&self, headers: &mut HeaderMap) {
        names().for_each(|name| drop(headers.remove(name)));
        headers.extend(self.0.clone());
    }

    /// Whether it is a Claude or ChatGPT subscription's login, and no API key.
    pub fn is_login(&self, route: &str) -> bool {
        self.login(route).is_some()
    }

    /// Whether it is a JSON Web Token, which expires.
    pub(crate) fn is_signed_token(&self) -> bool {
        self.0.get("authorization").is_some_and(|value| value.as_bytes().starts_with(b"Bearer eyJ"))
    }

    pub(crate) fn login(&self, route: &str) -> Option<&'static endpoint::Login> {
        endpoint::login(route, &self.0)
    }
}

/// A signature holds for one request as it was sent, so it can be neither rewritten nor forked.
pub fn is_signed(headers: &HeaderMap) -> bool {
    headers.get("authorization").is_some_and(|value| value.as_bytes().starts_with(SIGNATURE.as_bytes()))
}
