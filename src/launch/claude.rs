//! Claude Code: a `--settings` file, because an `env` block in any settings file beats the environment.
//!
//! Claude Code takes one such flag, so the user's own is merged into ours. The result may hold secrets and
//! therefore goes into a private file, never onto the command line.

mod settings_file;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sidewire_api::Home;

pub use self::settings_file::SettingsFile;
use super::settings::{self, folder, load, merge, text, variable};
use super::{ANTHROPIC, Attachment, Plan, arguments, daemon, with_host};

pub const MANAGEMENT: &[&str] = &[
    "-v",
    "accept-program",
    "agents",
    "attach",
    "auth",
    "auto-mode",
    "doctor",
    "gateway",
    "import",
    "install",
    "kill",
    "logs",
    "mcp",
    "plugin",
    "plugins",
    "purge",
    "respawn",
    "rm",
    "setup-token",
    "stop",
    "ultrareview",
    "update",
    "upgrade",
];

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const FLAG: &[&str] = &["--settings"];
const PRINT: &[&str] = &["-p", "--print"];

/// Switches to providers with endpoints and request signing of their own.
const OTHER_PROVIDERS: &[&str] = &[
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

pub async fn plan(home: &Home, gateway: &Attachment, directory: &Path, args: &[OsString]) -> Result<Plan> {
    let mut flag = flag_settings(directory, args)?;
    let merged = flag.as_object().is_some_and(|own| !own.is_empty());
    let env = settings_env(directory, args, &flag)?;
    check_reachable(&env)?;

    let upstream = effective(&env, BASE_URL).unwrap_or_else(|| ANTHROPIC.to_owned());
    let mut ours = json!({
        BASE_URL: gateway.base_url(&upstream).await.context(BASE_URL)?,
        "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
    });
    for name in ["NO_PROXY", "no_proxy"] {
        if let Some(list) = env[name].as_str() {
            ours[name] = with_host(list, &gateway.host()).into();
        }
    }
    let mut hooks = flag["hooks"]["UserPromptSubmit"].as_array().cloned().unwrap_or_default();
    hooks.push(prompt_hook()?);
    merge(&mut flag, json!({ "env": ours, "hooks": { "UserPromptSubmit": hooks } }));

    let file = SettingsFile::write(home, gateway.id(), &flag, merged, !arguments::has(args, PRINT))?;
    let args = [vec![FLAG[0].into(), file.path().into()], arguments::without(args, FLAG, |_| true)].concat();
    Ok(Plan { args, env: Vec::new(), settings: Some(file) })
}

/// Delivers asides that were sent back. Claude Code runs the command in a shell.
fn prompt_hook() -> Result<Value> {
    let program = daemon::executable()?.to_string_lossy().replace('\'', r"'\''");
    Ok(json!({"hooks": [{"type": "command", "command": format!("'{program}' hook"), "timeout": 5}]}))
}

/// What the user's own `--settings` holds.
fn flag_settings(directory: &Path, args: &[OsString]) -> Result<Value> {
    let Some(value) = arguments::values(args, FLAG).pop() else { return Ok(json!({})) };
    let file = directory.join(value);
    let (mut flag, root) = if value.trim_start().starts_with('{') {
        (settings::json(value).context("cannot read --settings")?, directory)
    } else {
        ensure!(file.exists(), "cannot find {}", file.display());
        (load(&file, settings::json)?, file.parent().unwrap_or(directory))
    };
    anchor_rules(&mut flag, root);
    Ok(flag)
}

/// In a rule such as `Read(/secrets/**)` the slash stands for the settings file's folder. Our copy lives
/// elsewhere, so such rules get the absolute form, `Read(//folder/secrets/**)`.
fn anchor_rules(flag: &mut Value, root: &Path) {
    let Some(permissions) = flag.get_mut("permissions").and_then(Value::as_object_mut) else { return };
    let root = root.components().as_path().to_string_lossy();
    let root: String =
        root.chars().flat_map(|c| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c])).collect();
    for rule in permissions.values_mut().filter_map(Value::as_array_mut).flatten() {
        if let Some((tool @ ("Read" | "Edit" | "Write"), path)) =
            rule.as_str().and_then(|it| it.split_once("(/"))
            && !path.starts_with('/')
        {
            *rule = format!("{tool}(/{}/{path}", root.trim_end_matches('/')).into();
        }
    }
}

/// The `env` blocks of all settings that apply, merged in Claude Code's order.
fn settings_env(directory: &Path, args: &[OsString], flag: &Value) -> Result<Value> {
    let sources = arguments::values(args, &["--setting-sources"]).pop().unwrap_or("user,project,local");
    let read = |source: &str, file: &Path| -> Result<Value> {
        let wanted = sources.split(',').any(|listed| listed.trim() == source);
        Ok(if wanted { load(file, settings::json)?["env"].clone() } else { Value::Null })
    };
    let state = load(&folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"), settings::json)?;
    let managed = load(Path::new(MANAGED), settings::json)?["env"].clone();
    ensure!(managed[BASE_URL].is_null(), "{MANAGED} sets {BASE_URL}, and nothing overrides that");

    let mut project = read("project", &directory.join(".claude/settings.json"))?;
    let work_tree = directory.ancestors().find(|folder| folder.join(".git").exists());
    for folder in [Some(directory), work_tree].into_iter().flatten() {
        merge(&mut project, read("local", &folder.join(".claude/settings.local.json"))?);
    }
    // Claude Code holds back a project's URL until the user trusts the folder; in our file it would apply at once.
    let trusted =
        |folder: &Path| state["projects"][&*folder.to_string_lossy()]["hasTrustDialogAccepted"] == true;
    ensure!(
        project[BASE_URL].is_null() || arguments::has(args, PRINT) || directory.ancestors().any(trusted),
        "this folder's settings set {BASE_URL}, and you have not trusted the folder yet"
    );

    let user = read("user", &folder("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"))?;
    let mut env = json!({});
    for layer in [state["env"].clone(), user, project, flag["env"].clone(), managed] {
        merge(&mut env, layer);
    }
    Ok(env)
}

/// A variable as Claude Code will see it. Settings may give numbers and booleans, and an empty string unsets.
fn effective(env: &Value, name: &str) -> Option<String> {
    match &env[name] {
        Value::Null => variable(name),
        string @ Value::String(_) => text(string).map(str::to_owned),
        other => Some(other.to_string()),
    }
}

/// Refuses set-ups in which the gateway could not reach the provider as Claude Code does.
fn check_reachable(env: &Value) -> Result<()> {
    let on = |value: String| ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str());
    if let Some(name) = OTHER_PROVIDERS.iter().find(|name| effective(env, name).is_some_and(on)) {
        bail!("{name} is set, and that provider's traffic cannot be relayed");
    }
    for name in ["CLAUDE_CODE_CLIENT_CERT", "ANTHROPIC_UNIX_SOCKET"] {
        ensure!(effective(env, name).is_none(), "{name} is set, and the gateway cannot connect that way");
    }
    for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
        ensure!(
            effective(env, name) == variable(name),
            "{name} comes from its settings, which the gateway does not read; export it in your shell too"
        );
    }
    Ok(())
}
