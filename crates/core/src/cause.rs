//! The causes of a miss. Their names are stored in ledgers and read by scripts, so none is ever renamed.

macro_rules! causes {
    ($($cause:ident $name:literal $sentence:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Cause {
            $($cause,)*
        }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$cause,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$cause => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|cause| cause.name() == name)
            }

            pub fn in_words(self) -> &'static str {
                match self {
                    $(Self::$cause => $sentence,)*
                }
            }
        }
    };
}

causes! {
    Model "model" "the model changed",
    ToolsAdded "tools_added" "a tool was added",
    ToolsRemoved "tools_removed" "a tool was removed",
    ToolsReordered "tools_reordered" "the tools were reordered",
    ToolsChanged "tools_changed" "a tool's definition changed",
    KeyOrder "key_order" "the same JSON came with its keys in another order",
    Attribution "attribution" "the attribution line has a new value in each request",
    Instructions "instructions" "an instruction file was edited",
    SystemText "system_text" "the system text changed",
    Options "options" "an option that is part of the cache key changed",
    Routing "routing" "the cache key or session identity changed",
    Account "account" "the account changed",
    Replay "replay" "an earlier message was sent differently",
    Pruning "pruning" "earlier history was shortened or removed",
    Rewind "rewind" "the history went back to an earlier point",
    ReasoningDropped "reasoning_dropped" "the model drops a turn's reasoning when the user speaks",
    Expiry "expiry" "the cache entry had expired",
    Lookback "lookback" "the last entry was more than 20 positions behind the nearest marker",
    BelowMinimum "below_minimum" "the prefix was under the model's minimum for caching",
    Unmarked "unmarked" "the request has no cache marker",
    Race "race" "it was sent before the reply that writes its prefix had begun",
    UncachedSummary "uncached_summary" "the summary request does not extend the conversation",
    Provider "provider" "no cause on the client's side",
}
