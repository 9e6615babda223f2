//! `hook`: a `UserPromptSubmit` hook that adds what was sent back to the prompt's context, and tells the gateway
//! where the session works.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use sidewire_api::{Client, Home, SessionEvent, SessionEventKind};

use crate::output;

#[derive(Deserialize)]
struct Input {
    session_id: String,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
}

impl Input {
    /// Claude Code's `cwd` also follows a `cd` in its shell, and `CLAUDE_PROJECT_DIR` does not follow `/cd`. The folder
    /// of its transcript is named after the session's directory, unless that name would be too long.
    fn directory(&self) -> Option<&Path> {
        let cwd = self.cwd.as_deref()?;
        let folder = self.transcript_path.as_deref().and_then(|path| path.parent()?.file_name());
        let name = |path: &Path| path.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let project = std::env::var_os("CLAUDE_PROJECT_DIR");
        cwd.ancestors()
            .find(|path| folder.is_some_and(|folder| *folder == *name(path)))
            .or_else(|| cwd.ancestors().find(|path| Some(path.as_os_str()) == project.as_deref()))
            .or(Some(cwd))
    }
}

pub async fn hook(home: &Home) -> anyhow::Result<()> {
    let input: Input = serde_json::from_reader(io::stdin().lock())
        .context("a hook reads the agent's JSON, with its session_id, from standard input")?;
    let directory = input.directory().and_then(Path::to_str).map(str::to_owned);
    let event = SessionEvent { session: input.session_id, kind: SessionEventKind::Prompt, directory };
    // Without a gateway nothing was sent back, and the agent would show a failure at every prompt.
    let Ok(reply) = async { Client::find(home)?.session_event(&event).await }.await else { return Ok(()) };
    if !reply.sent_back.is_empty() {
        let context =
            json!({"hookEventName": "UserPromptSubmit", "additionalContext": reply.sent_back.join("\n\n")});
        output::json(&mut io::stdout(), &json!({ "hookSpecificOutput": context }))?;
    }
    Ok(())
}
