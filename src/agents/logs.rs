//! What `eject` must know of an agent whose session logs can hold a checkpoint.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use sidewire_api::{Home, Launch};
use sidewire_os::process::{Process, Variables};

use super::settings::{folder, variable};

pub static ALL: [&Logs; 2] = [&super::pi::logs::LOGS, &super::dsh::logs::LOGS];

pub struct Logs {
    pub agent: &'static str,
    /// A field that only its logs have in their first line.
    pub header_field: &'static str,
    /// The format that the tests run.
    pub tested_version: u64,
    pub places: fn(&Variables, &Traces) -> Vec<Place>,
    /// A command that answers the job in `SIDEWIRE_EJECT`, as `plugins/shared/eject.ts` describes. It is given the
    /// agent's program if an alias names one.
    pub converter: fn(&Home, Option<PathBuf>) -> Result<Command>,
    /// Whether a launch that is attached to the gateway has the session open.
    pub is_attached: fn(&Launch, &Path, &Value) -> bool,
    /// Whether a process of the agent that is not attached may have it open.
    pub may_hold: fn(&Process, &Path, &Value) -> bool,
}

/// Where agents are known to have run.
#[derive(Default)]
pub struct Traces {
    pub projects: BTreeSet<PathBuf>,
    pub logs: BTreeSet<PathBuf>,
}

/// A folder, and how many levels of it may have logs.
pub type Place = (PathBuf, usize);

/// An agent that was given a relative folder for its sessions names its log so too.
pub fn of_launch(launch: &Launch) -> Option<PathBuf> {
    Some(Path::new(&launch.directory).join(launch.log.as_ref()?))
}

/// The folder that a variable names and the default one, since the user may have used both.
pub(super) fn homes(variables: &Variables, name: &str, default: &str) -> Vec<PathBuf> {
    let named = variable(variables, name).map(|path| expanded(variables, path));
    named.into_iter().chain([folder(variables, "", default)]).collect()
}

/// With the user's home for `~`.
pub(super) fn expanded(variables: &Variables, path: &str) -> PathBuf {
    Path::new(path)
        .strip_prefix("~")
        .map_or_else(|_| path.into(), |rest| folder(variables, "", "").join(rest))
}

pub(super) fn is_same(one: impl AsRef<Path>, other: impl AsRef<Path>) -> bool {
    one.as_ref().canonicalize().is_ok_and(|one| other.as_ref().canonicalize().is_ok_and(|other| one == other))
}

pub(super) fn directory(header: &Value) -> &str {
    header["cwd"].as_str().unwrap_or_default()
}
