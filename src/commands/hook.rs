//! `hook`: a `UserPromptSubmit` hook that adds what was sent back to the prompt's context, and tells the gateway
//! where the session works. Also the hook for a session's start.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use sidewire_api::mailbox::{HOOK_BYTES, Mailbox};
use sidewire_api::{Client, Home, SessionEvent, SessionEventKind, SessionReply};
use tokio::time::timeout;

use crate::agents::claude::hook::session_directory;
use crate::output;

/// The agent drops all that a slow hook prints.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Input {
    session_id: String,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
}

pub async fn hook(home: &Home) -> Result<()> {
    let event = event(SessionEventKind::Prompt, None)?;
    let sent_back = match report(home, &event).await {
        Some(reply) => reply.sent_back,
        None => Mailbox::of(home, &event.session).collect(HOOK_BYTES),
    };
    if !sent_back.is_empty() {
        let context =
            json!({"hookEventName": "UserPromptSubmit", "additionalContext": sent_back.join("\n\n")});
        output::json(&mut io::stdout(), &json!({ "hookSpecificOutput": context }))?;
    }
    Ok(())
}

pub async fn opened(home: &Home, launch: String) -> Result<()> {
    report(home, &event(SessionEventKind::Opened, Some(launch))?).await;
    Ok(())
}

fn event(kind: SessionEventKind, launch: Option<String>) -> Result<SessionEvent> {
    let input: Input = serde_json::from_reader(io::stdin().lock())
        .context("a hook reads the agent's JSON, with its session_id, from standard input")?;
    let directory = input.cwd.as_deref().map(|cwd| session_directory(cwd, input.transcript_path.as_deref()));
    let directory = directory.and_then(Path::to_str).map(str::to_owned);
    Ok(SessionEvent { session: input.session_id, kind, directory, launch })
}

/// `None` without a gateway, which is no failure: the agent would show one at every prompt.
async fn report(home: &Home, event: &SessionEvent) -> Option<SessionReply> {
    timeout(PATIENCE, Client::find(home).ok()?.session_event(event)).await.ok()?.ok()
}
