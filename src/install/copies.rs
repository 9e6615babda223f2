//! The shims on Windows: one copy of this program, under each agent's name. A batch file would change the arguments and
//! ask a question after Ctrl+C, and a script for PowerShell may be forbidden.
//!
//! As a shim, the copy does what `run.sh` does, and so outlasts upgrades too.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use sidewire_os::IS_WINDOWS;
use sidewire_os::program::{all_among, all_named, at, is_named, is_program};

use super::{Content, Generated, shim, text};
use crate::launch::path::{FOUND_BY_SHIM, RECORDED, is_installed_shim};
use crate::{background, launch, output};

/// It takes the agent's path as its first argument.
const RUN: &str = "run.exe";
const DEPTH: &str = "SIDEWIRE_SHIM_DEPTH";

pub(super) fn files(agents: &[String]) -> Result<Vec<Generated>> {
    let recorded =
        Generated { name: RECORDED.into(), content: Content::Text(text(&shim::lasting_path()?)?.into()) };
    let shim =
        |agent| Generated { name: format!("{}/{agent}.exe", shim::FOLDER), content: Content::Link(RUN) };
    let run = Generated { name: RUN.into(), content: Content::ThisProgram };
    Ok([recorded, run].into_iter().chain(agents.iter().map(shim)).collect())
}

/// `folder` is the installation's.
pub(super) fn recorded(folder: &Path) -> Option<PathBuf> {
    std::fs::read_to_string(folder.join(RECORDED)).ok().map(PathBuf::from)
}

/// Runs the agent to its end, if this process was started as a shim.
pub fn act_as_shim() -> Option<ExitCode> {
    let own = IS_WINDOWS.then(background::executable)?.ok()?;
    let mut args = env::args_os().skip(1);
    let (folder, given) = match is_installed_shim(own) {
        true => (own.parent()?.parent()?, None),
        false if is_named(own, "run") && own.with_file_name(RECORDED).exists() => {
            (own.parent()?, Some(args.next()?))
        }
        false => return None,
    };
    // The agent gets PATH without the shims, so a wrapper that looks for the next program of its name does not come back.
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).filter(|it| !is_installed_shim(&it.join(RUN))))
        .unwrap_or(path);
    let name = given.as_deref().or(own.file_stem())?;
    let found = if given.is_some() { at(name.as_ref()) } else { all_among(&path, name).into_iter().next() };
    let Some(agent) = found else {
        output::note(format_args!("{}: command not found", name.display()));
        return Some(127.into());
    };
    Some(run(folder, &agent, args, path))
}

fn run(folder: &Path, agent: &Path, args: impl Iterator<Item = OsString>, path: OsString) -> ExitCode {
    let depth = env::var(DEPTH).unwrap_or_default() + ".";
    if depth.len() > 12 {
        let agent = agent.display();
        output::note(format_args!(
            "sidewire: {agent} leads back to sidewire's shim; have it call the agent itself"
        ));
        return 126.into();
    }
    let sidewire =
        all_named("sidewire".as_ref()).into_iter().chain(recorded(folder)).find(|it| is_program(it));
    let mut command = launch::command(sidewire.as_deref().unwrap_or(agent));
    if sidewire.is_some() {
        command.arg("run").arg(agent);
    } else if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        let (agent, folder) = (agent.display(), folder.display());
        output::note(format_args!(
            "sidewire is gone, so {agent} runs without it. To end this notice, delete {folder}"
        ));
    }
    command.args(args).env("PATH", path).env(DEPTH, depth).env(FOUND_BY_SHIM, agent);
    launch::exec(command).repeat()
}
