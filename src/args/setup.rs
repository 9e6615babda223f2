//! The arguments of `install` and `eject`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use crate::agents;

#[derive(clap::Args)]
pub struct Install {
    /// Only these [default: all that are installed]
    #[arg(value_name = "AGENT", ignore_case = true, value_parser = PossibleValuesParser::new(agents::programs()))]
    pub agents: Vec<String>,
    /// Make the changes without asking
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Eject {
    /// Every session that can be found
    #[arg(long)]
    pub all: bool,
    /// Session logs, or folders that hold them
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}
