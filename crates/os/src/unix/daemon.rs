//! What a process needs that serves in the background.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};

/// A command for a process that outlives its caller. Given `first_step` before its other arguments, `program` must
/// [`detach`] into itself with those.
pub fn command(program: &Path, first_step: &[&str]) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.args(first_step);
    command
}

/// Starts such a command. Of the caller's descriptors it keeps only the three that are set.
pub fn spawn(command: &mut tokio::process::Command) -> io::Result<tokio::process::Child> {
    command.spawn()
}

/// Runs the command in this process's place, with only the three standard descriptors. Without a terminal, it gets
/// none of the signals that are meant for the foreground. Returns only if it cannot be started.
pub fn detach(command: &mut Command) -> io::Error {
    let _ = setsid();
    close_fds::set_fds_cloexec(3, &[]);
    command.exec()
}

/// A stream takes two descriptors, and a shell's limit may be 256.
pub fn raise_descriptor_limit() {
    // macOS refuses more, even where the hard limit is higher.
    const MOST: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 20 };
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = maximum.unwrap_or(MOST).min(MOST);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: current.map(|it| it.max(raised)), maximum });
}
