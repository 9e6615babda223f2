//! Claude Code: the listener as its proxy, and the launch's CA, in a `--settings` file. An `env` block in any settings
//! file beats the environment, and a session in the background gets the file but not the environment.
//!
//! Claude Code takes one such flag, so the user's own is merged into ours. The result may hold secrets and
//! therefore goes into a private file, never onto the command line.

mod background;
pub mod hook;
pub mod pane;
mod profile;
mod session;
pub mod shell_prefix;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sidewire_api::{Egress, Home};
use sidewire_core::agent::Agent;
use sidewire_os::IS_WINDOWS;
use sidewire_os::process::{Process, Variables};

use self::hook::Shell;
use self::profile::Claude;
use super::settings::{self, folder, load, merge, variable};
use super::{Attachment, Launcher, arguments};
use crate::launch::listener::Reserved;
use crate::launch::{Plan, path};
use crate::listener::folder::{MERGED_SETTINGS, SETTINGS};
use crate::listener::profile::{SavedProfile, restore};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Claude,
    management: &[
        "-v",
        "accept-program",
        "agents",
        "attach",
        "auth",
        "auto-mode",
        "daemon",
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
    ],
    attachment: Attachment::Listener {
        plan: |home, file, args| Box::pin(plan(home, file, args)),
        restore: restore::<Claude>,
    },
    forking: Some(session::FORKING),
    tested_version: "2.1.358",
    losses: "As behind any proxy, it does not compress its requests and may leave message threads off.",
};

const FLAG: &[&str] = &["--settings"];
/// With one of these, its requests still name the account of the login that it has stored.
const GIVEN_LOGINS: [&str; 3] =
    ["CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR", "ANTHROPIC_AUTH_TOKEN"];
const RULES: &[&str] =
    &["--disallowedTools", "--disallowed-tools", "--plugin-dir", "--restricted", "--settings", "--tools"];
const CA: &str = "NODE_EXTRA_CA_CERTS";

async fn plan(home: &Home, program: &Path, args: &[OsString]) -> Result<Plan> {
    ensure!(
        !path::script(program).contains(FLAG[0]),
        "{} passes --settings, which sidewire's would replace; call `sidewire run` from inside it",
        program.display()
    );
    let directory = std::env::current_dir().context("cannot read the working directory")?;
    let mut flag = flag_settings(&directory, args)?;
    let is_merged = flag.as_object().is_some_and(|members| !members.is_empty());
    let is_printing = arguments::has(args, &["-p", "--print"]);
    let sources = arguments::values(args, &["--setting-sources"]).pop().unwrap_or("user,project,local");
    let mut profile = Claude::new(&directory, sources, is_printing, &flag);
    let original = profile.read(Process::planned())?;
    if let Some(obstacle) = original.obstacle {
        bail!(obstacle);
    }

    let mut reserved = Reserved::new(home, LAUNCHER.program(), &directory, args)?;
    reserved.launch.given_login =
        GIVEN_LOGINS.iter().any(|name| variable(&original.variables, name).is_some());
    reserved.launch.restricted = arguments::mentions(args, RULES);
    let name = if is_merged { MERGED_SETTINGS } else { SETTINGS };
    let file = reserved.folder.path(name);
    profile.settings_file = file.to_string_lossy().into_owned();
    let mut ours = variables(&reserved, &original.variables);
    let prefix = shell_prefix::install(home, &reserved, &original.variables, &mut ours);
    append(&mut flag, &["sandbox", "filesystem", "allowRead"], prefix.iter().map(|path| json!(path)));
    // They hold the passwords with which a sandboxed command that can reach loopback would reach everything.
    append(&mut flag, &["sandbox", "filesystem", "denyRead"], [json!(file), json!(home.endpoint_file())]);
    let is_interactive = !is_printing && std::io::stdin().is_terminal();
    if is_interactive && profile.may_load_plugin(&original.variables) {
        ours.extend(pane::variables(home, &original.variables).unwrap_or_default());
    }
    let prompt = if is_interactive { "hook --hint pane" } else { "hook" };
    let opened = format!("internal opened {}", reserved.launch.id);
    let hooks = match reserved.launch.fork {
        true => vec![("PreToolUse", hook::settings("internal guard", Shell::Posix)?)],
        false => {
            vec![
                ("UserPromptSubmit", hook::optional(prompt, Shell::Posix)?),
                ("SessionStart", hook::optional(&opened, Shell::Posix)?),
            ]
        }
    };
    for (event, hook) in hooks {
        append(&mut flag, &["hooks", event], [hook]);
    }
    merge(&mut flag, json!({ "env": ours }));

    let mut listener = reserved.start(SavedProfile::new(Some(LAUNCHER.program()), profile)?, ours).await?;
    listener.folder.write(name, &flag.to_string())?;
    listener.hint = (!is_printing && std::io::stderr().is_terminal()).then(|| {
        let also = if is_merged { " and your own --settings" } else { "" };
        format!("to resume with the gateway, use `sidewire run claude --resume`{also}")
    });
    let args = [vec![FLAG[0].into(), file.into()], arguments::without(args, FLAG)].concat();
    Ok(Plan::behind(listener, args, Variables::new()))
}

fn config_folder(variables: &Variables) -> PathBuf {
    folder(variables, "CLAUDE_CONFIG_DIR", ".claude")
}

/// The listener applies the user's exceptions, so whatever names a proxy must name the listener.
fn variables(reserved: &Reserved, original: &Variables) -> Variables {
    let is_set = |name: &&str| variable(original, name).is_some();
    let mut ours = Variables::from([
        ("HTTPS_PROXY".into(), reserved.proxy_url()),
        // It beats the other spelling, also an organisation's. Python takes an empty one to mean no proxy, which is
        // right unless the user has one.
        ("https_proxy".into(), if is_set(&"HTTPS_PROXY") { reserved.proxy_url() } else { String::new() }),
        (CA.into(), reserved.bundle()),
        ("CLAUDE_CODE_GATEWAY_HINT_HEADERS".into(), "1".into()),
    ]);
    ours.extend(Egress::PROXIES.into_iter().filter(is_set).map(|name| (name.into(), reserved.proxy_url())));
    ours.extend(Egress::EXCEPTIONS.map(|name| (name.into(), String::new())));
    // Where spellings are one variable, one in the user's own `--settings` must not be the last to be set.
    let spellings =
        Egress::PROXIES.into_iter().filter(|name| IS_WINDOWS && ours.contains_key(&name.to_uppercase()));
    ours.extend(Vec::from_iter(spellings.map(|name| (name.into(), reserved.proxy_url()))));
    ours
}

/// Adds to the list at `path`, which the user's own flag may have too.
fn append(flag: &mut Value, path: &[&str], more: impl IntoIterator<Item = Value>) {
    let mut list = path.iter().fold(&*flag, |value, key| &value[key]).as_array().cloned().unwrap_or_default();
    list.extend(more);
    merge(flag, path.iter().rev().fold(list.into(), |inner: Value, &key| json!({ key: inner })));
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
    let root = path::in_posix_form(root.components().as_path());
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
