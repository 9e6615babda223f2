//! Starts the agent: in our place, or as a child where there is something to do afterwards.
//!
//! `run` then stays as the agent's parent without being noticed: signals, suspension and the way it ends all carry over.
//!
//! The agent shares our terminal and process group. One thread both signals and reaps it, so a signal can never
//! reach a process that has reused its id.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;
use signal_hook::low_level::{emulate_default_handler, raise};

use crate::output;

pub enum Ending {
    Code(u8),
    Signal(i32),
}

impl Ending {
    /// Ends this process in the same way. A shell loop stops on death by Ctrl+C, but not on exit code 130.
    pub fn repeat(self) -> ExitCode {
        match self {
            Self::Code(code) => ExitCode::from(code),
            Self::Signal(signal) => {
                let _ = emulate_default_handler(signal);
                ExitCode::from(128 + signal as u8)
            }
        }
    }
}

/// Returns only if the command cannot be started.
pub fn exec(mut command: Command) -> Ending {
    let error = command.exec();
    // The attempt has restored the default, by which a closed pipe would kill us.
    let _ = signal_hook::flag::register(SIGPIPE, std::sync::Arc::default());
    not_started(&command, &error)
}

fn not_started(command: &Command, error: &std::io::Error) -> Ending {
    let program = command.get_program().display();
    if error.kind() == ErrorKind::NotFound {
        output::note(format_args!("sidewire: cannot run {program}: not found; install it or give its path"));
        return Ending::Code(127);
    }
    output::note(format_args!("sidewire: cannot run {program}: {error}"));
    Ending::Code(126)
}

/// Runs the command to its end, and gives `started` its process id. Blocks.
pub fn supervise(mut command: Command, started: impl FnOnce(u32)) -> Result<Ending> {
    let child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Ok(not_started(&command, &error)),
    };
    let pid = Pid::from_child(&child);
    started(child.id());
    // Only now, so that the agent inherits the signals that our own parent ignores, as under `nohup`.
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some((_, status)) = waitpid(Some(pid), WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            if let Some(code) = status.exit_status() {
                return Ok(Ending::Code(code as u8));
            }
            if let Some(signal) = status.terminating_signal() {
                return Ok(Ending::Signal(signal));
            }
            // The agent suspended itself. The shell watches only us, and takes the terminal back when we stop.
            raise(SIGSTOP)?;
            let _ = kill_process(pid, Signal::CONT);
        }
        for signal in signals.wait().filter(is_for_agent).filter_map(|it| Signal::from_named_raw(it.signal)) {
            let _ = kill_process(pid, signal);
        }
    }
}

fn is_for_agent(origin: &Origin) -> bool {
    match origin.signal {
        SIGCHLD => false,
        // From the keyboard these have reached the whole group already, and a second Ctrl+C makes agents quit.
        SIGINT | SIGQUIT => origin.process.is_some(),
        _ => true,
    }
}
