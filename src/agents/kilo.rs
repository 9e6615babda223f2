//! Kilo, which is built on OpenCode and takes the same plug-in.
//!
//! If its daemon runs, `kilo` and `kilo run` leave their requests to that, which has the environment of its own start.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use serde::Deserialize;
use sidewire_api::Home;
use sidewire_core::agent::Agent;
use sidewire_os::process::{self, Process};

use super::settings::folder;
use super::{Attachment, Launcher, opencode};
use crate::launch::{Plan, fork_ticket};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Kilo,
    management: &[
        "-v",
        "auth",
        "cloud",
        "completion",
        "config",
        "db",
        "export",
        "help",
        "import",
        "mcp",
        "models",
        "plug",
        "plugin",
        "profile",
        "providers",
        "session",
        "stats",
        "uninstall",
        "upgrade",
        "worktree",
    ],
    attachment: Attachment::Plugin { plan },
    forking: Some(opencode::session::FORKING),
    tested_version: "7.7.7",
    losses: "As OpenCode. It also goes direct while a daemon of its own runs that was started without sidewire.",
};

const NO_DAEMON: &str = "KILO_NO_DAEMON";
/// The commands that start a server, whether or not the daemon runs.
const SERVERS: [&str; 5] = ["acp", "console", "daemon", "remote", "serve"];

fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    let mut plan = opencode::plan(Agent::Kilo, "kilo.ts", home, args)?;
    if fork_ticket().is_some() {
        // Only the fork's own process keeps it from writing.
        plan.env.push((NO_DAEMON.into(), "1".into()));
    } else if std::env::var_os(NO_DAEMON).is_none_or(|it| it.is_empty())
        && !args.first().is_some_and(|first| SERVERS.iter().any(|it| first == it))
    {
        let has_plugin =
            |it: Process| it.variables.contains_key(&format!("{}KILO_CONFIG_CONTENT", opencode::ORIGINAL));
        ensure!(
            daemon().is_none_or(has_plugin),
            "its daemon sends the requests; restart that with `sidewire run kilo daemon restart`, or set {NO_DAEMON}=1"
        );
    }
    Ok(plan)
}

fn daemon() -> Option<Process> {
    #[derive(Deserialize)]
    struct State {
        pid: u32,
    }
    let file = folder(&process::variables(), "XDG_STATE_HOME", ".local/state").join("kilo/daemon.json");
    let State { pid } = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    // The file outlasts a daemon that was killed, and its id may be another program's by now.
    Process::with_id(pid).filter(|it| it.variables.get("KILOCODE_FEATURE").is_some_and(|it| it == "daemon"))
}
