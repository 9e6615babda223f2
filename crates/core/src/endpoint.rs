//! The hosts that sidewire knows by name.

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
