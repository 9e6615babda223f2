//! The hooks by which Claude Code runs sidewire.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::background;

/// A hook that runs sidewire with these words, in a shell. Codex's have the same form.
pub fn settings(words: &str) -> Result<Value> {
    let command = format!("{} {words}", shlex::try_quote(&background::executable()?.to_string_lossy())?);
    Ok(json!({"hooks": [{"type": "command", "command": command, "timeout": 5}]}))
}

/// As [`settings`], for a hook that the agent can do without. If the binary has gone, it would show a failure in every turn.
pub fn optional(words: &str) -> Result<Value> {
    settings(&format!("{words} || true"))
}

/// Claude Code's `cwd` also follows a `cd` in its shell, and `CLAUDE_PROJECT_DIR` does not follow `/cd`. The folder
/// of its transcript is named after the session's directory, unless that name would be too long.
pub fn session_directory<'a>(cwd: &'a Path, transcript: Option<&Path>) -> &'a Path {
    let folder = transcript.and_then(|path| path.parent()?.file_name());
    let name = |path: &Path| path.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let project = std::env::var_os("CLAUDE_PROJECT_DIR");
    cwd.ancestors()
        .find(|path| folder.is_some_and(|folder| *folder == *name(path)))
        .or_else(|| cwd.ancestors().find(|path| Some(path.as_os_str()) == project.as_deref()))
        .unwrap_or(cwd)
}
