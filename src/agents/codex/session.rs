//! Codex's sessions.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use sidewire_api::{Session, random_id};
use sidewire_os::process;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::agents::forking::{Forking, Log, Target, words};
use crate::agents::settings::folder;

pub(super) const FORKING: Forking = Forking {
    variable: Some("CODEX_THREAD_ID"),
    options: OPTIONS,
    name,
    fork,
    remove: |_| None,
    promote: Some(|target, name, text| Box::pin(promote(target, name, text))),
};

/// Those that choose its provider, shape its prompt or limit what it may read.
const OPTIONS: [&[&str]; 3] = [
    &["--ignore-user-config", "--oss"],
    &["-c", "--config", "--disable", "--enable", "--local-provider", "-p", "--profile"],
    &[],
];

fn home() -> PathBuf {
    folder(&process::variables(), "CODEX_HOME", ".codex")
}

fn model(session: &Session) -> Vec<String> {
    session.model.iter().map(|model| format!("--model={model}")).collect()
}

fn name(target: &Target) -> Option<String> {
    let last = |file: &str, pointer: &str| Log::of(&home().join(file)).last(&target.id, pointer);
    last("session_index.jsonl", "/thread_name").or_else(|| last("history.jsonl", "/text"))
}

fn fork(target @ Target { session, id, .. }: &Target, _: &Path) -> Result<Vec<String>> {
    let mut args = [words(&["exec", "--skip-git-repo-check"]), target.options.clone()].concat();
    let config =
        super::config(&home(), target.directory()?.as_ref(), &Vec::from_iter(args.iter().map(Into::into)))?;
    // The sandbox would take the place of the user's profile, and with it of the files that it denies.
    if config["default_permissions"].is_null() && config["permissions"].is_null() {
        args.extend(words(&["--sandbox", "read-only"]));
    }
    args.extend(model(session));
    let values = [
        ("approval_policy", Some("never")),
        ("model_reasoning_effort", session.effort.as_deref()),
        ("model_reasoning_summary", session.reasoning_summary.as_deref().or(Some("none"))),
        ("service_tier", session.service_tier.as_deref()),
        // Its default follows the sandbox.
        ("web_search", session.live_search.map(|is_live| if is_live { "live" } else { "cached" })),
    ];
    let overrides = values.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", json!(value?))));
    // Its terminal interface always declares the tools for MCP resources, and `exec` only if it has a server.
    let server = (!session.batch).then(|| r#"mcp_servers.sidewire_aside.command="true""#.to_owned());
    args.extend(overrides.chain(server).flat_map(|value| ["-c".into(), value]));
    args.extend(words(&["fork", "--ephemeral", "--thread-source", "aside", id, "-"]));
    Ok(args)
}

async fn promote(target: &Target, name: &str, text: &str) -> Result<Vec<String>> {
    let mut command =
        target.command(&random_id(8), &[target.options.clone(), words(&["app-server"])].concat())?;
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("Codex has no pipes")?;
    let mut lines = BufReader::new(output).lines();
    let mut call = async |method: &str, params: Value| {
        input
            .write_all(format!("{}\n", json!({"id": method, "method": method, "params": params})).as_bytes())
            .await?;
        while let Some(line) = lines.next_line().await? {
            let mut message: Value = line.parse().unwrap_or_default();
            match message["error"]["message"].as_str() {
                _ if message["id"] != method => {}
                Some(error) => bail!("{error}"),
                None => return Ok(message["result"].take()),
            }
        }
        bail!("its app server ended")
    };
    let session = &target.session;
    let config = session.effort.as_ref().map(|effort| json!({"model_reasoning_effort": effort}));
    let client = json!({"name": "sidewire", "version": env!("CARGO_PKG_VERSION")});
    call("initialize", json!({"clientInfo": client, "capabilities": {"experimentalApi": true}})).await?;
    let forked =
        call("thread/fork", json!({"threadId": target.id, "model": session.model, "config": config})).await?;
    let id = forked["thread"]["id"].as_str().context("its fork has no id")?;
    let item = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    call("thread/inject_items", json!({"threadId": id, "items": [item]})).await?;
    call("thread/name/set", json!({"threadId": id, "name": name})).await?;
    drop(input);
    server.wait().await?;
    Ok([target.options.clone(), model(session), words(&["resume", id])].concat())
}
