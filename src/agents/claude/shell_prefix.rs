//! Gives Claude Code's commands the user's own proxy and CA variables back, through `CLAUDE_CODE_SHELL_PREFIX`.
//!
//! The values come from the listener, since they may change during a session and may hold a password. If anything
//! here fails, a command keeps the listener as its proxy, and is tunnelled.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sidewire_api::Home;
use sidewire_os::process::Variables;

use crate::agents::settings::variable;
use crate::background;
use crate::launch::listener::Reserved;
use crate::launch::{path, plugin};
use crate::listener::{ENVIRONMENT, Restoration};

const VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
const SCRIPT: &str = include_str!("shell-prefix.sh");
const BASH: &str = "/bin/bash";
const NAME: &str = "claude/shell-prefix";
/// In a shell, Claude Code takes what follows ` -` for arguments, and so the script learns which shell the command was
/// written for. For an MCP server it takes the whole value for a file's name, so that file exists too.
const SHELL: &str = r#" -"$0""#;

/// Adds the variables that make Claude Code use the script, and gives the script's files. None if it cannot run.
pub(super) fn install(
    home: &Home,
    reserved: &Reserved,
    original: &Variables,
    ours: &mut Variables,
) -> Vec<PathBuf> {
    let mut install = || {
        // Claude Code starts an MCP server by the prefix as a program, which there no script is.
        ensure!(!sidewire_os::IS_WINDOWS);
        let script = script()?;
        let files = [save(home, NAME, &script)?, save(home, &format!("{NAME}{SHELL}"), &script)?];
        let users = variable(original, VARIABLE).filter(|prefix| !prefix.ends_with(SHELL));
        ours.extend([
            ("SIDEWIRE_BIN".into(), background::executable()?.to_string_lossy().into_owned()),
            ("SIDEWIRE_CA".into(), reserved.bundle()),
            ("SIDEWIRE_OWN_CA".into(), variable(original, super::CA).unwrap_or_default().to_owned()),
            ("SIDEWIRE_LISTENER".into(), reserved.address.to_string()),
            ("SIDEWIRE_SHELL_PREFIX".into(), users.unwrap_or_default().to_owned()),
            (VARIABLE.into(), files[1].to_string_lossy().into_owned()),
        ]);
        anyhow::Ok(files.into())
    };
    install().unwrap_or_default()
}

fn script() -> Result<String> {
    let bash = if Path::new(BASH).exists() {
        BASH.into()
    } else {
        path::find("bash".as_ref())?.context("no Bash")?
    };
    Ok(SCRIPT.replacen(BASH, &std::path::absolute(bash)?.to_string_lossy(), 1))
}

fn save(home: &Home, name: &str, script: &str) -> Result<PathBuf> {
    let path = plugin::save(home, name, script)?;
    sidewire_os::program::make_executable(&path)?;
    Ok(path)
}

/// For the script to evaluate. A variable that an MCP server's settings or a hook have changed is left alone.
pub async fn print_restoration() -> Result<()> {
    let listener: url::Url = std::env::var("HTTPS_PROXY")?.parse()?;
    let password = listener.password().context("HTTPS_PROXY is not a listener's")?;
    let url = format!("{}{ENVIRONMENT}{password}", listener.origin().ascii_serialization());
    let client = reqwest::Client::builder().no_proxy().timeout(std::time::Duration::from_secs(2)).build()?;
    let mut commands = String::new();
    for Restoration { name, ours, original } in client.get(url).send().await?.json::<Vec<_>>().await? {
        match original {
            _ if std::env::var(&name).ok() != Some(ours) => {}
            Some(value) => commands += &format!("export {name}={}\n", shlex::try_quote(&value)?),
            None => commands += &format!("unset {name}\n"),
        }
    }
    Ok(std::io::stdout().write_all(commands.as_bytes())?)
}
