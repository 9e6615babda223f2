//! What every launcher works with: finding the program, a listener or a plug-in for it, and starting it.

mod child;
pub mod listener;
pub mod path;
pub mod plugin;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Result;
use sidewire_os::child::Ending;
use sidewire_os::process::{Process, Variables, reconcile};
use sidewire_os::program::{all_named, at, is_path};

pub use self::child::exec;
use self::listener::Listener;
use crate::output;

/// How to start an agent.
pub struct Plan {
    pub args: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    pub listener: Option<Listener>,
}

impl Plan {
    pub fn as_typed(args: &[OsString]) -> Self {
        Self { args: args.to_vec(), env: Vec::new(), listener: None }
    }

    pub fn behind(listener: Listener, args: Vec<OsString>, variables: Variables) -> Self {
        let env = reconcile(variables).into_iter().map(|(name, value)| (name, value.into())).collect();
        Self { args, env, listener: Some(listener) }
    }

    /// Runs `file` under the name that the user typed, and ends as it does.
    pub async fn carry_out(self, file: &OsStr, typed: &OsStr) -> Result<ExitCode> {
        let command = self.command(file, typed);
        let ending = match self.listener {
            Some(listener) => listener.supervise(command).await?,
            None => child::exec(command),
        };
        Ok(ending.repeat())
    }

    /// Runs it as a child, for a plan without a listener after which there is something to say.
    pub async fn run_to_end(self, file: &OsStr, typed: &OsStr) -> Result<Ending> {
        let command = self.command(file, typed);
        Ok(tokio::task::spawn_blocking(|| child::supervise(command, drop)).await??)
    }

    fn command(&self, file: &OsStr, typed: &OsStr) -> Command {
        let mut command = sidewire_os::child::command(file, typed);
        command.args(&self.args).envs(self.env.iter().cloned());
        command
    }
}

/// A command that runs what a shell would for this name or path.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let program = program.as_ref();
    let file = if is_path(program) { at(program.as_ref()) } else { all_named(program).into_iter().next() };
    sidewire_os::child::command(file.as_deref().map_or(program, Path::as_os_str), program)
}

pub fn say_direct(agent: &str, reason: impl std::fmt::Display) {
    output::note(format_args!("sidewire: {agent} runs without the gateway: {reason}"));
}

/// Makes a launch the fork that answers the question with this ticket.
pub const FORK: &str = "SIDEWIRE_FORK";

pub fn fork_ticket() -> Option<String> {
    std::env::var(FORK)
        .ok()
        .filter(|ticket| !ticket.is_empty() && ticket.chars().all(|c| c.is_ascii_hexdigit()))
}

/// Makes a command count as one of the agent's whose `run` has this process id.
pub const BESIDE: &str = "SIDEWIRE_BESIDE";

/// The user's variables as the `run` with this process id got them, for a fork of its agent. The agent's own commands
/// lack its login.
pub fn environment_of(run: u32) -> Option<Variables> {
    let Process { args, mut variables, directory, .. } = Process::with_id(run)?;
    let ([_, command, program, ..], Some(directory)) = (&args[..], directory) else { return None };
    if let Some(home) = variables.get_mut("SIDEWIRE_HOME").filter(|it| !it.is_empty()) {
        *home = directory.join(&home).to_string_lossy().into_owned();
    }
    // A fork is started by the agent's name, and must be the same copy.
    if is_path(program.as_ref()) {
        variables.insert(path::FOUND_BY_SHIM.into(), directory.join(program).to_string_lossy().into_owned());
    }
    (command == "run").then_some(variables)
}
