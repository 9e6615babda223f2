//! Gemini CLI.

pub(super) mod session;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;
use sidewire_core::agent::Agent;
use sidewire_os::file::system_settings_folder;
use sidewire_os::process::{Process, Variables};

use super::proxied::{NODE_CA, Proxied, Settings, Start, dotenv, node_script};
use super::settings::{self, asks_for_sandbox, folder, load, variable};
use super::{Attachment, Launcher, arguments};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Gemini,
    management: &[
        "-l",
        "-v",
        "--delete-session",
        "--list-extensions",
        "--list-models",
        "extension",
        "extensions",
        "gemma",
        "hook",
        "hooks",
        "mcp",
        "models",
        "skill",
        "skills",
    ],
    attachment: Attachment::Proxied(&Proxied {
        ca: NODE_CA,
        hosts: &["cloudcode-pa.googleapis.com", "generativelanguage.googleapis.com"],
        url_variables: &["CODE_ASSIST_ENDPOINT", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
        directory_options: &[],
        is_own,
        settings,
    }),
    forking: Some(session::FORKING),
    tested_version: "0.72.0",
    losses: "As behind any proxy, its web_fetch checks a host's address only before it connects. It goes direct in its sandbox.",
};

/// Its script starts itself again, with more memory. It is also built as one file.
fn is_own(process: &Process) -> bool {
    process.name() == "gemini"
        || node_script(process).is_some_and(|script| {
            ["gemini", "gemini.js", "gemini-cli/dist/index.js"].iter().any(|name| script.ends_with(name))
        })
}

fn home(variables: &Variables) -> PathBuf {
    folder(variables, "GEMINI_CLI_HOME", "")
}

fn settings(start: &Start) -> Result<Settings> {
    let Start { args, variables, directory, .. } = start;
    // It takes the first that it finds, and passes over those in `.gemini` unless it trusts the folder.
    let places = || directory.ancestors().map(PathBuf::from).chain([home(variables)]);
    let trusted = places().flat_map(|it| [it.join(".gemini/.env"), it.join(".env")]).find(|it| it.exists());
    let untrusted = places().map(|it| it.join(".env")).find(|it| it.exists());
    let dotenv_files = Vec::from_iter(trusted.into_iter().chain(untrusted));
    ensure!(!is_sandboxed(start, &dotenv_files)?, "its sandbox cannot reach the listener");

    let is_in_ci = ["CI", "GITHUB_ACTIONS"].iter().any(|name| variable(variables, name) == Some("true"));
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let is_headless = is_in_ci || !has_terminal || arguments::mentions(args, &["-p", "--prompt"]);
    let stays = arguments::mentions(args, &["-i", "--prompt-interactive", "--acp", "--experimental-acp"]);
    Ok(Settings {
        dotenv_files,
        is_batch: is_headless && !stays,
        // Its MCP servers get no variable that holds a password, as the listener's URL does.
        spares_lower_case: true,
        ..Settings::default()
    })
}

fn is_sandboxed(Start { args, variables, directory, .. }: &Start, dotenv_files: &[PathBuf]) -> Result<bool> {
    // Set inside the sandbox, where it starts no other.
    if variable(variables, "SANDBOX").is_some() {
        return Ok(false);
    }
    let is_asked = arguments::has(args, &["-s", "--sandbox"])
        || arguments::values(args, &["--sandbox"]).into_iter().any(asks_for_sandbox);
    if let Some(value) = variable(variables, "GEMINI_SANDBOX") {
        return Ok(is_asked || asks_for_sandbox(value));
    }
    let in_file =
        |file: &PathBuf| variable(&dotenv::read(file), "GEMINI_SANDBOX").is_some_and(asks_for_sandbox);
    if is_asked || dotenv_files.iter().any(in_file) {
        return Ok(true);
    }
    let named = |name| variable(variables, name).map(PathBuf::from);
    let system = named("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
        .unwrap_or_else(|| system_settings_folder("gemini-cli", "GeminiCli").join("settings.json"));
    let defaults = named("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        .unwrap_or_else(|| system.with_file_name("system-defaults.json"));
    let [user, project] = [&home(variables), directory].map(|it| it.join(".gemini/settings.json"));
    let chooses_it = |files: &[&PathBuf]| {
        let mut sandbox = Value::Null;
        for file in files {
            settings::merge(&mut sandbox, load(file, settings::jsonc)?["tools"]["sandbox"].clone());
        }
        anyhow::Ok(
            sandbox == true || sandbox["enabled"] == true || sandbox.as_str().is_some_and(asks_for_sandbox),
        )
    };
    let is_refused = arguments::has(args, &["--no-sandbox", "--sandbox=false"]);
    // Only it knows whether the project's file counts.
    Ok(!is_refused
        && (chooses_it(&[&defaults, &user, &system])? || chooses_it(&[&defaults, &user, &project, &system])?))
}
