//! The `sidewire` program: parses arguments, runs one command, and turns its outcome into an exit code.

mod args;
mod commands;
mod config;
mod launch;
mod output;

use std::process::ExitCode;

use clap::Parser;
use sidewire_api::Home;

use crate::args::{Args, Command};

fn main() -> ExitCode {
    let args = Args::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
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

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    if !matches!(command, Command::Stop | Command::Doctor(_) | Command::Hook)
        && let Some(warning) = commands::serve::other_version(&home)
    {
        output::note(format_args!("Warning: {warning}"));
    }
    match command {
        Command::Run { mut command } => {
            let program = command.remove(0);
            return launch::run(&home, program, command).await;
        }
        Command::Serve(args) => commands::serve::serve(home, args).await,
        Command::Start(format) => commands::serve::start(&home, format).await,
        Command::Doctor(format) => commands::doctor::doctor(&home, format).await,
        Command::Stop => commands::serve::stop(&home).await,
        Command::Status(args) => commands::status::status(&home, args).await,
        Command::Ask(args) => commands::ask::ask(&home, args).await,
        Command::Asides(args) => commands::asides::asides(&home, args).await,
        Command::Search(args) => commands::search::search(&home, args).await,
        Command::Why(args) => commands::why::why(&home, args).await,
        Command::Diff(args) => return Ok(commands::diff::diff(&args)),
        Command::Report(args) => commands::report::report(&home, args).await,
        Command::Top => commands::status::top(&home).await,
        Command::Metrics => commands::status::metrics(&home).await,
        Command::Warm(args) => commands::warm::warm(&home, args).await,
        Command::Hook => commands::hook::hook(&home).await,
        Command::Log(args) => commands::log::log(&home, args).await,
    }?;
    Ok(ExitCode::SUCCESS)
}
