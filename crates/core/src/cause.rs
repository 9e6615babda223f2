//! The causes of a miss. Their names are stored in ledgers and read by scripts, so none is ever renamed.

use strum::{EnumString, IntoStaticStr, VariantArray};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Model,
    ToolsAdded,
    ToolsRemoved,
    ToolsReordered,
    ToolsChanged,
    KeyOrder,
    Attribution,
    Instructions,
    SystemText,
    Options,
    Routing,
    Account,
    Host,
    Replay,
    Pruning,
    Rewind,
    ReasoningDropped,
    Expiry,
    Lookback,
    /// Only in rows of format 1, and no miss.
    BelowMinimum,
    Unmarked,
    Race,
    UncachedSummary,
    Provider,
}

impl Cause {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Model => "the model changed",
            Self::ToolsAdded => "a tool was added",
            Self::ToolsRemoved => "a tool was removed",
            Self::ToolsReordered => "the tools were reordered",
            Self::ToolsChanged => "a tool's definition changed",
            Self::KeyOrder => "the same JSON came with its keys in another order",
            Self::Attribution => "the attribution line has a new value in each request",
            Self::Instructions => "an instruction file was edited",
            Self::SystemText => "the system text changed",
            Self::Options => "an option that is part of the cache key changed",
            Self::Routing => "the cache key or session identity changed",
            Self::Account => "the account changed",
            Self::Host => "the relay moved the conversation to another host",
            Self::Replay => "an earlier message was sent differently",
            Self::Pruning => "earlier history was shortened or removed",
            Self::Rewind => "the history went back to an earlier point",
            Self::ReasoningDropped => "the model drops a turn's reasoning when the user speaks",
            Self::Expiry => "the cache entry had expired",
            Self::Lookback => "the last entry was more than 20 positions behind the nearest marker",
            Self::BelowMinimum => "the prefix was under the model's minimum for caching",
            Self::Unmarked => "the request has no cache marker",
            Self::Race => "it was sent before the reply that writes its prefix had begun",
            Self::UncachedSummary => "the summary request does not extend the conversation",
            Self::Provider => "no cause on the client's side",
        }
    }
}
