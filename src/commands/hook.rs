//! `hook`: a `UserPromptSubmit` hook that adds what was sent back to the prompt's context, and tells the gateway
//! where the session works.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use sidewire_api::mailbox::Mailbox;
use sidewire_api::{Client, Home, SessionEvent, SessionEventKind};
use tokio::time::timeout;

use crate::agents::claude::hook::session_directory;
use crate::output;

const PATIENCE: Duration = Duration::from_secs(2);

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
    let event = SessionEvent { session: input.session_id.clone(), kind: SessionEventKind::Prompt, directory };
    // The agent would show a failure at every prompt, and drops all that a slow hook prints.
    let mut sent_back = Mailbox::of(home, &input.session_id).collect();
    let reported = timeout(PATIENCE, async { Client::find(home)?.session_event(&event).await }).await;
    sent_back.extend(reported.into_iter().flatten().flat_map(|reply| reply.sent_back));
    if !sent_back.is_empty() {
        let context =
            json!({"hookEventName": "UserPromptSubmit", "additionalContext": sent_back.join("\n\n")});
        output::json(&mut io::stdout(), &json!({ "hookSpecificOutput": context }))?;
    }
    Ok(())
}
