//! The file behind our `--settings`. Claude Code remembers its path, and passes it again to a session that it moves
//! to the background, so the path has to outlive the launch.

use std::fs;
use std::io::{IsTerminal, stderr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use sidewire_api::Home;

use crate::output;

const FOLDER: &str = "launches";
const EMPTY: &[u8] = b"{}";
const KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct SettingsFile {
    home: Home,
    name: String,
    /// It holds a copy of the user's own `--settings`.
    merged: bool,
    interactive: bool,
}

impl SettingsFile {
    pub fn write(
        home: &Home,
        launch: &str,
        content: &Value,
        merged: bool,
        interactive: bool,
    ) -> Result<Self> {
        let name = format!("{FOLDER}/{launch}.json");
        home.write_private(&name, content.to_string().as_bytes())?;
        Ok(Self { home: home.clone(), name, merged, interactive })
    }

    pub fn path(&self) -> PathBuf {
        self.home.state_file(&self.name)
    }

    /// Empties the file, so that whoever still names it runs direct. A copy of the user's settings may hold secrets
    /// and cannot stay. That file is removed: an empty one would drop their deny rules without a word.
    pub fn retire(self, succeeded: bool) {
        if self.merged || self.home.write_private(&self.name, EMPTY).is_err() {
            let _ = fs::remove_file(self.path());
        }
        self.sweep();
        if succeeded && self.interactive && stderr().is_terminal() {
            let own = if self.merged { " and your own --settings" } else { "" };
            output::note(format_args!(
                "sidewire: to resume with the gateway, use `sidewire run claude --resume`{own}"
            ));
        }
    }

    fn sweep(&self) {
        let is_spent = |about: fs::Metadata| {
            let age = about.modified().ok().and_then(|time| time.elapsed().ok());
            about.len() == EMPTY.len() as u64 && age.is_some_and(|age| age > KEPT)
        };
        for entry in fs::read_dir(self.home.state_file(FOLDER)).into_iter().flatten().flatten() {
            if entry.metadata().is_ok_and(is_spent) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
