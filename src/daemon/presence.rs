//! Finds every gateway's process, also one that has yet to take its address or has let go of it.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use sidewire_api::Home;
use sidewire_os::lock;
use sidewire_os::process::Process;

/// A locked file that is named for a gateway's process, which is thus found while it finishes its streams too.
pub struct Presence {
    path: PathBuf,
    _lock: File,
}

impl Presence {
    pub fn announce(home: &Home) -> Result<Self> {
        // A file is not locked in the moment after it is made.
        Self::files(home)
            .filter(|(pid, file)| !lock::is_held_exclusively(file) && Process::with_id(*pid).is_none())
            .for_each(|(_, file)| drop(fs::remove_file(file)));
        let name = format!("gateway.{}.pid", std::process::id());
        let lock = home.open_private(&name)?;
        lock::take(&lock)?;
        Ok(Self { path: home.state_file(&name), _lock: lock })
    }

    /// The process ids of the gateways that live.
    pub fn all(home: &Home) -> Vec<u32> {
        Self::files(home).filter(|(_, file)| lock::is_held_exclusively(file)).map(|(pid, _)| pid).collect()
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
