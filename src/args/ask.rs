//! The options of `ask`.

use super::Format;

#[derive(clap::Args)]
pub struct Ask {
    /// A conversation's id or a unique prefix of it [default: the newest, preferring this directory's]
    #[arg(short, long)]
    pub conversation: Option<String>,
    /// Follow up on the last aside
    #[arg(short, long)]
    pub follow: bool,
    /// Follow up on, or reopen, the aside with this id or a unique prefix of it
    #[arg(short, long, conflicts_with_all = ["follow", "conversation"])]
    pub aside: Option<String>,
    /// Lower the model's effort, where that keeps the cache
    #[arg(short, long)]
    pub quick: bool,
    /// Let the aside read the project's files without asking, where the agent's own rules cannot be consulted
    #[arg(long)]
    pub files: bool,
    /// Pay for the whole conversation without asking, where switching off the provider's own tools loses the cache
    #[arg(long)]
    pub uncached: bool,
    #[command(flatten)]
    pub format: Format,
    /// The question; several words need no quotes. Without one, the panel opens
    pub question: Vec<String>,
}
