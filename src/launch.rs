//! `sidewire run`: starts an agent so that its model requests pass through the gateway.
//!
//! The agent keeps its URLs, so it chooses the same host and credential as without us. Its settings are read only to
//! learn which hosts to open and which proxy it has. No file of the user's is edited. Where attaching cannot be right,
//! the agent runs exactly as typed, with one notice.

mod arguments;
mod child;
pub mod claude;
pub mod codex;
pub mod daemon;
mod dsh;
pub mod folder;
mod listener;
mod opencode;
pub mod other;
mod path;
mod pi;
mod plugin;
mod settings;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use sidewire_api::Home;
use sidewire_core::settings::redirects;
use sidewire_gateway::config::Source;

use self::listener::Listener;
use crate::args::Via;
use crate::config::Watched;
use crate::output;

/// How to start an agent.
#[derive(Default)]
struct Plan {
    args: Vec<OsString>,
    env: Vec<(String, OsString)>,
    listener: Option<Listener>,
}

pub async fn run(home: &Home, via: Option<Via>, program: OsString, args: Vec<OsString>) -> Result<ExitCode> {
    let name = Path::new(&program).file_stem().unwrap_or(&program).to_string_lossy().into_owned();
    let file = path::find(&program)?;
    let as_typed = || Plan { args: args.clone(), ..Plan::default() };
    let plan = match &file {
        Some(file) if !calls_no_model(&name, &args) => {
            attach(home, via, &name, file, &args).await.unwrap_or_else(|error| {
                let is_redirected =
                    Watched::open(home, true).is_ok_and(|it| !redirects(&it.current()).is_empty());
                let also = if is_redirected { "; the redirects in config.toml do not apply" } else { "" };
                say_direct(&name, format_args!("{error:#}{also}"));
                as_typed()
            })
        }
        _ => as_typed(),
    };
    let mut command =
        sidewire_os::child::command(file.as_deref().map_or(&*program, Path::as_os_str), &program);
    command.args(plan.args).envs(plan.env);
    let ending = match plan.listener {
        Some(listener) => listener.supervise(command).await?,
        None => child::exec(command),
    };
    Ok(ending.repeat())
}

fn say_direct(agent: &str, reason: impl std::fmt::Display) {
    output::note(format_args!("sidewire: {agent} runs without the gateway: {reason}"));
}

/// Whether the arguments only manage the agent. Such commands need no gateway, and some refuse added flags.
fn calls_no_model(name: &str, args: &[OsString]) -> bool {
    let subcommands = match name {
        "claude" => claude::MANAGEMENT,
        "codex" => codex::MANAGEMENT,
        "dsh" => dsh::MANAGEMENT,
        "opencode" => opencode::MANAGEMENT,
        "pi" => pi::MANAGEMENT,
        _ => return false,
    };
    let first = args.first().and_then(|first| first.to_str()).unwrap_or_default();
    subcommands.contains(&first) || ["--version", "--help", "-h"].contains(&first)
}

async fn attach(home: &Home, via: Option<Via>, name: &str, file: &Path, args: &[OsString]) -> Result<Plan> {
    match (via, name) {
        (None, "claude") => claude::plan(home, file, args).await,
        (None, "codex") => codex::plan(home, file, args).await,
        (None, "dsh") => dsh::plan(home, args),
        (None, "opencode") => opencode::plan(home, args),
        (None, "pi") => pi::plan(home, args),
        _ => other::plan(home, via, name, args).await,
    }
}
