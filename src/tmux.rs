//! The key that opens `ask` beside an agent which cannot have a command of its own.
//!
//! It is bound in the running tmux server, and no file is edited. The agent's pane holds the process id of its `run`.

use std::io::{self, Write};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};

use crate::background;
use crate::launch::{BESIDE, environment_of};

const KEY: &str = "a";
const NOTE: &str = "sidewire: ask a side question";
const OPTION: &str = "@sidewire-run";

fn tmux(args: &[&str]) -> Result<String> {
    let output = Command::new("tmux").args(args).stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Does nothing outside tmux, and leaves a key of the user's alone. The agent does not wait for it.
pub fn offer_key() {
    let Ok(pane) = std::env::var("TMUX_PANE") else { return };
    std::thread::spawn(move || {
        tmux(&["set-option", "-p", "-t", &pane, OPTION, &std::process::id().to_string()])?;
        if tmux(&["list-keys", "-T", "prefix", KEY]).is_err() || is_key_ours() {
            let program = background::executable()?.to_string_lossy();
            let open = ["split-window", "-h", "-c", "#{pane_current_path}", &program, "ask", "--beside"];
            tmux(&[&["bind-key", "-N", NOTE, KEY], &open[..]].concat())?;
        }
        anyhow::Ok(())
    });
}

fn is_key_ours() -> bool {
    tmux(&["list-keys", "-N", "-T", "prefix", KEY]).is_ok_and(|listed| listed.ends_with(NOTE))
}

/// Names the key, if it is there to press.
pub fn hint() -> Option<String> {
    std::env::var_os("TMUX_PANE").filter(|_| is_key_ours())?;
    let prefix = tmux(&["show-options", "-g", "-v", "prefix"]).ok()?;
    Some(format!("in tmux, {prefix} and then {KEY} opens a side question that the agent never sees."))
}

/// Opens the panel on the agent of the pane that this one was split from. A fork needs that agent's login, which tmux's
/// own environment may lack.
pub fn beside() -> Result<ExitCode> {
    let pane = std::env::var("TMUX_PANE").ok().context("--beside works only in tmux")?;
    let mut command = Command::new(background::executable()?);
    let run = tmux(&["show-options", "-p", "-q", "-v", "-t", "{last}", OPTION]).unwrap_or_default();
    if let Some(variables) = run.parse().ok().and_then(environment_of) {
        command.env_clear().envs(variables).env("TMUX_PANE", pane).env(BESIDE, run);
    }
    if command.arg("ask").status()?.success() {
        return Ok(ExitCode::SUCCESS);
    }
    // The pane would close on the error.
    write!(io::stderr(), "Press Enter to close.")?;
    io::stdin().read_line(&mut String::new())?;
    Ok(ExitCode::FAILURE)
}
