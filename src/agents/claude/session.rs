//! Claude Code's sessions.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use sidewire_os::process;

use super::config_folder;
use crate::agents::forking::{Forking, Log, Target, new_id, words};
use crate::agents::settings::files_in;

pub(super) const FORKING: Forking = Forking {
    variable: Some("CLAUDE_CODE_SESSION_ID"),
    options: OPTIONS,
    name,
    fork,
    remove: |_| None,
    promote: Some(|target, name, text| Box::pin(promote(target, name, text))),
};

/// Those that shape its prompt or limit what it may read, and that a session does not record.
const OPTIONS: [&[&str]; 3] = [
    &[
        "--bare",
        "--brief",
        "--chrome",
        "--disable-slash-commands",
        "--no-chrome",
        "--restricted",
        "--safe-mode",
        "--strict-mcp-config",
    ],
    &[
        "--agent",
        "--agents",
        "--plugin-dir",
        "--setting-sources",
        "--settings",
        "--system-prompt",
        "--append-system-prompt",
        "--system-prompt-snapshot",
    ],
    &["--add-dir", "--betas", "--disallowed-tools", "--disallowedTools", "--mcp-config", "--tools"],
];

fn name(target: &Target) -> Option<String> {
    let projects = files_in(&config_folder(&process::variables()).join("projects"), "");
    let file = projects
        .iter()
        .map(|folder| folder.join(format!("{}.jsonl", target.id)))
        .find(|file| file.exists())?;
    let log = Log::of(&file);
    let last = |key: &str| log.last(&format!("\"{key}\""), &format!("/{key}"));
    last("customTitle").or_else(|| last("aiTitle")).or_else(|| last("lastPrompt"))
}

fn fork(target: &Target, _: &Path) -> Result<Vec<String>> {
    let mut args = target.options.clone();
    // In its automatic mode it would ask a model about each call.
    args.extend(words(&[
        "-p",
        "--resume",
        &target.id,
        "--fork-session",
        "--no-session-persistence",
        "--permission-mode",
        "dontAsk",
    ]));
    args.push("--thinking-display=summarized".into());
    args.extend(target.session.model.iter().map(|model| format!("--model={model}")));
    args.extend(target.session.effort.iter().map(|effort| format!("--effort={effort}")));
    Ok(args)
}

async fn promote(target: &Target, name: &str, text: &str) -> Result<Vec<String>> {
    let (id, name) = (new_id(), format!("--name={name}"));
    let mut args = words(&["-p", "--resume", &target.id, "--fork-session", "--session-id", &id, &name]);
    args.extend(words(&["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]));
    let message = json!({"type": "user", "message": {"role": "user", "content": text}, "shouldQuery": false});
    target.run_without_model(&args, &format!("{message}\n")).await?;
    Ok([target.options.clone(), words(&["--resume", &id])].concat())
}
