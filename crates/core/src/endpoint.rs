//! What a host does differently from the others that speak its API: its name, paths, credentials, logins
//! and fields. A relay passes such fields on, so they are looked for on every route.

mod hosts;
mod off_peak;
mod provider;
pub(crate) mod quota;

use http::HeaderMap;

pub use self::provider::{AZURE, BEDROCK, MANTLE, Provider, VERTEX, route_name};
use self::provider::{CODE_ASSIST, COPILOT, KIMI_CODE};

/// The routes that exist without being configured, and their URLs.
pub const BUILT_IN: [(&str, &str); 5] = [
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com"),
    ("chatgpt", "https://chatgpt.com"),
    ("openrouter", "https://openrouter.ai"),
    ("deepseek", "https://api.deepseek.com"),
];

/// The subscriptions.
const CLAUDE: &str = "Claude";
const CHATGPT: &str = "ChatGPT";
pub(crate) const CHATGPT_ACCOUNT: &str = "chatgpt-account-id";

/// The headers that say whose account pays for a request, at one host or another.
pub(crate) const ACCOUNT_HEADERS: [&str; 7] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    CHATGPT_ACCOUNT,
    "openai-organization",
    "openai-project",
];

/// The parameter of a URL's query in which Google takes a key.
pub(crate) const KEY_PARAMETER: &str = "key";

/// Starts the authorization of a request that is signed for AWS.
pub(crate) const SIGNATURE: &str = "AWS4-";

/// How the tokens that expire begin: JSON Web Tokens, Google's, Copilot's, and AWS's temporary keys.
pub(crate) const TEMPORARY: [&str; 5] = ["eyJ", "ya29.", "tid=", "ASIA", "bedrock-api-key-"];

/// Where a reply may count the tokens that were read from the cache, if not where OpenAI does.
pub(crate) const CACHE_READS: [&str; 5] = [
    // DeepSeek.
    "usage.prompt_cache_hit_tokens",
    // Kimi.
    "usage.cached_tokens",
    // Mistral.
    "usage.num_cached_tokens",
    // Relays of Claude.
    "usage.cache_read_input_tokens",
    // llama.cpp.
    "timings.cache_n",
];

/// The same for those that were written: LiteLLM's place, and Alibaba's.
pub(crate) const CACHE_WRITES: [&str; 2] =
    ["usage.cache_creation_input_tokens", "usage.prompt_tokens_details.cache_creation_input_tokens"];

/// Where relays of Claude count the part of those that lasts an hour.
pub(crate) const LONG_WRITES: [&str; 2] = [
    "usage.cache_creation.ephemeral_1h_input_tokens",
    "usage.prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
];

/// A place where a reply states what it cost.
pub(crate) struct Cost {
    pub path: &'static str,
    pub per_dollar: f64,
    /// Elsewhere a 0 only means that the bill is another party's, or in another currency.
    pub can_be_free: bool,
}

pub(crate) const COSTS: [Cost; 6] = [
    // OpenRouter, and Vercel's gateway.
    Cost { path: "usage.cost", per_dollar: 1.0, can_be_free: true },
    // Perplexity.
    Cost { path: "usage.cost.total_cost", per_dollar: 1.0, can_be_free: false },
    // DeepInfra.
    Cost { path: "usage.estimated_cost", per_dollar: 1.0, can_be_free: false },
    // xAI. Its models on Azure say 0.
    Cost { path: "usage.cost_in_usd_ticks", per_dollar: 1e10, can_be_free: false },
    // Venice.
    Cost { path: "cost.usd", per_dollar: 1.0, can_be_free: false },
    // GitHub Copilot.
    Cost { path: "copilot_usage.total_nano_aiu", per_dollar: 1e11, can_be_free: true },
];

/// The member of the usage that says that a relay used the user's own key. The cost that it states is then its fee.
pub(crate) const OWN_KEY: &str = "is_byok";
/// Where it adds what the provider charged that key.
pub(crate) const OWN_KEY_COSTS: [&str; 2] =
    ["usage.cost_details.upstream_inference_cost", "usage.market_cost"];

/// The member of a reply in which OpenRouter names the host that it passed the request to.
pub(crate) const SERVED_BY: &str = "provider";

/// A token by which the ChatGPT backend routes the requests of one turn: a header, and on a socket a note in the body.
pub(crate) const TURN_STATE: &str = "x-codex-turn-state";

/// What Copilot takes in the body on a socket, and as headers over HTTP.
pub(crate) const SOCKET_NOTES: [&str; 3] = ["headers", "initiator", "agent_task_id"];

/// The starts of the names of events that the ChatGPT backend sends only on a socket.
pub(crate) const SOCKET_EVENTS: [&str; 2] = ["codex.", "responsesapi."];

/// Where InvokeModel takes Anthropic's betas.
pub(crate) const BETAS: &str = "anthropic_beta";

/// The only member of a refusal by the ChatGPT backend.
pub(crate) const BARE_REFUSAL: &str = "detail";

/// A subscription's login, as opposed to an API key.
pub(crate) struct Login {
    pub name: &'static str,
    /// Whether a request to that provider, with this bearer token, has it.
    is_in: fn(provider: &str, token: &str, &HeaderMap) -> bool,
    pub takes_output_limit: bool,
    /// The header that a socket needs, for a login whose service is known to continue on one. Copilot has sockets too,
    /// but bills by what only its own client says in each message.
    pub socket_header: Option<(&'static str, &'static str)>,
}

const fn login_if(name: &'static str, is_in: fn(&str, &str, &HeaderMap) -> bool) -> Login {
    Login { name, is_in, takes_output_limit: true, socket_header: None }
}

static LOGINS: &[Login] = &[
    login_if(CLAUDE, |_, token, _| token.starts_with("sk-ant-oat")),
    Login {
        takes_output_limit: false,
        socket_header: Some(("openai-beta", "responses_websockets=2026-02-06")),
        // Enterprise gateways issue JWTs too.
        ..login_if(CHATGPT, |provider, token, headers| {
            headers.contains_key(CHATGPT_ACCOUNT)
                || (token.starts_with("eyJ") && ["openai", "chatgpt"].contains(&provider))
        })
    },
    // GitHub Enterprise serves Copilot under hosts of its customers' own.
    login_if("Copilot", |provider, _, headers| {
        provider == COPILOT || headers.contains_key("copilot-integration-id")
    }),
    login_if("Google", |provider, _, _| provider == CODE_ASSIST),
    login_if("Kimi", |provider, token, _| {
        provider == KIMI_CODE && !token.is_empty() && !token.starts_with("sk-")
    }),
    login_if("Qwen", |_, _, headers| {
        headers.get("x-dashscope-authtype").is_some_and(|kind| kind == "qwen-oauth")
    }),
];

pub fn is_built_in(route: &str) -> bool {
    BUILT_IN.iter().any(|(name, _)| *name == route)
}

/// Whether a path that carries no prompt still belongs to a host's API, and not to the user's account there.
pub fn is_of_api(path: &str) -> bool {
    path.contains("/v1/models") || path.starts_with("/backend-api/codex/")
}

pub(crate) fn login(provider: Option<&Provider>, headers: &HeaderMap) -> Option<&'static Login> {
    let bearer = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let token = bearer.split_once(' ').map_or("", |(_, token)| token);
    LOGINS.iter().find(|login| (login.is_in)(provider.map_or("", |it| it.name), token, headers))
}
