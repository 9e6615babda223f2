//! `hook`: a `UserPromptSubmit` hook that adds what was sent back to the prompt's context.

use std::io;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use sidewire_api::{Client, Home, SessionEvent, SessionEventKind};

use crate::output;

#[derive(Deserialize)]
struct Input {
    session_id: String,
}

pub async fn hook(home: &Home) -> anyhow::Result<()> {
    let Input { session_id } = serde_json::from_reader(io::stdin().lock())
        .context("a hook reads the agent's JSON, with its session_id, from standard input")?;
    let event = SessionEvent { session: session_id, kind: SessionEventKind::Prompt };
    // Without a gateway nothing was sent back, and the agent would show a failure at every prompt.
    let Ok(reply) = async { Client::find(home)?.session_event(&event).await }.await else { return Ok(()) };
    if !reply.sent_back.is_empty() {
        let context =
            json!({"hookEventName": "UserPromptSubmit", "additionalContext": reply.sent_back.join("\n\n")});
        output::json(&mut io::stdout(), &json!({ "hookSpecificOutput": context }))?;
    }
    Ok(())
}
