//! The shims: a script with each agent's name, and the one that they all call. They outlast upgrades, so they use
//! nothing of sidewire but `run`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sidewire_os::program::{all_named, is_path, is_program};

use super::{Content, Generated, Record, copies, quoted};
use crate::launch::path::{INSTALLED_SHIM, is_installed_shim};
use crate::{agents, background};

pub const FOLDER: &str = "bin";

/// `folder` is the installation's.
pub(super) fn files(folder: &Path, Record { agents, aliased, .. }: &Record) -> Result<Vec<Generated>> {
    let shims = folder.join(FOLDER);
    ensure!(std::env::join_paths([&shims]).is_ok(), "{} cannot be put on PATH", shims.display());
    let aliased = aliased.values().map(|file| quoted(file)).collect::<Result<Vec<_>>>()?;
    // Where `sh` is dash, it drops exported functions and variables with names like `a.b`. `-p` keeps `BASH_ENV` unread.
    let shebang = if is_program("/bin/bash".as_ref()) { "#!/bin/bash -p" } else { "#!/bin/sh" };
    let run = include_str!("run.sh")
        .replacen("#!/bin/sh", shebang, 1)
        .replace("@ALIASED@", &aliased.join(" "))
        .replace("@SIDEWIRE@", &quoted(&lasting_path()?)?)
        .replace("@SHIMS@", &quoted(&shims)?);
    let mut files = vec![Generated { name: "run".into(), content: Content::Script(run) }];
    for agent in agents {
        let text = format!("{shebang}{INSTALLED_SHIM}exec {} {agent} \"$@\"\n", quoted(&folder.join("run"))?);
        files.push(Generated { name: format!("{FOLDER}/{agent}"), content: Content::Script(text) });
    }
    Ok(files)
}

pub fn is_in(folder: &Path) -> bool {
    agents::programs().any(|agent| is_installed_shim(&folder.join(FOLDER).join(agent)))
}

/// Whether the shims that are written would find a sidewire to run.
pub fn finds_sidewire(folder: &Path) -> bool {
    let in_script = || {
        let run = std::fs::read_to_string(folder.join("run")).ok()?;
        run.lines()
            .find_map(|line| shlex::split(line.strip_prefix("__sidewire_recorded=")?)?.pop())
            .map(PathBuf::from)
    };
    let recorded = copies::recorded(folder).or_else(in_script);
    recorded.is_some_and(|file| file.is_file() || !all_named("sidewire".as_ref()).is_empty())
}

/// This program as the user reaches it. A link outlasts the versioned folder that it leads to.
pub(super) fn lasting_path() -> Result<PathBuf> {
    let own = background::executable()?;
    let typed = std::env::args_os().next().unwrap_or_default();
    let ways = if is_path(&typed) { vec![typed.into()] } else { all_named(&typed) };
    let way = ways.into_iter().find(|way: &PathBuf| way.canonicalize().ok() == own.canonicalize().ok());
    std::path::absolute(way.as_deref().unwrap_or(own)).context("cannot read the working directory")
}
