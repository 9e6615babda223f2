//! Starts this program again, as a process that outlives its caller.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};

/// This program's path as it was at first use: once an upgrade replaces the file, Linux reports it as deleted.
pub fn executable() -> Result<&'static Path> {
    static PATH: LazyLock<std::io::Result<PathBuf>> = LazyLock::new(std::env::current_exe);
    PATH.as_deref().map_err(|error| anyhow!("cannot find sidewire's own path: {error}"))
}

/// A sidewire command that will outlive its caller, for [`sidewire_os::daemon::spawn`].
pub fn command(args: &[&str]) -> Result<tokio::process::Command> {
    let mut command = sidewire_os::daemon::command(executable()?, &["internal", "detach"]);
    command.args(args).current_dir("/");
    command.envs(home_variable()?);
    Ok(command)
}

/// For a command that runs in another directory.
pub fn home_variable() -> Result<Option<(&'static str, PathBuf)>> {
    let folder = std::env::var_os("SIDEWIRE_HOME").filter(|folder| !folder.is_empty());
    Ok(folder.map(std::path::absolute).transpose()?.map(|folder| ("SIDEWIRE_HOME", folder)))
}

/// The first step of a [`command`]. The caller cannot take it, as its agent is to inherit its descriptors.
pub fn detach(args: &[OsString]) -> anyhow::Error {
    let detach = |program| sidewire_os::daemon::detach(Command::new(program).args(args)).into();
    executable().map_or_else(|error| error, detach)
}
