//! What the program says about itself: `--help` with examples, shell completions and man pages.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::args::Args;

const FIRST_STEPS: &[&str] = &["demo", "run claude", "ask \"why did it pick that approach?\"", "top"];

/// Each is shown in the help of the command that it starts with.
const EXAMPLES: &[&str] = &[
    "demo",
    "demo --json | jq .miss",
    "run claude --resume",
    "run pi --model openai/gpt-5.5",
    "run --via proxy python agent.py",
    "install",
    "install --yes claude codex",
    "uninstall",
    "eject --all",
    "eject ~/old-sessions",
    "ask \"why did it pick that approach?\"",
    "ask --follow \"and the other one?\"",
    "ask -c 3fa9 --json \"what is left to do?\"",
    "asides",
    "asides --save why.md",
    "search what changed in Rust 1.95",
    "search --allow docs.rs tokio select cancellation",
    "status -c 3fa9",
    "status --line",
    "top",
    "why",
    "why 21 --json",
    "report --by model --since 7d",
    "report --by session --since today",
    "report --since 2026-11-01 --until 2026-11-30",
    "report --html report.html",
    "quota",
    "quota --window 7d --by project",
    "prices claude-opus-5-6",
    "prices update",
    "warm --max-time 45m --max-usd 0.50",
    "warm --off",
    "enable continuation",
    "enable compaction --mode summary",
    "disable keep-warm",
    "metrics | grep misses",
    "log --last 20",
    "log --json | jq .cost_usd",
    "doctor",
    "doctor --live --route anthropic --model claude-sonnet-5-5",
    "doctor --live --route http://127.0.0.1:8080/v1 --model local --yes --json",
    "serve --listen 127.0.0.1:7433",
    "start --json | jq -r .url",
    "restart",
    "stop",
    "stop --force",
    "hook < event.json",
    "diff before.json after.json",
    "completions bash > ~/.local/share/bash-completion/completions/sidewire",
    "completions fish > ~/.config/fish/completions/sidewire.fish",
    "man ~/.local/share/man/man1",
];

const ENVIRONMENT: &str = "Environment:
  SIDEWIRE_HOME  One folder for config.toml and all state, in place of the XDG folders
  NO_COLOR       Turns colours off";

/// The command line, with its examples.
pub fn command() -> Command {
    Args::command().after_help(format!("{}\n\n{ENVIRONMENT}", listed(FIRST_STEPS))).mut_subcommands(
        |command| {
            let examples = examples_of(command.get_name());
            command.after_help(listed(&examples))
        },
    )
}

fn examples_of(name: &str) -> Vec<&'static str> {
    EXAMPLES.iter().copied().filter(|example| example.split(' ').next() == Some(name)).collect()
}

fn listed(examples: &[&str]) -> String {
    examples.iter().fold("Examples:".into(), |list, example| format!("{list}\n  sidewire {example}"))
}

pub fn completions(shell: Shell) -> anyhow::Result<()> {
    // The generator panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "sidewire", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn man(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command(), folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_and_every_example_parses() {
        for subcommand in command().get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
            assert!(!examples_of(subcommand.get_name()).is_empty(), "{}", subcommand.get_name());
        }
        for example in EXAMPLES.iter().chain(FIRST_STEPS) {
            let words = shlex::split(&format!("sidewire {example}")).unwrap();
            let args = words.iter().take_while(|word| !["|", "<", ">"].contains(&word.as_str()));
            command().try_get_matches_from(args).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
