//! The hosts that sidewire knows by name.

use crate::dialect::Api;

pub const BUILT_IN: [(&str, &str); 5] = [
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com"),
    ("chatgpt", "https://chatgpt.com"),
    ("openrouter", "https://openrouter.ai"),
    ("deepseek", "https://api.deepseek.com"),
];

pub fn is_built_in(route: &str) -> bool {
    BUILT_IN.iter().any(|(name, _)| *name == route)
}

/// Whether a request gets a whole answer whatever limit it sets, as on a ChatGPT login.
pub fn ignores_output_limit(_route: &str, api: Api, is_login: bool) -> bool {
    is_login && api == Api::Responses
}
