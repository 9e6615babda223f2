//! What the program says about itself: `--help` with its groups and examples, shell completions and man pages.

mod examples;
#[cfg(test)]
mod reference;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::builder::Styles;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::args::Args;

/// Every command that is not hidden, by what one wants to do.
const GROUPS: &[(&str, &[&str])] = &[
    ("Get started", &["demo", "run", "install", "doctor"]),
    ("Ask on the side", &["ask", "asides", "search"]),
    ("See what it costs, and why", &["top", "status", "why", "report", "quota", "log", "prices"]),
    ("Spend and upload less", &["enable", "disable", "warm"]),
    ("Control the gateway, sidewire's background process", &["start", "restart", "stop", "serve"]),
    ("Remove sidewire", &["uninstall", "eject"]),
    ("For scripts and shells", &["diff", "metrics", "completions", "man", "hook"]),
];

const ENVIRONMENT: &str =
    "  SIDEWIRE_HOME  One folder for config.toml and all state, in place of the usual ones
  NO_COLOR       Turns colours off";

/// The command line, with its groups and examples.
pub fn command() -> Command {
    let command = Args::command().mut_subcommands(|command| {
        let examples = examples::of(command.get_name());
        command.after_help(listed(&examples))
    });
    // clap has one heading for all subcommands.
    let groups: String = GROUPS.iter().map(|(title, names)| group(&command, title, names)).collect();
    let (options, environment) = (heading("Options"), heading("Environment"));
    command
        .help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{options}{{options}}{{after-help}}"))
        .after_help(format!(
            "{}\n\n{environment}{ENVIRONMENT}\n\n\
             `sidewire` alone shows the state and the next step, and `sidewire help COMMAND` a command's options.",
            listed(examples::FIRST_STEPS)
        ))
}

fn group(command: &Command, title: &str, names: &[&str]) -> String {
    let literal = *Styles::default().get_literal();
    let line = |it: &Command| {
        format!(
            "  {literal}{:<11}{literal:#}  {}\n",
            it.get_name(),
            it.get_about().cloned().unwrap_or_default()
        )
    };
    heading(title)
        + &names.iter().filter_map(|name| command.find_subcommand(name)).map(line).collect::<String>()
        + "\n"
}

fn heading(title: &str) -> String {
    let header = *Styles::default().get_header();
    format!("{header}{title}:{header:#}\n")
}

fn listed(examples: &[&str]) -> String {
    heading("Examples") + &Vec::from_iter(examples.iter().map(|it| format!("  sidewire {it}"))).join("\n")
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

    fn assert_parses(line: &str) {
        let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
        let args = words.iter().take_while(|word| !["|", "<", ">"].contains(&word.as_str()));
        if let Err(error) = command().try_get_matches_from(args) {
            assert!(!error.use_stderr(), "{line}: {error}");
        }
    }

    #[test]
    fn every_command_is_in_one_group_and_has_an_example() {
        let command = command();
        let mut shown =
            Vec::from_iter(command.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name));
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, shown);
        shown.iter().for_each(|name| assert!(!examples::of(name).is_empty(), "{name}"));
    }

    #[test]
    fn every_example_parses() {
        examples::EXAMPLES
            .iter()
            .chain(examples::FIRST_STEPS)
            .for_each(|it| assert_parses(&format!("sidewire {it}")));
    }

    #[test]
    fn every_command_in_the_manual_parses() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages =
            ["start", "guides"].into_iter().flat_map(|it| root.join("docs").join(it).read_dir().unwrap());
        let pages = pages.map(|page| page.unwrap().path()).chain([root.join("README.md")]);
        let text: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
        let blocks = text.split("```").skip(1).step_by(2);
        let typed = blocks.filter(|it| it.starts_with("sh") || it.starts_with("console")).flat_map(|block| {
            let prompt = if block.starts_with("sh") { "" } else { "$ " };
            block.lines().filter_map(move |line| line.strip_prefix(prompt))
        });
        let lines = Vec::from_iter(typed.filter(|line| line.starts_with("sidewire ")));
        assert!(lines.len() > 50, "{lines:?}");
        lines.into_iter().for_each(assert_parses);
    }
}
