//! The options of `ask` and `asides`.

use std::path::PathBuf;

use clap::Parser;

use super::Format;

#[derive(Parser)]
pub struct Ask {
    /// A conversation's id, or its session's id or name [default: the session that runs this, else this project's]
    #[arg(short, long)]
    pub conversation: Option<String>,
    /// Follow up on this project's last aside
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
    /// Pay for the whole conversation without asking, where the cache is cold or must be given up
    #[arg(long)]
    pub uncached: bool,
    /// Hand the aside to the agent with its next prompt; without a question, the last aside
    #[arg(long)]
    pub send_back: bool,
    /// Send back only the last answer
    #[arg(long)]
    pub last: bool,
    /// Edit it in $VISUAL or $EDITOR before it is sent back
    #[arg(long)]
    pub edit: bool,
    /// In a new tmux pane: open the panel on the agent of the pane before
    #[arg(long, exclusive = true)]
    pub beside: bool,
    #[command(flatten)]
    pub format: Format,
    /// The question, to which piped input is added. From its first word on nothing is an option, unless it is one quoted
    /// argument. Without one, the panel opens
    #[arg(trailing_var_arg = true)]
    pub question: Vec<String>,
}

impl Ask {
    /// Takes the options that follow a question which is plainly whole, as in `ask "why is that?" --json`. Exits if
    /// they are none.
    pub fn with_trailing_options(self, typed: impl Iterator<Item = String>) -> Self {
        let [question, rest @ ..] = &self.question[..] else { return self };
        let Some(next) = rest.first().filter(|next| next.starts_with('-')) else { return self };
        // A letter could be the last word of a sentence that has not ended.
        let is_letter = rest.len() == 1 && !next.starts_with("--");
        let is_quoted = question.contains(char::is_whitespace);
        if !(question.ends_with('?') || (is_quoted && (!is_letter || question.ends_with(['.', '!'])))) {
            return self;
        }
        let before = Vec::from_iter(
            typed.skip_while(|word| word != "ask").skip(1).take_while(|word| word != question),
        );
        if before.last().is_some_and(|word| word == "--") {
            return self;
        }
        let last = ["--".into(), question.clone()];
        let parsed = Self::parse_from([&["sidewire ask".into()], &before[..], rest, &last].concat());
        if parsed.question.len() == 1 { parsed } else { self }
    }
}

#[derive(clap::Args)]
pub struct Asides {
    /// An aside's id or a unique prefix of it
    #[arg(conflicts_with = "json")]
    pub aside: Option<String>,
    /// List only those that have all these words, in any letter case
    #[arg(short, long, value_name = "WORDS", conflicts_with = "aside", group = "action")]
    pub search: Option<String>,
    /// Write the Markdown to a new file; without an id, the last aside's
    #[arg(long, value_name = "FILE", conflicts_with = "json", group = "action")]
    pub save: Option<PathBuf>,
    /// Delete the aside
    #[arg(long, requires = "aside", group = "action")]
    pub delete: bool,
    /// Delete every aside
    #[arg(long, conflicts_with_all = ["aside", "json"], group = "action")]
    pub delete_all: bool,
    /// Make a session of it, and print the command that resumes that; without an id, of this project's last aside
    #[arg(long, conflicts_with = "json", group = "action")]
    pub promote: bool,
    /// With --promote, run that command
    #[arg(long, requires = "promote")]
    pub open: bool,
    #[command(flatten)]
    pub format: Format,
}
