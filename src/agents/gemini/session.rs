//! Gemini CLI's sessions.
//!
//! It resumes only what is among a project's sessions, and its prompt names that folder. So a fork is a copy there,
//! under a new id, which is deleted afterwards. Its prompt and tools differ without a terminal, so the fork of an
//! interactive session gets one. `--prompt-interactive` would not do: that is sent before the history is loaded.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sidewire_os::file::open_private;
use sidewire_os::process;

use crate::agents::forking::{Forking, Input, Log, Target, new_id, words};
use crate::agents::settings::{self, files_in, load};

pub(super) const FORKING: Forking =
    Forking { variable: None, options: OPTIONS, name, fork, remove, promote: None };

/// Those that shape its prompt or its tools, or are its permission rules.
const OPTIONS: [&[&str]; 3] = [
    &["--skip-trust", "-y", "--yolo"],
    &[
        "--admin-policy",
        "--allowed-mcp-server-names",
        "--allowed-tools",
        "--approval-mode",
        "-e",
        "--extensions",
        "--include-directories",
        "-m",
        "--model",
        "--policy",
    ],
    &[],
];
/// The question itself is in the copy. In a prompt, each file that it names after an `@` would be attached.
const CUE: &str = "Answer that side question.";
/// In the fork's folder: says where the copy is.
const NOTE: &str = "copy.json";
/// Keeps the decoy newer than a session that is at work.
const AHEAD: Duration = Duration::from_hours(1);
/// It leaves messages that open so out of a resumed history, and writes today's in their place.
const RENEWED: [&str; 2] = ["<session_context>", "<hook_context>"];

/// The end of the name of a session's file.
fn ending(id: &str) -> String {
    format!("-{}.jsonl", id.get(..8).unwrap_or(id))
}

/// Resuming can leave an empty file with the session's id beside the real one.
fn file(target: &Target) -> Result<PathBuf> {
    let projects = files_in(&super::home(&process::variables()).join(".gemini/tmp"), "");
    let named = projects.iter().flat_map(|project| files_in(&project.join("chats"), &ending(&target.id)));
    let is_its = |file: &PathBuf| {
        let first = fs::File::open(file).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
        first.is_some_and(|line| line.contains(&naming(&target.id)))
    };
    let largest = named.filter(is_its).max_by_key(|file| file.metadata().map_or(0, |it| it.len()));
    largest.context("Gemini CLI has not saved the session")
}

fn name(target: &Target) -> Option<String> {
    let log = Log::of(&file(target).ok()?);
    log.last(r#""summary""#, "/$set/summary").or_else(|| log.last(r#""type":"user""#, "/content/0/text"))
}

fn fork(target: &Target, folder: &Path) -> Result<Vec<String>> {
    let (original, id) = (file(target)?, new_id());
    let copy = original.with_file_name(format!("session-aside{}", ending(&id)));
    let root = fs::read_to_string(project(&copy).join(".project_root")).unwrap_or_default();
    ensure!(
        root.is_empty() || fs::canonicalize(root.trim()).ok() == fs::canonicalize(target.directory()?).ok(),
        "the session has moved to {}; resume it there with `sidewire run`",
        root.trim()
    );
    check_room(target, &copy)?;
    fs::write(folder.join(NOTE), serde_json::to_vec(&(&id, &copy))?)?;
    let log = String::from_utf8_lossy(&fs::read(&original)?).into_owned();
    open_private(&copy)?.write_all(copied(&log, [&target.id, &id], &target.prompt).as_bytes())?;

    let mut args = [target.options.clone(), words(&["--resume", &id])].concat();
    if target.session.batch {
        args.extend(headless_model(target).map(|model| format!("--model={model}")));
        args.extend(words(&["--prompt", CUE]));
    } else {
        write_decoy(&copy.with_file_name(format!("session-decoy{}", ending(&id))))?;
    }
    Ok(args)
}

/// The user's settings and the project's.
fn settings_of(target: &Target) -> Vec<Value> {
    let folders =
        [super::home(&process::variables())].into_iter().chain(target.directory().map(PathBuf::from));
    folders.filter_map(|it| load(&it.join(".gemini/settings.json"), settings::jsonc).ok()).collect()
}

/// At its start it deletes the oldest sessions beyond a limit, and would count ours.
fn check_room(target: &Target, copy: &Path) -> Result<()> {
    let limit = |file: &Value| file["general"]["sessionRetention"]["maxCount"].as_u64();
    let count = files_in(&project(copy).join("chats"), "").iter().filter(|it| it.is_file()).count() as u64;
    ensure!(
        settings_of(target).iter().filter_map(limit).all(|limit| count + 2 <= limit),
        "it would delete an old session to make room for its copy; raise general.sessionRetention.maxCount in its settings to {}",
        count + 2
    );
    Ok(())
}

/// At its start its interface adds a summary to the other session that was written to last. This one takes it. It began
/// long ago, so that `--resume` does not take it for the latest.
fn write_decoy(path: &Path) -> Result<()> {
    let (mut file, later) = (open_private(path)?, jiff::Timestamp::now() + AHEAD);
    let began = jiff::Timestamp::UNIX_EPOCH;
    writeln!(
        file,
        "{}",
        json!({ "sessionId": new_id(), "projectHash": "none", "startTime": began, "lastUpdated": later })
    )?;
    write!(file, "{}{}", message(CUE), message(CUE))?;
    Ok(file.set_modified(SystemTime::now() + AHEAD)?)
}

/// A line of a log.
fn message(text: &str) -> String {
    let (id, now) = (new_id(), jiff::Timestamp::now());
    format!("{}\n", json!({ "id": id, "timestamp": now, "type": "user", "content": [{ "text": text }] }))
}

/// The model that it starts with decides its prompt and tools, whichever one Auto has then picked. So the fork starts
/// as the session did, and is switched afterwards.
pub(in crate::agents) fn input(target: &Target, folder: &Path) -> Result<Input> {
    let switch = model(target).map(|model| format!("/model set {model}"));
    let lines = switch.into_iter().chain([CUE.into()]).collect();
    Ok(if target.session.batch { Input::Given } else { Input::Typed { lines, log: noted(folder)?.1 } })
}

/// By its own name, which chooses the thinking level and is not always the one on the wire. `None` if that cannot be typed.
fn model(target: &Target) -> Option<String> {
    let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let logged = Log::of(&file(target).ok()?).last(r#""type":"gemini""#, "/model");
    logged.or(target.session.model.clone()).filter(|name| is_plain(name) && !name.starts_with('-'))
}

/// Gemini 2.5 gets a further tool if the user has named it, and none if it stands in for `auto` or `pro`.
fn headless_model(target: &Target) -> Option<String> {
    let in_files =
        settings_of(target).into_iter().filter_map(|it| it["model"]["name"].as_str().map(str::to_owned));
    let mut chosen = in_files.chain(std::env::var("GEMINI_MODEL")).chain(target.options.clone());
    let model = model(target)?;
    Some(if model == "gemini-2.5-pro" && !chosen.any(|it| it.ends_with(&model)) {
        "pro".into()
    } else {
        model
    })
}

fn noted(folder: &Path) -> Result<(String, PathBuf)> {
    Ok(serde_json::from_slice(&fs::read(folder.join(NOTE))?)?)
}

fn project(log: &Path) -> &Path {
    log.ancestors().nth(2).unwrap_or(log)
}

/// The log under another id, with `prompt` as its last message. It is edited as text, so that no key changes its place.
fn copied(log: &str, [old, new]: [&str; 2], prompt: &str) -> String {
    // The last line may still be being written.
    let mut log = log[..log.rfind('\n').map_or(0, |end| end + 1)].replace(&naming(old), &naming(new));
    // A new date or a new file in the folder would change the first message, and so lose the whole history's cache.
    // Behind an empty thought it is kept as it was, and thoughts are not sent.
    for start in RENEWED {
        let kept = format!(r#""content":[{{"text":"","thought":true}},{{"text":"{start}"#);
        log = log.replace(&format!(r#""content":[{{"text":"{start}"#), &kept);
    }
    log + &message(prompt)
}

fn naming(id: &str) -> String {
    format!(r#""sessionId":"{id}""#)
}

/// Its own `--delete-session` takes seconds to start, and leaves the cue among the prompts that the up arrow recalls.
fn remove(folder: &Path) -> Option<Vec<String>> {
    let (id, copy) = noted(folder).ok()?;
    let project = project(&copy);
    let logs = files_in(&project.join("chats"), &ending(&id));
    for file in logs.into_iter().chain([project.join(format!("logs/session-{id}.jsonl"))]) {
        let _ = fs::remove_file(file);
    }
    for name in [id.clone(), format!("tool-outputs/session-{id}")] {
        let _ = fs::remove_dir_all(project.join(name));
    }
    let _ = forget_prompts(project, &id);
    None
}

fn forget_prompts(project: &Path, id: &str) -> Result<()> {
    let file = project.join("logs.json");
    let Value::Array(mut prompts) = load(&file, settings::json)? else { return Ok(()) };
    if prompts.extract_if(.., |prompt| prompt["sessionId"] == id).count() > 0 {
        let mut kept = tempfile::NamedTempFile::new_in(project)?;
        kept.as_file().set_permissions(file.metadata()?.permissions())?;
        kept.write_all(&serde_json::to_vec_pretty(&prompts)?)?;
        sidewire_os::file::persist(kept, &file)?;
    }
    Ok(())
}
