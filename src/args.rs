//! The command line. Scripts depend on these names: add to them, and do not rename them.

mod ask;
mod doctor;
mod figures;
mod setup;
mod switch;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueHint};
use sidewire_core::settings::{Loopback, Period};

pub use self::ask::{Asides, Ask};
pub use self::doctor::{Doctor, Live};
pub use self::figures::{By, Prices, PricesCommand, Quota, Report};
pub use self::setup::{Eject, Install};
pub use self::switch::{Enable, Feature, Mode};
use crate::agents;
use crate::agents::other::Via;

/// Ask your coding agent side questions from its prompt cache, and see why that cache missed
#[derive(Parser)]
#[command(version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take a tour, with no key or agent
    Demo(Format),
    #[command(flatten)]
    AtHome(AtHome),
    /// Check whether one saved request keeps the cache of another
    ///
    /// Exits with 0 if it does, 1 if not, and 2 on bad input.
    Diff(Diff),
    /// Print a shell's completion script
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages
    Man {
        /// A folder, which is created if needed
        folder: PathBuf,
    },
}

// The commands that use the user's gateway, configuration or ledger.
#[derive(Subcommand)]
pub enum AtHome {
    /// Start an agent through sidewire
    Run {
        /// How to send any other program through sidewire [default: redirect only the base URL variables that are set]
        #[arg(long, value_enum, ignore_case = true)]
        via: Option<Via>,
        #[arg(help = agent_help())]
        #[arg(value_name = "AGENT", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
        command: Vec<OsString>,
    },
    /// Make plain `claude`, `codex`, … go through sidewire
    Install(Install),
    /// Undo `install`, and leave every session usable without sidewire
    Uninstall,
    /// Make compacted Pi and DSH sessions usable without sidewire
    ///
    /// It turns their checkpoints into ordinary history, and keeps a backup.
    Eject(Eject),
    /// Ask a side question that the agent never sees
    Ask(Ask),
    /// Find, show or delete earlier side questions, or make one a session
    Asides(Asides),
    /// Search the web with the provider's hosted search
    Search(Search),
    /// List the conversations that sidewire has seen
    Status(Status),
    /// Watch the conversations, their cache reads and their cost
    Top,
    /// Explain a cache miss: cause, price and remedy
    Why(Why),
    /// Sum up spending, hit rate, misses and savings
    Report(Report),
    /// Show what has used a subscription's quota
    Quota(Quota),
    /// Show the prices of models, or update them
    Prices(Prices),
    /// Keep an idle session's cache warm, which costs money
    Warm(Warm),
    /// Switch on continuation, compaction, search or keep-warm
    ///
    /// It says what the feature stores or spends, and edits config.toml.
    Enable(Enable),
    /// Switch a feature off
    Disable {
        /// The feature
        #[arg(ignore_case = true)]
        feature: Feature,
    },
    /// Print the gateway's Prometheus metrics
    Metrics,
    /// Print a line for each request to a provider
    Log(Log),
    /// Check your set-up and agents, or with --live a provider
    Doctor(Doctor),
    /// Run the gateway in the foreground
    Serve(Serve),
    /// Start the gateway in the background, unless it is running
    Start(Format),
    /// Replace the running gateway, as after an upgrade
    ///
    /// The new one takes the same address, and open replies finish.
    Restart(Format),
    /// End the gateway; running agents carry on without it
    ///
    /// Open replies finish first.
    Stop {
        /// Cut open replies
        #[arg(long)]
        force: bool,
    },
    /// Be the hook of Claude Code and Codex; `run` sets it up
    ///
    /// It delivers asides that were sent back, and shows cache misses.
    Hook {
        /// What to tell the user once, if it applies; `run` passes this
        #[arg(long, hide = true, value_enum)]
        hint: Option<Hint>,
    },
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Hint {
    Pane,
    Key,
}

fn agent_help() -> String {
    format!("{} or any other program, then its own arguments", Vec::from_iter(agents::programs()).join(", "))
}

// What sidewire's own processes, scripts and plug-ins call. It may change in any release.
#[derive(Subcommand)]
pub enum Internal {
    /// Run another command in a session of its own, with no inherited descriptor
    Detach {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// As `detach`, for another program
    Apart {
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Keep for `doctor` why model requests of an agent were not recorded
    Unseen {
        agent: String,
        #[arg(allow_hyphen_values = true)]
        reason: String,
    },
    /// Be a launch's listener
    Listen,
    /// Run an agent's fork for the question with this ticket
    Fork { ticket: String },
    /// Do what was typed into an agent's pane, and print what that is to show
    Pane,
    /// Print what was sent back to a session, and remove it
    Collect {
        session: String,
        #[command(flatten)]
        format: Format,
    },
    /// The hook by which Claude Code says which session this launch has opened
    Opened { launch: String },
    /// Exit with 2 unless the tool call on standard input only reads
    Guard,
    /// Print the shell commands that give a command the user's own proxy and CA variables
    Environment,
    /// Print the built-in routes that lead elsewhere
    Redirects(Format),
    /// Save the certificates on standard input, and print the file's path
    Roots,
    /// As `start`, unless the user has stopped the gateway
    Revive(Format),
}

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Status {
    /// One conversation in detail, by its id or its session's id or name
    #[arg(short, long)]
    pub conversation: Option<String>,
    /// One line for a status bar, about the session in Claude Code's JSON on standard input, or else this project's
    #[arg(long, conflicts_with = "json")]
    pub line: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Log {
    /// Only conversations whose id starts with this, or the session with this id or name
    #[arg(short, long)]
    pub conversation: Option<String>,
    /// Only the newest N requests
    #[arg(short = 'n', long, value_name = "N")]
    pub last: Option<usize>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Serve {
    /// A loopback address [default: the last one used, or 127.0.0.1:7433]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<Loopback>,
    /// Exit when long unused; launchers pass this
    #[arg(long, hide = true)]
    pub on_demand: bool,
    /// Take over from the running gateway; `restart` passes this
    #[arg(long, hide = true)]
    pub replace: bool,
}

#[derive(clap::Args)]
pub struct Search {
    /// Use this conversation's route and model [default: the newest on Responses, else the fallback]
    #[arg(short, long)]
    pub conversation: Option<String>,
    /// Search only this domain; may be repeated
    #[arg(long, value_name = "DOMAIN", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Leave out this domain; may be repeated
    #[arg(long, value_name = "DOMAIN", value_delimiter = ',')]
    pub block: Vec<String>,
    /// Where you are, as two letters such as GB
    #[arg(long)]
    pub country: Option<String>,
    /// Your region
    #[arg(long)]
    pub region: Option<String>,
    /// Your city
    #[arg(long)]
    pub city: Option<String>,
    /// Your time zone, such as Europe/London
    #[arg(long)]
    pub timezone: Option<String>,
    /// How much of the results the model reads: low, medium or high
    #[arg(long, value_name = "SIZE")]
    pub context_size: Option<String>,
    /// Find images too
    #[arg(long)]
    pub images: bool,
    /// Give up after this many seconds, from 30 to 600 [default: 240]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u64>,
    #[command(flatten)]
    pub format: Format,
    /// The query; several words need no quotes
    #[arg(required = true)]
    pub query: Vec<String>,
}

#[derive(clap::Args)]
pub struct Why {
    /// A request's id, as in `sidewire log` [default: the newest miss]
    pub request: Option<i64>,
    /// The newest miss of conversations whose id starts with this, or of the session with this id or name
    #[arg(short, long, conflicts_with = "request")]
    pub conversation: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Diff {
    /// The body of the earlier request, as JSON
    pub before: PathBuf,
    /// The body of the later request
    pub after: PathBuf,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Warm {
    /// A conversation's id, or its session's id or name [default: this project's]
    #[arg(short, long)]
    pub conversation: Option<String>,
    /// Stop keeping it warm
    #[arg(long, conflicts_with_all = ["max_time", "max_usd"])]
    pub off: bool,
    /// For how long after each turn, such as 45m [default: 8 refreshes]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| Period::try_from(text.to_owned()))]
    pub max_time: Option<Period>,
    /// For how many dollars after each turn [default: three quarters of what going cold would cost]
    #[arg(long, value_name = "DOLLARS")]
    pub max_usd: Option<f64>,
    #[command(flatten)]
    pub format: Format,
}
