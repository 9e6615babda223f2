//! sidewire's one entry in the `PATH` that Windows stores for the user. No other character of that changes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sidewire_os::program::all_among;
use sidewire_os::stored_path;

use super::text;

pub fn with(stored: &str, shims: &Path) -> Result<String> {
    let entry = text(shims)?;
    ensure!(!entry.contains([';', '%']), "{entry} cannot be put on PATH");
    Ok(match without(stored, shims).as_str() {
        "" => entry.into(),
        others => format!("{entry};{others}"),
    })
}

pub fn without(stored: &str, shims: &Path) -> String {
    let shims = shims.to_string_lossy().to_lowercase();
    Vec::from_iter(stored.split(';').filter(|entry| entry.trim_end_matches('\\').to_lowercase() != shims))
        .join(";")
}

/// Whether the system stores a `PATH`, and the user's does not start with the shims.
pub fn lacks(shims: &Path) -> Result<bool> {
    let stored = stored_path::users()?.unwrap_or_default();
    Ok(stored_path::whole().is_some() && with(&stored, shims)? != stored)
}

/// The agent's program, if the stored `PATH` leads to it before its shim. The machine's part comes before the user's.
pub fn ahead_of(shims: &Path, agent: &str) -> Option<PathBuf> {
    let first = all_among(stored_path::whole()?.as_ref(), agent.as_ref()).into_iter().next();
    first.filter(|file| !file.starts_with(shims))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIMS: &str = r"C:\Users\Zoë\bin";

    #[test]
    fn taking_the_entry_out_gives_back_every_character() {
        for stored in ["", ";", "a", "a;", r#";%B%\c;;"d;e" "#] {
            let edited = with(stored, SHIMS.as_ref()).unwrap();
            assert!(edited.starts_with(SHIMS));
            assert_eq!(with(&edited, SHIMS.as_ref()).unwrap(), edited);
            assert_eq!(without(&edited, SHIMS.as_ref()), stored);
        }
    }

    #[test]
    fn an_entry_that_was_moved_or_spelt_otherwise_is_found() {
        assert_eq!(with(r"a;c:\users\ZOË\bin\;b", SHIMS.as_ref()).unwrap(), format!("{SHIMS};a;b"));
    }
}
