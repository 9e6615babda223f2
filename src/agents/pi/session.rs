//! Pi's sessions.

use std::path::Path;

use anyhow::{Context, Result};

use crate::agents::forking::{Forking, Log, Target, new_id, words};
use crate::agents::logs;

pub(super) const FORKING: Forking = Forking {
    variable: Some("PI_SESSION_ID"),
    options: OPTIONS,
    name,
    fork,
    remove: |_| None,
    promote: Some(|target, name, text| Box::pin(promote(target, name, text))),
};

/// Those that choose its account, shape its prompt or load extensions, which are its permission rules.
const OPTIONS: [&[&str]; 3] = [
    &[
        "-a",
        "--approve",
        "-na",
        "--no-approve",
        "-nbt",
        "--no-builtin-tools",
        "-nc",
        "--no-context-files",
        "-ne",
        "--no-extensions",
        "--no-mcp",
        "-ns",
        "--no-skills",
        "-nt",
        "--no-tools",
        "--offline",
    ],
    &[
        "--agent-dir",
        "--api-key",
        "--append-system-prompt",
        "-e",
        "--extension",
        "-xt",
        "--exclude-tools",
        "--skill",
        "--system-prompt",
        "-t",
        "--tools",
    ],
    &[],
];

fn file(target: &Target) -> Result<String> {
    let file = target.session.launch.as_ref().and_then(logs::of_launch);
    let file = file.filter(|file| file.is_absolute() && file.exists());
    Ok(file.context("Pi has not saved the session")?.to_string_lossy().into_owned())
}

fn name(target: &Target) -> Option<String> {
    let log = Log::of(file(target).ok()?.as_ref());
    log.last(r#""type":"session_info""#, "/name")
        .or_else(|| log.last(r#""role":"user""#, "/message/content/0/text"))
}

/// With the session's own id, it has the session's cache key.
fn fork(target: &Target, folder: &Path) -> Result<Vec<String>> {
    let folder = folder.to_string_lossy();
    let ours = words(&["-p", "--fork", &file(target)?, "--session-dir", &folder, "--session-id", &target.id]);
    Ok([target.options.clone(), ours].concat())
}

async fn promote(target: &Target, name: &str, text: &str) -> Result<Vec<String>> {
    let id = new_id();
    let args = words(&["-p", "--fork", &file(target)?, "--session-id", &id, "--name", name]);
    target.run_without_model(&[target.options.clone(), args].concat(), text).await?;
    // `run` adds this plug-in again.
    let mut options = target.options.clone();
    if let Some(at @ 1..) = options.iter().position(|word| word.ends_with("/pi/sidewire.ts")) {
        options.drain(at - 1..=at);
    }
    Ok([options, words(&["--session", &id])].concat())
}
