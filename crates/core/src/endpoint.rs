//! What a host does differently from the others that speak its API: its name, paths, credentials, logins
//! and fields. A relay passes such fields on, so they are looked for on every route.

use http::HeaderMap;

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

/// Where a host of Chat Completions may count the tokens that it read from its cache, if not where OpenAI does. Each is
/// an object of the reply and its member.
pub(crate) const CACHE_READS: [(&str, &str); 3] = [
    // DeepSeek.
    ("usage", "prompt_cache_hit_tokens"),
    // Kimi.
    ("usage", "cached_tokens"),
    // llama.cpp.
    ("timings", "cache_n"),
];

/// The member of the usage in which OpenRouter states the cost.
pub(crate) const COST: &str = "cost";

/// The only member of a refusal by the ChatGPT backend.
pub(crate) const BARE_REFUSAL: &str = "detail";

/// A subscription's login, as opposed to an API key.
pub(crate) struct Login {
    pub name: &'static str,
    token_start: &'static str,
    /// The routes on which such a token is this login. `None` is all of them.
    routes: Option<&'static [&'static str]>,
    /// Shows the login on any route.
    header: Option<&'static str>,
    pub takes_output_limit: bool,
}

static LOGINS: [Login; 2] = [
    Login { name: "Claude", token_start: "sk-ant-oat", routes: None, header: None, takes_output_limit: true },
    Login {
        name: "ChatGPT",
        token_start: "eyJ",
        // Enterprise gateways issue JWTs too.
        routes: Some(&["openai", "chatgpt"]),
        header: Some("chatgpt-account-id"),
        takes_output_limit: false,
    },
];

pub fn is_built_in(route: &str) -> bool {
    BUILT_IN.iter().any(|(name, _)| *name == route)
}

/// Whether a path that carries no prompt still belongs to a host's API, and not to the user's account there.
pub fn is_of_api(path: &str) -> bool {
    path.contains("/v1/models") || path.starts_with("/backend-api/codex/")
}

pub(crate) fn login(route: &str, headers: &HeaderMap) -> Option<&'static Login> {
    let bearer = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let token = bearer.split_once(' ').map_or("", |(_, token)| token);
    LOGINS.iter().find(|login| {
        login.header.is_some_and(|name| headers.contains_key(name))
            || (token.starts_with(login.token_start)
                && login.routes.is_none_or(|routes| routes.contains(&route)))
    })
}
