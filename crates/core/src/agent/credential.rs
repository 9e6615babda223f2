//! The headers that say whose account pays for a request.

use http::HeaderMap;

use crate::wire::digest::Digest;

const NAMES: [&str; 8] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "cookie",
    "chatgpt-account-id",
    "openai-organization",
    "openai-project",
];

/// Held in memory only. Its values are marked sensitive, so that no debug output shows them.
#[derive(Debug, Clone, Default)]
pub struct Credential(HeaderMap);

impl Credential {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut own = HeaderMap::new();
        for (name, value) in headers.iter().filter(|(name, _)| NAMES.contains(&name.as_str())) {
            let mut value = value.clone();
            value.set_sensitive(true);
            own.append(name, value);
        }
        Self(own)
    }

    /// Equal for requests on one account. A refreshed token counts as another account, and a cookie does not.
    pub fn account(&self) -> Digest {
        let names = NAMES.iter().filter(|name| **name != "cookie");
        Digest::of_parts(names.map(|name| self.0.get(*name).map_or(&[][..], |value| value.as_bytes())))
    }

    /// Replaces whatever credential `headers` has.
    pub fn apply(&self, headers: &mut HeaderMap) {
        NAMES.iter().for_each(|name| drop(headers.remove(*name)));
        headers.extend(self.0.clone());
    }

    /// Whether it is a Claude or ChatGPT subscription's login, and no API key.
    pub fn is_login(&self, route: &str) -> bool {
        let bearer = self.0.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
        let token = bearer.split_once(' ').map_or("", |(_, token)| token);
        // Enterprise gateways issue JWTs too, so one only counts on OpenAI's own routes.
        token.starts_with("sk-ant-oat")
            || self.0.contains_key("chatgpt-account-id")
            || (token.starts_with("eyJ") && matches!(route, "openai" | "chatgpt"))
    }
}

/// A signature holds for one request as it was sent, so it can be neither rewritten nor forked.
pub fn is_signed(headers: &HeaderMap) -> bool {
    headers.get("authorization").is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
}
