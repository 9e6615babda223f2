//! Cline.
//!
//! By default a background hub sends its requests. That hub serves all of the user's sessions with the variables of the
//! one that started it, so a launch must neither use it nor start it. Given a folder for its state, Cline does without
//! the hub; it is given the folder that it would use anyway.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use sidewire_core::agent::Agent;
use sidewire_os::process::Process;
use sidewire_os::program::is_named;

use super::proxied::{OPENSSL_CA, Proxied, Settings, Start, is_loopback};
use super::settings::{self, folder, load, urls, variable};
use super::{Attachment, Launcher, arguments};
use crate::listener::profile::target;

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Cline,
    management: &[
        "--kanban",
        "--update",
        "-V",
        "auth",
        "config",
        "connect",
        "dashboard",
        "doctor",
        "hook",
        "hub",
        "kanban",
        "mcp",
        "plugin",
        "schedule",
        "skill",
        "update",
        "version",
    ],
    attachment: Attachment::Proxied(&Proxied {
        // Its npm wrapper swaps NODE_EXTRA_CA_CERTS for one file, which each of the user's sessions writes anew.
        ca: OPENSSL_CA,
        hosts: &["api.cline.bot"],
        url_variables: &["CLINE_API_BASE_URL"],
        directory_options: &["-c", "--cwd"],
        is_own,
        settings,
    }),
    forking: None,
    tested_version: "3.0.76",
    losses: "It runs without its hub, so other clients cannot join the session. With --zen, or a server on this machine, it goes direct.",
};

/// These use the hub, also after other options.
const FOR_HUB: &[&str] = &["--kanban", "--zen", "-z", "connect", "dashboard", "hub", "kanban", "schedule"];
/// Without the hub, Cline overwrites each with this path in its state folder.
const PARTS: [(&str, &str); 5] = [
    ("CLINE_DB_DATA_DIR", "db"),
    ("CLINE_HOOKS_LOG_PATH", "logs/hooks.jsonl"),
    ("CLINE_PROVIDER_SETTINGS_PATH", PROVIDERS),
    ("CLINE_SESSION_DATA_DIR", "sessions"),
    ("CLINE_TEAM_DATA_DIR", "teams"),
];
const PROVIDERS: &str = "settings/providers.json";
const BACKEND: &str = "CLINE_SESSION_BACKEND_MODE";
const LOCAL_PROVIDERS: [&str; 2] = ["lmstudio", "ollama"];

/// From npm it is the child of a Node script, under either name.
fn is_own(process: &Process) -> bool {
    process.args.first().is_some_and(|file| ["cline", ".cline"].iter().any(|it| is_named(file.as_ref(), it)))
}

fn settings(start: &Start) -> Result<Settings> {
    let Start { args, variables, .. } = start;
    let is_remote =
        variable(variables, BACKEND).is_some_and(|it| ["hub", "remote"].contains(&&*it.to_lowercase()));
    ensure!(!is_remote && !arguments::has(args, FOR_HUB), "its background hub sends the requests");
    let mut found = Settings::default();
    found.variables.insert(BACKEND.into(), "local".into());
    let state = match isolated_state(start) {
        Some(state) => state,
        None => {
            let state = usual_state(start)?;
            found.variables.insert("CLINE_SANDBOX".into(), "1".into());
            found.variables.insert("CLINE_SANDBOX_DATA_DIR".into(), state.to_string_lossy().into());
            state
        }
    };
    // Cline reports a broken file itself.
    let providers = load(&state.join(PROVIDERS), settings::json).unwrap_or_default();
    found.urls = urls(&providers);
    let chosen = arguments::values(args, &["-P", "--provider"]).pop();
    let chosen = chosen.or(providers["lastUsedProvider"].as_str()).unwrap_or_default();
    let url = providers["providers"][chosen]["settings"]["baseUrl"].as_str().and_then(target);
    let is_local = url.as_ref().map_or(LOCAL_PROVIDERS.contains(&chosen), is_loopback);
    ensure!(!is_local, "it uses no proxy for a server on this machine");
    Ok(found)
}

/// The folder with which the user has already taken it off the hub.
fn isolated_state(Start { args, variables, directory, .. }: &Start) -> Option<PathBuf> {
    let is_isolated = variable(variables, "CLINE_SANDBOX").is_some_and(|it| it.trim() == "1");
    let named = is_isolated.then(|| variable(variables, "CLINE_SANDBOX_DATA_DIR").unwrap_or_default());
    arguments::values(args, &["--data-dir"]).pop().or(named).map(|state| directory.join(state))
}

fn usual_state(Start { args, variables, .. }: &Start) -> Result<PathBuf> {
    let config = arguments::values(args, &["--config"]).pop().map(PathBuf::from);
    let config = config.unwrap_or_else(|| folder(variables, "CLINE_DIR", ".cline"));
    let state = variable(variables, "CLINE_DATA_DIR").map_or_else(|| config.join("data"), PathBuf::from);
    let state = std::path::absolute(state)?;
    for (name, usual) in PARTS {
        if variable(variables, name).is_some_and(|path| Path::new(path) != state.join(usual)) {
            bail!("{name} counts only while its background hub sends the requests");
        }
    }
    Ok(state)
}
