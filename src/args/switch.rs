//! The arguments of `enable` and `disable`.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    /// Upload only what is new
    Continuation,
    /// Compact from the cache
    Compaction,
    /// Give agents the provider's web search, which has a fee
    Search,
    /// Refresh idle caches, which costs money
    #[value(alias = "keep_warm")]
    KeepWarm,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    /// The provider's own compaction, where it has one
    Native,
    /// An ordinary summary that reads the cache
    Summary,
}

#[derive(clap::Args)]
pub struct Enable {
    /// The feature
    #[arg(ignore_case = true)]
    pub feature: Feature,
    /// For continuation: also agree to storage at the provider, for routes with no socket
    #[arg(short, long)]
    pub yes: bool,
    /// For compaction [default: the one that is on, else native]
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
}
