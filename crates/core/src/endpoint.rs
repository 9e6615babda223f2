//! What a host does differently from the others that speak its API: its name, its credentials and its logins.

use http::HeaderMap;

use crate::dialect::Api;

/// The routes that exist without being configured, and their URLs.
pub const BUILT_IN: [(&str, &str); 5] = [
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com"),
    ("chatgpt", "https://chatgpt.com"),
    ("openrouter", "https://openrouter.ai"),
    ("deepseek", "https://api.deepseek.com"),
];

/// The headers that say whose account pays for a request, at one host or another.
pub(crate) const ACCOUNT_HEADERS: [&str; 7] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "chatgpt-account-id",
    "openai-organization",
    "openai-project",
];

/// Starts the authorization of a request that is signed for AWS.
pub(crate) const SIGNATURE: &str = "AWS4-";

/// A subscription's login, as opposed to an API key.
struct Login {
    token_start: &'static str,
    /// The routes on which such a token is this login. `None` is all of them.
    routes: Option<&'static [&'static str]>,
    /// Shows the login on any route.
    header: Option<&'static str>,
    /// The API on which its backend takes no output limit.
    unlimited_on: Option<Api>,
}

const LOGINS: [Login; 2] = [
    // Claude.
    Login { token_start: "sk-ant-oat", routes: None, header: None, unlimited_on: None },
    // ChatGPT. Enterprise gateways issue JWTs too, so one only counts on OpenAI's own routes.
    Login {
        token_start: "eyJ",
        routes: Some(&["openai", "chatgpt"]),
        header: Some("chatgpt-account-id"),
        unlimited_on: Some(Api::Responses),
    },
];

pub fn is_built_in(route: &str) -> bool {
    BUILT_IN.iter().any(|(name, _)| *name == route)
}

pub(crate) fn is_login(route: &str, headers: &HeaderMap) -> bool {
    let bearer = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let token = bearer.split_once(' ').map_or("", |(_, token)| token);
    LOGINS.iter().any(|login| {
        login.header.is_some_and(|name| headers.contains_key(name))
            || (token.starts_with(login.token_start)
                && login.routes.is_none_or(|routes| routes.contains(&route)))
    })
}

/// Whether a request gets a whole answer whatever limit it sets. A login may come through a relay, so the route does
/// not tell which one it is.
pub(crate) fn ignores_output_limit(api: Api, is_login: bool) -> bool {
    is_login && LOGINS.iter().any(|login| login.unlimited_on == Some(api))
}
