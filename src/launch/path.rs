//! Finds the program to run. A script on `PATH` that is named for an agent and calls `sidewire run` on that name is
//! passed over, or the two would call each other for ever.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sidewire_os::program::{all_named, is_path};

const LONGEST_SCRIPT: u64 = 64 << 10;

/// `None` if there is none, which starting it will report.
pub fn find(program: &OsStr) -> Result<Option<PathBuf>> {
    if is_path(program) {
        return Ok(Path::new(program).exists().then(|| program.into()));
    }
    let (shims, programs): (Vec<_>, Vec<_>) =
        all_named(program).into_iter().partition(|file| is_shim(file, program));
    ensure!(
        shims.is_empty() || !programs.is_empty(),
        "the only {} on PATH is {}, which calls sidewire; install the agent, or give that script its path",
        program.display(),
        shims[0].display()
    );
    Ok(programs.into_iter().next())
}

/// The lines of a script that are not comments. Empty for any other file.
pub fn script(file: &Path) -> String {
    let mut start = Vec::new();
    let _ = std::fs::File::open(file).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut start));
    let text = if start.starts_with(b"#!") { String::from_utf8_lossy(&start) } else { "".into() };
    text.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n")
}

fn is_shim(file: &Path, program: &OsStr) -> bool {
    let script = script(file).replace("\\\n", " ");
    script.to_lowercase().contains("sidewire")
        && script.lines().any(|line| {
            let words = shlex::split(line).unwrap_or_default();
            let mut operands =
                words.iter().skip_while(|word| *word != "run").skip(1).filter(|word| *word != "--");
            // One script may serve several agents, by the name that it is called under.
            operands
                .next()
                .is_some_and(|name| **name == *program || name.contains("basename") || name.contains("0##*/"))
        })
}
