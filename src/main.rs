//! The `sidewire` program: parses arguments, runs one command, and turns its outcome into an exit code.

// These macros panic on a closed pipe; `output` does not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod agents;
mod args;
mod background;
mod commands;
mod config;
mod daemon;
mod eject;
mod fork;
mod help;
mod input;
mod install;
mod launch;
mod ledger;
mod listener;
mod output;
mod powershell;
mod sessions;
mod tmux;

use std::process::ExitCode;

use clap::FromArgMatches;
use sidewire_api::Home;

use crate::args::{Args, AtHome, Command};

fn main() -> ExitCode {
    if let Some(code) = install::copies::act_as_shim() {
        return code;
    }
    let args = Args::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    // By default, a large upload takes 61 steps before another conversation's socket is looked at.
    let runtime = tokio::runtime::Builder::new_current_thread().event_interval(4).enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(args.command));
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("sidewire: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Option<Command>) -> anyhow::Result<ExitCode> {
    match command {
        None => commands::overview::overview(&Home::from_env()?).await,
        Some(Command::AtHome(command)) => return at_home(command).await,
        Some(Command::Diff(args)) => return Ok(commands::diff::diff(&args)),
        Some(Command::Demo(format)) => commands::demo::demo(format).await,
        Some(Command::Completions { shell }) => help::completions(shell),
        Some(Command::Man { folder }) => help::man(&folder),
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn at_home(command: AtHome) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    if !matches!(
        command,
        AtHome::Stop { .. }
            | AtHome::Restart(_)
            | AtHome::Doctor(_)
            | AtHome::Hook { .. }
            | AtHome::Internal(_)
    ) && let Some(warning) = commands::lifecycle::other_version(&home)
    {
        output::note(format_args!("Warning: {warning}"));
    }
    match command {
        AtHome::Run { via, command } => {
            return commands::run::run(&home, via, &command[0], &command[1..]).await;
        }
        AtHome::Install(args) => commands::install::install(&home, args).await,
        AtHome::Uninstall => commands::install::uninstall(&home).await,
        AtHome::Eject(args) => commands::eject::eject(&home, args).await,
        AtHome::Serve(args) => commands::serve::serve(home, args).await,
        AtHome::Start(format) => commands::lifecycle::start(&home, format).await,
        AtHome::Restart(format) => commands::lifecycle::restart(&home, format).await,
        AtHome::Internal(command) => return commands::internal::internal(home, command).await,
        AtHome::Doctor(args) => commands::doctor::doctor(&home, args).await,
        AtHome::Stop { force } => commands::lifecycle::stop(&home, force).await,
        AtHome::Status(args) => commands::status::status(&home, args).await,
        AtHome::Ask(args) if args.beside => return tmux::beside(),
        AtHome::Ask(args) => commands::ask::ask(&home, args).await,
        AtHome::Asides(args) => commands::asides::asides(&home, args).await,
        AtHome::Search(args) => commands::search::search(&home, args).await,
        AtHome::Why(args) => commands::why::why(&home, args).await,
        AtHome::Report(args) => commands::report::report(&home, args).await,
        AtHome::Quota(args) => commands::quota::quota(&home, args).await,
        AtHome::Prices(args) => commands::prices::prices(&home, args).await,
        AtHome::Top => commands::status::top(&home).await,
        AtHome::Metrics => commands::status::metrics(&home).await,
        AtHome::Warm(args) => commands::warm::warm(&home, args).await,
        AtHome::Hook { hint } => commands::hook::hook(&home, hint).await,
        AtHome::Enable(args) => commands::switch::enable(&home, args).await,
        AtHome::Disable { feature } => commands::switch::disable(&home, feature),
        AtHome::Log(args) => commands::log::log(&home, args).await,
    }?;
    Ok(ExitCode::SUCCESS)
}
