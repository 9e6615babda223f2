//! Finds the program to run. A script on `PATH` that is named for an agent and calls `sidewire run` on that name is
//! passed over, or the two would call each other for ever.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf, Prefix};

use anyhow::{Result, ensure};
use sidewire_os::IS_WINDOWS;
use sidewire_os::program::{all_named, at, is_batch_file, is_named, is_path, is_program};

const LONGEST_SCRIPT: u64 = 64 << 10;
/// The copy of the agent that a shim has found, or that `run` was given.
pub const FOUND_BY_SHIM: &str = "SIDEWIRE_SHIM_AGENT";
/// The second line of each shim of `sidewire install`.
pub const INSTALLED_SHIM: &str = "\n# A shim that `sidewire install` wrote.\n";
/// On Windows, where shims are copies of this program, this lies beside their folder. It holds sidewire's own path.
pub const RECORDED: &str = "sidewire-path.txt";

/// `None` if there is none, which starting it will report.
pub fn find(program: &OsStr) -> Result<Option<PathBuf>> {
    if is_path(program) {
        return Ok(at(program.as_ref()));
    }
    // A fork is started by name, and an alias may have named a copy that is not on PATH.
    let own = super::fork_ticket().and(std::env::var_os(FOUND_BY_SHIM)).map(PathBuf::from);
    if let Some(own) =
        own.filter(|own| is_named(own, &program.to_string_lossy()) && is_program(own) && !attaches(own))
    {
        return Ok(Some(own));
    }
    let files = all_named(program).into_iter().filter(|file| !is_installed_shim(file));
    let (shims, programs): (Vec<_>, Vec<_>) = files.partition(|file| runs(file, |name| name == program));
    ensure!(
        shims.is_empty() || !programs.is_empty(),
        "the only {} on PATH is {}, which calls sidewire; install the agent, or give that script its path",
        program.display(),
        shims[0].display()
    );
    Ok(programs.into_iter().next())
}

/// Whether it is a script that attaches the agent of its name by itself, so that a launch around it would be a second.
pub fn attaches(file: &Path) -> bool {
    is_installed_shim(file)
        || runs(file, |agent| {
            Path::new(agent).file_name().is_some_and(|it| is_named(file, &it.to_string_lossy()))
        })
}

fn start(file: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = std::fs::File::open(file).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut start));
    start
}

/// The lines of a script that are not comments. Empty for any other file.
pub fn script(file: &Path) -> String {
    let start = start(file);
    let comments: &[&str] = match start.starts_with(b"#!") {
        true => &["#"],
        false if is_batch_file(file) => &["::", "rem ", "@rem "],
        false => return String::new(),
    };
    let is_comment = |line: &str| comments.iter().any(|it| line.trim_start().to_lowercase().starts_with(it));
    Vec::from_iter(String::from_utf8_lossy(&start).lines().filter(|line| !is_comment(line))).join("\n")
}

pub fn is_installed_shim(file: &Path) -> bool {
    if IS_WINDOWS {
        return file.parent().is_some_and(|folder| folder.with_file_name(RECORDED).exists());
    }
    let start = start(file);
    start
        .iter()
        .position(|byte| *byte == b'\n')
        .is_some_and(|at| start[at..].starts_with(INSTALLED_SHIM.as_bytes()))
}

/// Whether it is a script that calls `sidewire run` on such an agent.
fn runs(file: &Path, is_agent: impl Fn(&str) -> bool) -> bool {
    let script = script(file).replace("\\\n", " ");
    script.to_lowercase().contains("sidewire")
        && script.lines().any(|line| {
            let words = shlex::split(line).unwrap_or_default();
            let mut operands =
                words.iter().skip_while(|word| *word != "run").skip(1).filter(|word| *word != "--");
            // One script may serve several agents, by the name that it is called under.
            operands.next().is_some_and(|name| {
                is_agent(name) || ["basename", "0##*/", "%~n0"].iter().any(|it| name.contains(it))
            })
        })
}

/// As Git Bash and Claude Code's rules write a path of Windows: `/c/Users`. Any other stays as it is.
pub fn in_posix_form(path: &Path) -> String {
    let text = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    match path.components().next() {
        Some(Component::Prefix(prefix)) if let Prefix::Disk(drive) = prefix.kind() => {
            format!("/{}{}", char::from(drive).to_ascii_lowercase(), &text[2..])
        }
        _ => text,
    }
}
