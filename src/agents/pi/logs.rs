//! Pi's session files.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use sidewire_api::Home;
use sidewire_os::process::Variables;

use crate::agents::logs::{Logs, Place, Traces, directory, expanded, homes, is_same, of_launch};
use crate::agents::settings::{json, load, variable};
use crate::launch::{self, path, plugin};

pub static LOGS: Logs = Logs {
    agent: "pi",
    header_field: "timestamp",
    tested_version: 3,
    places,
    converter,
    is_attached: |launch, file, _| of_launch(launch).is_some_and(|log| is_same(log, file)),
    may_hold: |process, _, header| {
        process.directory.as_ref().is_some_and(|it| is_same(it, directory(header)))
    },
};

/// Extensions keep the sessions of their subagents below the parent's.
const DEPTH: usize = 6;

fn places(variables: &Variables, traces: &Traces) -> Vec<Place> {
    let setting = |folder: &Path| {
        Some(load(&folder.join("settings.json"), json).ok()?["sessionDir"].as_str()?.to_owned())
    };
    let homes = homes(variables, "PI_CODING_AGENT_DIR", ".pi/agent");
    let mut places = Vec::from_iter(homes.iter().map(|home| (home.join("sessions"), DEPTH)));
    let mut chosen = Vec::from_iter(homes.iter().filter_map(|home| setting(home)));
    chosen.extend(variable(variables, "PI_CODING_AGENT_SESSION_DIR").map(Into::into));
    for project in &traces.projects {
        let own = setting(&project.join(".pi"));
        places.extend(chosen.iter().chain(&own).map(|folder| (project.join(expanded(variables, folder)), 1)));
    }
    for folder in traces.logs.iter().filter_map(|log| log.parent()) {
        // Under another `--agent-dir`, it has the folders of other projects beside it.
        let root = folder.parent().filter(|root| root.ends_with("sessions"));
        places.push(root.map_or((folder.into(), 1), |root| (root.into(), DEPTH)));
    }
    places
}

/// Pi itself, for its reading of a session and its models' windows, with nothing else of the user's loaded.
fn converter(home: &Home, aliased: Option<PathBuf>) -> Result<Command> {
    let program = match aliased {
        Some(aliased) => aliased,
        None => path::find("pi".as_ref())?.context("Pi is not on PATH")?,
    };
    let mut command = launch::command(program);
    command.args([
        "--mode",
        "rpc",
        "--offline",
        "--no-session",
        "--no-mcp",
        "-na",
        "-nc",
        "-ne",
        "-ns",
        "-e",
    ]);
    command.arg(plugin::unpack(home, "pi", &super::FILES)?.join("pi/eject.ts"));
    Ok(command)
}
