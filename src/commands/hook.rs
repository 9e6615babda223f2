//! `hook`: a `UserPromptSubmit` hook that adds what was sent back to the prompt's context, and tells the gateway
//! where the session works.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use sidewire_api::{Client, Home, SessionEvent, SessionEventKind};

use crate::agents::claude::hook::session_directory;
use crate::output;

#[derive(Deserialize)]
struct Input {
    session_id: String,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
}

pub async fn hook(home: &Home) -> anyhow::Result<()> {
    let input: Input = serde_json::from_reader(io::stdin().lock())
        .context("a hook reads the agent's JSON, with its session_id, from standard input")?;
    let directory = input.cwd.as_deref().map(|cwd| session_directory(cwd, input.transcript_path.as_deref()));
    let directory = directory.and_then(Path::to_str).map(str::to_owned);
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
