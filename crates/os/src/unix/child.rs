//! Runs a program as if the user had started it: in this process's place, or as a child whose parent goes unnoticed.
//!
//! The child shares our terminal and process group. Signals, suspension and the way it ends all carry over. One thread
//! both signals and reaps it, so a signal can never reach a process that has reused its id.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode};

use rustix::process::{
    Pid, Signal, WaitOptions, getpgrp, getppid, kill_process, kill_process_group, waitpid,
};
use rustix::termios::tcgetpgrp;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;
use signal_hook::low_level::{emulate_default_handler, raise};

/// How a program ended.
pub struct Ending(Cause);

enum Cause {
    Code(u8),
    Signal(i32),
}

impl Ending {
    pub fn with_code(code: u8) -> Self {
        Self(Cause::Code(code))
    }

    pub fn is_success(&self) -> bool {
        matches!(self.0, Cause::Code(0))
    }

    /// Ends this process in the same way. A shell loop stops on death by Ctrl+C, but not on exit code 130.
    pub fn repeat(self) -> ExitCode {
        match self.0 {
            Cause::Code(code) => ExitCode::from(code),
            Cause::Signal(signal) => {
                let _ = emulate_default_handler(signal);
                ExitCode::from(128 + signal as u8)
            }
        }
    }
}

/// A command that runs `file`, which finds `name` as the name that it was started under.
pub fn command(file: &OsStr, name: &OsStr) -> Command {
    let mut command = Command::new(file);
    command.arg0(name);
    command
}

/// Runs the command in this process's place. Returns only if it cannot be started.
pub fn exec(command: &mut Command) -> io::Error {
    let error = command.exec();
    // The attempt has restored the default, by which a closed pipe would kill us.
    let _ = signal_hook::flag::register(SIGPIPE, std::sync::Arc::default());
    error
}

/// Starts a child for [`supervise`].
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Blocks until the child has ended.
pub fn supervise(child: Child) -> io::Result<Ending> {
    let pid = Pid::from_child(&child);
    // Only now, so that the child inherits the signals that our parent ignores, as under `nohup`.
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some((_, status)) = waitpid(Some(pid), WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            if let Some(code) = status.exit_status() {
                return Ok(Ending::with_code(code as u8));
            }
            if let Some(signal) = status.terminating_signal() {
                return Ok(Ending(Cause::Signal(signal)));
            }
            // The child suspended itself. The shell watches only us, and takes the terminal back when we stop.
            raise(SIGSTOP)?;
            let _ = kill_process(pid, Signal::CONT);
        }
        for signal in signals.wait().filter(is_for_child).filter_map(|it| Signal::from_named_raw(it.signal)) {
            let _ = kill_process(pid, signal);
        }
    }
}

fn is_for_child(origin: &Origin) -> bool {
    match origin.signal {
        SIGCHLD => false,
        // From the keyboard these have reached the whole group already, and a second Ctrl+C makes agents quit.
        SIGINT | SIGQUIT => origin.process.is_some_and(|sender| !is_terminal(sender.pid)),
        _ => true,
    }
}

/// macOS names the terminal's own program as the sender of what was typed, where Linux names nobody.
fn is_terminal(sender: i32) -> bool {
    cfg!(target_os = "macos")
        && Pid::from_raw(sender) != getppid()
        && super::file::terminal().is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// Makes the command lead a process group of its own.
pub fn lead_group(command: &mut Command) {
    command.process_group(0);
}

/// A child and all that it starts, apart from what [detaches](super::daemon::detach).
pub struct Group(Pid);

impl Group {
    /// Of a child that has just started, and that [leads a group](lead_group) or detaches.
    pub fn led_by(pid: u32) -> io::Result<Self> {
        i32::try_from(pid).ok().and_then(Pid::from_raw).map(Self).ok_or(io::ErrorKind::InvalidInput.into())
    }

    pub fn send(&self, signal: super::signal::Signal) {
        let _ = kill_process_group(self.0, signal.native());
    }
}
