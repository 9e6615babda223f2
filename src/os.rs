//! Background processes, signals and descriptors.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use sidewire_api::Home;
use sidewire_os::lock;

/// This program's path as it was at first use: once an upgrade replaces the file, Linux reports it as deleted.
pub fn executable() -> Result<&'static Path> {
    static PATH: LazyLock<std::io::Result<PathBuf>> = LazyLock::new(std::env::current_exe);
    PATH.as_deref().map_err(|error| anyhow!("cannot find sidewire's own path: {error}"))
}

/// A sidewire command that will outlive its caller. Of the caller's descriptors it gets only the three that are set.
pub fn background(args: &[&str]) -> Result<tokio::process::Command> {
    let mut command = tokio::process::Command::new(executable()?);
    command.args(["internal", "detach"]).args(args).current_dir("/");
    if let Some(folder) = std::env::var_os("SIDEWIRE_HOME").filter(|folder| !folder.is_empty()) {
        command.env("SIDEWIRE_HOME", std::path::absolute(folder)?);
    }
    Ok(command)
}

/// The first step of a [`background`] command. The caller cannot take it, as its agent is to inherit its descriptors.
pub fn detach(args: &[OsString]) -> anyhow::Error {
    let detach = |program| sidewire_os::daemon::detach(Command::new(program).args(args)).into();
    executable().map_or_else(|error| error, detach)
}

/// A locked file that is named for a gateway's process, which is thus found while it finishes its streams too.
pub struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Presence {
    pub fn announce(home: &Home) -> Result<Self> {
        Self::files(home)
            .filter(|(_, file)| !lock::is_held(file))
            .for_each(|(_, file)| drop(fs::remove_file(file)));
        let name = format!("gateway.{}.pid", std::process::id());
        let lock = home.open_private(&name)?;
        lock::take(&lock)?;
        Ok(Self { path: home.state_file(&name), _lock: lock })
    }

    /// The process ids of the gateways that live.
    pub fn all(home: &Home) -> Vec<u32> {
        Self::files(home).filter(|(_, file)| lock::is_held(file)).map(|(pid, _)| pid).collect()
    }

    fn files(home: &Home) -> impl Iterator<Item = (u32, PathBuf)> {
        fs::read_dir(home.state_file("")).into_iter().flatten().flatten().filter_map(|file| {
            let pid =
                file.file_name().to_str()?.strip_prefix("gateway.")?.strip_suffix(".pid")?.parse().ok()?;
            Some((pid, file.path()))
        })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
