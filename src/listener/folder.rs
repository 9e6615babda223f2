//! A launch's private folder. `run` and the listener each hold a lock on it, so whatever is in a folder without one
//! was left by processes that were killed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use sidewire_api::Home;
use sidewire_os::lock;

const LAUNCHES: &str = "launches";
/// The user's own roots and the launch's.
pub const BUNDLE: &str = "ca.pem";
/// Claude Code's `--settings`. It names the file again whenever it revives a background session, so an empty one stays.
pub const SETTINGS: &str = "settings.json";
/// The same with a copy of the user's own flag, which may hold secrets. An empty one would drop their deny rules
/// without a word, so none stays.
pub const MERGED_SETTINGS: &str = "merged-settings.json";
const EMPTY: &[u8] = b"{}";
const KEPT: Duration = Duration::from_hours(30 * 24);

pub struct Folder {
    home: Home,
    name: String,
    lock: lock::Shared,
}

impl Folder {
    pub fn hold(home: &Home, launch: &str) -> Result<Self> {
        let name = format!("{LAUNCHES}/{launch}");
        home.open_private(&format!("{name}/{BUNDLE}"))?;
        let lock = lock::Shared::take(&home.state_file(&name))?;
        Ok(Self { home: home.clone(), name, lock })
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.home.state_file(&self.name).join(file)
    }

    pub fn write(&self, file: &str, content: &str) -> Result<PathBuf> {
        Ok(self.home.write_private(&format!("{}/{file}", self.name), content.as_bytes())?)
    }

    /// Once no agent uses the settings. Whoever names them later runs direct.
    pub fn retire_settings(&self) {
        retire_settings(&self.path(""));
    }

    /// Once no process has the listener's address.
    pub fn retire(&self) {
        retire(&self.path(""));
    }

    /// For a listener that is told to end. If `run` still holds the folder, it starts another.
    pub fn release(&self) {
        self.lock.release();
        sweep(&self.home);
    }
}

fn retire_settings(folder: &Path) {
    let _ = fs::remove_file(folder.join(MERGED_SETTINGS));
    if folder.join(SETTINGS).metadata().is_ok_and(|about| about.len() != EMPTY.len() as u64) {
        let _ = fs::write(folder.join(SETTINGS), EMPTY);
    }
}

fn retire(folder: &Path) {
    retire_settings(folder);
    let _ = fs::remove_file(folder.join(BUNDLE));
    let _ = fs::remove_dir(folder);
}

fn has_content(folder: &Path) -> bool {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| file.metadata().is_ok_and(|about| about.len() > 0))
}

/// Clears up after launches that were killed, and removes empty settings that have had their time.
pub fn sweep(home: &Home) {
    for entry in fs::read_dir(home.state_file(LAUNCHES)).into_iter().flatten().flatten() {
        let (path, Ok(about)) = (entry.path(), entry.metadata()) else { continue };
        let age = about.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        // A folder is locked just after it is made, and before anything is written to it.
        let is_new = age.as_secs() < 60 && !has_content(&path);
        if about.is_file() {
            if age > KEPT || about.len() != EMPTY.len() as u64 {
                let _ = fs::remove_file(path);
            }
        } else if !is_new && !lock::Shared::is_held(&path) {
            if age > KEPT { drop(fs::remove_dir_all(path)) } else { retire(&path) }
        }
    }
}
