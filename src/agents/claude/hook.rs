//! The hooks by which Claude Code runs sidewire.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use sidewire_os::IS_WINDOWS;
use sidewire_os::program::plain_word;

use crate::{background, powershell};

/// The shell in which an agent most often runs a hook.
#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    /// On Windows, Git's.
    Posix,
    /// On Windows, PowerShell.
    Users,
}

/// A hook that runs sidewire with these words, in a shell. Codex's have the same form.
pub fn settings(words: &str, shell: Shell) -> Result<Value> {
    let file = background::executable()?;
    let program = match plain_word(file) {
        Some(word) => word,
        None if IS_WINDOWS && shell == Shell::Users => {
            format!("& {}", powershell::quoted(&file.to_string_lossy()))
        }
        None => shlex::try_quote(&file.to_string_lossy())?.into_owned(),
    };
    Ok(json!({"hooks": [{"type": "command", "command": format!("{program} {words}"), "timeout": 5}]}))
}

/// As [`settings`], for a hook that the agent can do without. If the binary has gone, it would show a failure in every turn.
pub fn optional(words: &str, shell: Shell) -> Result<Value> {
    // Windows' shells have no way in common to say so.
    settings(&format!("{words}{}", if IS_WINDOWS { "" } else { " || true" }), shell)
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
