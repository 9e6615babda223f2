//! `hook`: before a prompt, adds what was sent back to its context and tells the gateway where the session works.
//! There and after a reply, it shows cache misses. Also the hook for a session's start.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, json};
use sidewire_api::display::one_line;
use sidewire_api::mailbox::{HOOK_BYTES, Mailbox};
use sidewire_api::{Client, Home, SessionEvent, SessionEventKind, SessionReply};
use tokio::time::timeout;

use crate::agents::claude::hook::session_directory;
use crate::agents::claude::pane;
use crate::args::Hint;
use crate::{output, tmux};

/// The agent drops all that a slow hook prints.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Input {
    session_id: String,
    /// Codex also runs the prompt hook for a subagent's task, with its parent's session id.
    agent_id: Option<String>,
    hook_event_name: Option<String>,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
}

pub async fn hook(home: &Home, hint: Option<Hint>) -> Result<()> {
    let input = input()?;
    if input.agent_id.is_some() {
        return Ok(());
    }
    let event = event(input, None);
    let SessionReply { sent_back, misses } = match report(home, &event).await {
        Some(reply) => reply,
        None if event.kind == SessionEventKind::Replied => return Ok(()),
        None => SessionReply {
            sent_back: Mailbox::of(home, &event.session).collect(HOOK_BYTES),
            misses: Vec::new(),
        },
    };
    let mut printed = Map::new();
    if !sent_back.is_empty() {
        let context =
            json!({"hookEventName": "UserPromptSubmit", "additionalContext": sent_back.join("\n\n")});
        printed.insert("hookSpecificOutput".into(), context);
    }
    let notices = misses.into_iter().chain(hint.and_then(|hint| once(home, hint)));
    let lines = Vec::from_iter(notices.map(|text| format!("sidewire: {}", one_line(&text))));
    if !lines.is_empty() {
        printed.insert("systemMessage".into(), lines.join("\n").into());
    }
    if !printed.is_empty() {
        output::json(&mut io::stdout(), &printed)?;
    }
    Ok(())
}

fn once(home: &Home, hint: Hint) -> Option<String> {
    let (told, words): (_, fn() -> Option<String>) = match hint {
        Hint::Pane => ("plugins/told/no-pane", pane::absence),
        Hint::Key => ("plugins/told/tmux-key", tmux::hint),
    };
    (!home.state_file(told).exists()).then(words)?.filter(|_| home.write_private(told, b"").is_ok())
}

pub async fn opened(home: &Home, launch: String) -> Result<()> {
    report(home, &event(input()?, Some(launch))).await;
    Ok(())
}

fn input() -> Result<Input> {
    serde_json::from_reader(io::stdin().lock())
        .context("a hook reads the agent's JSON, with its session_id, from standard input")
}

/// `launch` is the one that has opened the session.
fn event(input: Input, launch: Option<String>) -> SessionEvent {
    let kind = match input.hook_event_name.as_deref() {
        _ if launch.is_some() => SessionEventKind::Opened,
        None | Some("UserPromptSubmit") => SessionEventKind::Prompt,
        Some(_) => SessionEventKind::Replied,
    };
    let directory = input.cwd.as_deref().map(|cwd| session_directory(cwd, input.transcript_path.as_deref()));
    let directory = directory.and_then(Path::to_str).map(str::to_owned);
    SessionEvent { session: input.session_id, kind, directory, launch }
}

/// `None` without a gateway, which is no failure: the agent would show one at every prompt.
async fn report(home: &Home, event: &SessionEvent) -> Option<SessionReply> {
    timeout(PATIENCE, Client::find(home).ok()?.session_event(event)).await.ok()?.ok()
}
