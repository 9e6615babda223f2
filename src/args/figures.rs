//! The arguments of `report`, `quota` and `prices`.

use std::path::PathBuf;

use super::Format;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("form").args(["json", "csv", "html"]))]
pub struct Report {
    /// What each line sums up; a project is a working directory, and a session has its subagents
    #[arg(long, value_enum, ignore_case = true, default_value = "day")]
    pub by: By,
    /// today, yesterday, week, month, a length of time such as 7d or 12h, a date such as 2026-12-01, or a timestamp
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// As --since. A day, week or month is included to its end
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    #[command(flatten)]
    pub format: Format,
    /// Print CSV
    #[arg(long)]
    pub csv: bool,
    /// Print one self-contained page with charts, or write it to FILE
    #[arg(long, value_name = "FILE")]
    pub html: Option<Option<PathBuf>>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum By {
    Day,
    Session,
    Project,
    Agent,
    Model,
    Purpose,
}

#[derive(clap::Args)]
pub struct Quota {
    /// Only this window, such as 5h or 7d
    #[arg(long, value_name = "NAME")]
    pub window: Option<String>,
    /// Only this split, and all of its lines
    #[arg(long, ignore_case = true, value_parser = ["session", "project", "model", "purpose"])]
    pub by: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Prices {
    #[command(subcommand)]
    pub command: Option<PricesCommand>,
    /// A model in any of its spellings, ROUTE/MODEL, or a part of a name [default: all]
    pub model: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Subcommand)]
pub enum PricesCommand {
    /// Fetch LiteLLM's public catalogue, and price the requests that had no price
    Update {
        /// A file or URL with LiteLLM's, Pi's or models.dev's catalogue instead
        #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
        from: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
}
