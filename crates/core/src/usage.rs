//! Token counts as a provider reported them, in one vocabulary for all APIs.
//!
//! The ledger keeps a [`Usage`] as JSON, to price it later. So a field is never renamed, and a new one has a default.

use serde::{Deserialize, Serialize};

/// The tokens of one billed model call. The four kinds never overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    /// All cache writes, whatever their lifetime.
    pub cache_write: u64,
    /// The part of `cache_write` with the long lifetime (one hour at Anthropic, twelve at OpenAI).
    pub cache_write_long: u64,
    pub output: u64,
}

impl Tokens {
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cached())
    }

    /// What the provider holds in its cache after this call.
    pub(crate) fn cached(&self) -> u64 {
        self.cache_read.saturating_add(self.cache_write)
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(calls: I) -> Self {
        calls.fold(Self::default(), |a, b| Self {
            input: a.input.saturating_add(b.input),
            cache_read: a.cache_read.saturating_add(b.cache_read),
            cache_write: a.cache_write.saturating_add(b.cache_write),
            cache_write_long: a.cache_write_long.saturating_add(b.cache_write_long),
            output: a.output.saturating_add(b.output),
        })
    }
}

/// One model call inside a request. Server-side compaction, advisors and fallbacks add calls of their own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Set when the provider names a model for this call, which may differ from the request's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// Everything a reply says about its bill.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// A reply's is never empty. The last call produced the answer.
    pub calls: Vec<Call>,
    /// The provider gave a count of cached tokens, if only 0.
    #[serde(skip)]
    pub counts_cache: bool,
    /// It said which lifetime its writes have.
    #[serde(skip)]
    pub splits_writes: bool,
    /// It never gave the final count of the output.
    #[serde(skip)]
    pub lacks_output: bool,
    /// The tier that served the request (`flex`, `priority`, `batch`, `default`, ...).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<String>,
    /// Anthropic's `fast` or `standard`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<String>,
    /// Where Anthropic ran the inference, such as `us`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Billable hosted searches.
    pub searches: u64,
    /// Some of the tokens are sound, which has rates of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_audio: bool,
    /// The provider reports these tokens and does not charge for them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_waived: bool,
    /// The price in US dollars, where the provider states it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_cost: Option<f64>,
}

impl Usage {
    pub fn of(tokens: Tokens) -> Self {
        Self { calls: vec![Call { tokens, model: None }], ..Self::default() }
    }

    /// Whether it counts no prompt. Every request has one, so the host has filled in zeros for what it does not know.
    pub(crate) fn is_blank(&self) -> bool {
        self.total().prompt() == 0
    }

    pub fn total(&self) -> Tokens {
        self.calls.iter().map(|call| call.tokens).sum()
    }

    /// The call that produced the answer, whose prompt is the conversation's context.
    pub fn last(&self) -> Tokens {
        self.calls.last().map(|call| call.tokens).unwrap_or_default()
    }
}
