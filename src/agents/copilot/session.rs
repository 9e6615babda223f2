//! Copilot CLI's sessions.
//!
//! It cannot resume one without adding to it, so a fork gets a home of its own with a copy. The system prompt names
//! that home, and an extension puts the user's in its place. Only in a terminal does it build its interface's tools
//! and prompt, so that is where the fork of such a session runs.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sidewire_os::file::{create_private_folder, link, open_private};
use sidewire_os::process::{self, Variables};

use crate::agents::arguments;
use crate::agents::forking::{Forking, Input, Target, words};
use crate::agents::settings::{self, load, variable};

pub(super) const FORKING: Forking = Forking {
    variable: Some("COPILOT_AGENT_SESSION_ID"),
    options: OPTIONS,
    name,
    fork,
    remove: |_| None,
    promote: None,
};

/// Those that shape its prompt or limit what it may read.
const OPTIONS: [&[&str]; 3] = [
    &[
        "--allow-all-mcp-server-instructions",
        "--disable-builtin-mcps",
        "--disable-client-telemetry",
        "--disallow-temp-dir",
        "--enable-all-github-mcp-tools",
        "--enable-memory",
        "--experimental",
        "--no-ask-user",
        "--no-auto-update",
        "--no-custom-instructions",
        "--no-experimental",
        "--no-sandbox",
        "--sandbox",
    ],
    &[
        "--add-dir",
        "--add-github-mcp-tool",
        "--add-github-mcp-toolset",
        "--additional-mcp-config",
        "--agent",
        CONFIG_DIR,
        "--disable-mcp-server",
        "--enable-mcp-server",
        "--mcp-github-auth",
        "--plugin-dir",
    ],
    &["--available-tools", "--deny-tool", "--excluded-tools", "--secret-env-vars"],
];

pub(super) const CONFIG_DIR: &str = "--config-dir";
const FLAGS: &str = "COPILOT_CLI_ENABLED_FEATURE_FLAGS";
const HOME: &str = "home";
const SESSIONS: &str = "session-state";
const EVENTS: &str = "events.jsonl";
const WORKSPACE: &str = "workspace.yaml";
/// How the names begin of what in a home records sessions, or is made anew for the fork.
const NOT_SHARED: [&str; 11] = [
    "command-history-state",
    "config.json",
    "extensions",
    "ide",
    "logs",
    "open-sessions-state",
    "servers",
    "session-",
    "settings.json",
    "sidebar-sessions-state",
    ".",
];
/// It has these whenever extensions are on.
const EXTENSION_TOOLS: [&str; 5] = [
    "open_canvas",
    "list_canvas_capabilities",
    "invoke_canvas_action",
    "extensions_manage",
    "extensions_reload",
];
const OTHER_WAY: &str = "to let sidewire ask with your login, set `reuse_login = true` for the route that `sidewire log --json` names";

/// What a session's events say of its last turn.
struct Saved {
    events: String,
    system: String,
    has_extensions: bool,
}

impl Saved {
    fn of(target: &Target) -> Result<Self> {
        let file = folder(target).join(EVENTS);
        let mut events = std::fs::read_to_string(&file)
            .with_context(|| format!("cannot read the session in {}", file.display()))?;
        // The agent may be writing a line.
        events.truncate(events.rfind('\n').map_or(0, |end| end + 1));
        let last = |kind: &str| {
            let start = format!(r#"{{"type":"{kind}""#);
            events.lines().rfind(|line| line.starts_with(&start)).unwrap_or_default()
        };
        let system = last("system.message").parse::<Value>().unwrap_or_default();
        let system =
            system["data"]["content"].as_str().context("it has not saved the session's first turn")?.into();
        let tools = last("session.usage_checkpoint");
        let has_extensions =
            EXTENSION_TOOLS.iter().any(|name| tools.contains(&format!(r#""name":"{name}""#)));
        Ok(Self { events, system, has_extensions })
    }

    fn is_interactive(&self) -> bool {
        !self.system.lines().next().is_some_and(|line| line.contains("non-interactive mode"))
    }
}

fn options(target: &Target) -> Vec<std::ffi::OsString> {
    target.options.iter().map(Into::into).collect()
}

fn usual_home(target: &Target) -> PathBuf {
    let directory = Path::new(target.session.directory.as_deref().unwrap_or_default());
    directory.join(super::home(&options(target), &process::variables())).components().collect()
}

fn folder(target: &Target) -> PathBuf {
    usual_home(target).join(SESSIONS).join(&target.id)
}

fn name(target: &Target) -> Option<String> {
    let workspace = std::fs::read_to_string(folder(target).join(WORKSPACE)).ok()?;
    let name = workspace.lines().find_map(|line| line.strip_prefix("name: "))?;
    // A longer one follows on lines of its own.
    (!name.starts_with(['|', '>'])).then(|| name.trim_matches(['"', '\'']).to_owned())
}

/// What the launch of the fork with this folder adds to the user's variables.
pub(super) fn variables(folder: &Path, users: &Variables) -> Variables {
    let flags = Vec::from_iter(variable(users, FLAGS).into_iter().chain(["EXTENSIONS"])).join(",");
    let all = [
        ("COPILOT_HOME", folder.join(HOME).to_string_lossy().into_owned()),
        (FLAGS, flags),
        ("COPILOT_CLI_DISABLE_WEBSOCKET_RESPONSES", "true".into()),
    ];
    all.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn fork(target: &Target, private: &Path) -> Result<Vec<String>> {
    let (saved, usual, home) = (Saved::of(target)?, usual_home(target), private.join(HOME));
    let directory = Path::new(target.directory()?);
    ensure!(
        saved.has_extensions || !directory.ancestors().any(|it| it.join(".github/extensions").exists()),
        "its fork would start the extensions in .github/extensions, which the session has not; {OTHER_WAY}"
    );
    let is_off = load(&usual.join("settings.json"), settings::jsonc)?["extensions"]["mode"] == "disabled";
    ensure!(!is_off, "its fork needs an extension, and its settings allow none; {OTHER_WAY}");
    create_private_folder(&home)?;
    share(&usual, &home, |name| !NOT_SHARED.iter().any(|start| name.starts_with(start)))?;
    copy_settings(&usual, &home, saved.is_interactive().then_some(directory))?;
    copy_session(&folder(target), &home.join(SESSIONS).join(&target.id), &saved.events)?;

    let extension = home.join("extensions/sidewire-aside");
    create_private_folder(&extension)?;
    share(&usual.join("extensions"), &home.join("extensions"), |_| saved.has_extensions)?;
    let preamble = saved.system.split_inclusive(". ").next().unwrap_or_default().trim_end();
    let prompt = saved.is_interactive().then_some(&target.prompt);
    let job = json!({ "home": home, "usualHome": usual, "preamble": preamble, "prompt": prompt });
    write(&extension.join("job.json"), &job.to_string())?;
    write(&extension.join("extension.mjs"), include_str!("extension.mjs"))?;

    let kept = arguments::without(&options(target), &[CONFIG_DIR]);
    let mut args = Vec::from_iter(kept.iter().map(|word| word.to_string_lossy().into_owned()));
    if !saved.has_extensions {
        args.extend(EXTENSION_TOOLS.map(|name| format!("--excluded-tools={name}")));
    }
    Ok([args, words(&["--no-remote-export", &format!("--resume={}", target.id)])].concat())
}

pub fn input(private: &Path) -> Result<Input> {
    let job = load(&private.join(HOME).join("extensions/sidewire-aside/job.json"), settings::json)?;
    Ok(if job["prompt"].is_string() { Input::GivenInTerminal } else { Input::Piped })
}

/// Whoever works in its interface has trusted the directory, if only for that session.
fn copy_settings(usual: &Path, home: &Path, trusted: Option<&Path>) -> Result<()> {
    let read = |name| {
        let mut all = json!({});
        load(&usual.join(name), settings::jsonc).map(|found| settings::merge(&mut all, found)).map(|()| all)
    };
    let (mut config, settings) = (read("config.json")?, read("settings.json")?);
    ensure!(config.is_object(), "its config.json holds no object");
    let known = config["trustedFolders"].as_array().into_iter().flatten().cloned();
    config["trustedFolders"] = known.chain(trusted.map(|it| json!(it))).collect();
    write(&home.join("config.json"), &config.to_string())?;
    write(&home.join("settings.json"), &settings.to_string())
}

fn copy_session(original: &Path, copy: &Path, events: &str) -> Result<()> {
    create_private_folder(copy)?;
    write(&copy.join(EVENTS), events)?;
    // These lines tie it to its counterpart on GitHub.
    let workspace = std::fs::read_to_string(original.join(WORKSPACE))?;
    write(
        &copy.join(WORKSPACE),
        &String::from_iter(workspace.split_inclusive('\n').filter(|it| !it.starts_with("mc_"))),
    )?;
    // The system prompt lists them.
    share(original, copy, |name| ["checkpoints", "files", "plan.md", "research"].contains(&name))
}

/// Links the chosen entries of a folder, if it exists.
fn share(from: &Path, to: &Path, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let entries = std::fs::read_dir(from).into_iter().flatten().flatten();
    let mut chosen = entries.filter(|entry| is_chosen(&entry.file_name().to_string_lossy()));
    Ok(chosen.try_for_each(|entry| link(&entry.path(), &to.join(entry.file_name())))?)
}

fn write(file: &Path, content: &str) -> Result<()> {
    Ok(open_private(file)?.write_all(content.as_bytes())?)
}
