//! `run`: starts an agent so that its model requests pass through the gateway.
//!
//! Where attaching cannot be right, the agent runs exactly as typed, with a notice.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use sidewire_api::{Home, unseen};
use sidewire_core::settings::redirects;
use sidewire_gateway::Source;

use crate::agents::Launcher;
use crate::agents::other::{self, Via};
use crate::config::Watched;
use crate::launch::{Plan, fork_ticket, path, say_direct};
use crate::output;

pub async fn run(home: &Home, via: Option<Via>, program: &OsStr, args: &[OsString]) -> Result<ExitCode> {
    let name = Path::new(program).file_stem().unwrap_or(program).to_string_lossy();
    let file = path::find(program)?;
    let planned = match (&file, Launcher::of(&name)) {
        (None, _) => Ok(Plan::as_typed(args)),
        (Some(file), Some(_)) if via.is_none() && path::attaches(file) => Ok(Plan::as_typed(args)),
        (_, Some(launcher)) if launcher.is_management(args) => Ok(Plan::as_typed(args)),
        (Some(file), Some(launcher)) if via.is_none() => launcher.plan(home, file, args).await,
        _ => other::plan(home, via, &name, args).await,
    };
    // An aside's fork must pass the gateway, which keeps it from writing.
    let planned = if fork_ticket().is_some() { Ok(planned?) } else { planned };
    let file = file.as_deref().map_or(program, Path::as_os_str);
    let error = match planned {
        Ok(plan) => return plan.carry_out(file, program).await,
        Err(error) => error,
    };
    let is_redirected = Watched::open(home, true).is_ok_and(|it| !redirects(&it.current()).is_empty());
    let also = if is_redirected { "; the redirects in config.toml do not apply" } else { "" };
    let reason = format!("{error:#}{also}");
    say_direct(&name, &reason);
    unseen::note(home, &name, &reason);
    // An agent's interface soon covers what was said before it.
    if io::stderr().is_terminal() && Launcher::of(&name).is_some() {
        let ending = Plan::as_typed(args).run_to_end(file, program).await?;
        output::note(format_args!("sidewire: {name} went direct, unrecorded: {reason}"));
        return Ok(ending.repeat());
    }
    Plan::as_typed(args).carry_out(file, program).await
}
