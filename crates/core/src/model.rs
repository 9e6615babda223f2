//! How each family of models caches a prompt. These rules shift by model and month, so they are kept together.

use crate::usage::Tokens;

/// Trailing items and chat templates cost a few tokens that are never read. Nor is less than 1% worth a word.
const NOISE: u64 = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Regime {
    /// Writes are billed and reported, so usage says exactly what is cached.
    Reported,
    /// Writes are free and unreported. Prompts of at least `minimum` tokens are cached in whole steps.
    Steps {
        step: u64,
        minimum: u64,
    },
    Unknown,
}

fn without_vendor(model: &str) -> &str {
    model.rsplit('/').next().unwrap_or(model)
}

pub(crate) fn gpt_version(model: &str) -> Option<(u32, u32)> {
    let rest = without_vendor(model).strip_prefix("gpt-")?;
    let mut parts = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.split('.');
    Some((parts.next()?.parse().ok()?, parts.next().and_then(|minor| minor.parse().ok()).unwrap_or(0)))
}

fn regime(model: &str) -> Regime {
    let name = without_vendor(model);
    match gpt_version(model) {
        Some(version) if version >= (5, 6) => Regime::Reported,
        Some((5, 5)) => Regime::Steps { step: 2048, minimum: 1024 },
        Some(_) => Regime::Steps { step: 128, minimum: 1024 },
        None if name.contains("claude") => Regime::Reported,
        None if name.starts_with("deepseek") => Regime::Steps { step: 64, minimum: 0 },
        None => Regime::Unknown,
    }
}

/// Whether anything is known of how the model caches.
pub(crate) fn is_known(model: &str) -> bool {
    regime(model) != Regime::Unknown
}

/// The part of a prefix of `tokens` that can have an entry.
pub(crate) fn whole_steps(model: &str, tokens: u64) -> u64 {
    match regime(model) {
        Regime::Steps { step, .. } => tokens / step * step,
        Regime::Reported | Regime::Unknown => tokens,
    }
}

/// The shortest prefix that is cached, for a model that the catalogue has no figure for.
pub(crate) fn minimum(model: &str) -> u64 {
    match regime(model) {
        Regime::Steps { minimum, .. } => minimum,
        Regime::Reported => 1024,
        Regime::Unknown => 0,
    }
}

/// Whether entries are written only where the request says, or at the ends of messages.
pub(crate) fn has_breakpoints(model: &str) -> bool {
    regime(model) == Regime::Reported
}

/// Whether a user's message makes the model forget the reasoning of the turn before.
pub(crate) fn forgets_reasoning(model: &str) -> bool {
    gpt_version(model).is_some_and(|version| version < (5, 6)) || model.contains("haiku")
}

/// The tokens that a request left in the cache for its successor to read.
///
/// Exact where the provider reports writes. Elsewhere it is the prompt, rounded down to the model's cache step.
pub fn cacheable(model: &str, tokens: Tokens) -> u64 {
    let prompt = tokens.prompt();
    match regime(model) {
        _ if tokens.cache_write > 0 => tokens.cached(),
        Regime::Reported => tokens.cached(),
        Regime::Steps { minimum, .. } if prompt < minimum => 0,
        Regime::Steps { step, .. } => (prompt / step * step).max(tokens.cache_read),
        Regime::Unknown => prompt,
    }
}

/// How much less than `expected` was read, if that is more than noise.
pub fn shortfall(expected: u64, read: u64) -> Option<u64> {
    expected.checked_sub(read).filter(|&lost| lost > NOISE.max(expected / 100))
}
