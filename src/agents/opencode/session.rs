//! The sessions of OpenCode and Kilo.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use sidewire_os::process;

use crate::agents::forking::{Forking, Target, words};
use crate::agents::settings::folder;

pub(in crate::agents) const FORKING: Forking = Forking {
    variable: None,
    options: [&[]; 3],
    name,
    fork: |target, _| Ok(words(&["run", "--session", &target.id, "--fork"])),
    remove,
    promote: None,
};

/// Its own command for this takes over a second.
fn name(target: &Target) -> Option<String> {
    let (data, program) =
        (folder(&process::variables(), "XDG_DATA_HOME", ".local/share"), target.launcher.program());
    let file = data.join(format!("{program}/{program}.db"));
    let db = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    db.query_row("SELECT title FROM session WHERE id = ?", [&target.id], |row| row.get(0)).ok()
}

/// It has no fork that it does not keep. The plug-in writes down which one is ours, until it has deleted that itself.
fn remove(folder: &Path) -> Option<Vec<String>> {
    Some(words(&["session", "delete", &std::fs::read_to_string(folder.join("session")).ok()?]))
}
