//! The batch files that npm writes in place of links.

use std::path::{Path, PathBuf};
use std::process::Command;

/// How the lines start that each has. One with any other line does more than call its program.
const USUAL: [&str; 12] = [
    "@ECHO off",
    "GOTO start",
    ":find_dp0",
    "SET dp0=",
    "EXIT /b",
    ":start",
    "SETLOCAL",
    "CALL :find_dp0",
    r#"IF EXIST "%dp0%\node.exe""#,
    r#"SET "_prog="#,
    "SET PATHEXT=",
    ")",
];

pub struct Shim {
    pub target: PathBuf,
    /// Node and its options, if the target is a script.
    node: Option<(PathBuf, Vec<String>)>,
}

impl Shim {
    pub fn read(file: &Path) -> Option<Self> {
        file.extension().filter(|it| it.eq_ignore_ascii_case("cmd"))?;
        let (text, folder) = (std::fs::read_to_string(file).ok()?, file.parent()?);
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let (before, target) = lines.next_back()?.strip_suffix("%*")?.split_once(r#""%dp0%\"#)?;
        if !lines.all(|line| USUAL.iter().any(|start| line.starts_with(start))) {
            return None;
        }
        let target = target.trim_end().strip_suffix('"').filter(|it| !it.contains(['"', '%']))?;
        let node = match before.split_once(r#""%_prog%""#) {
            None if before.is_empty() => None,
            Some((_, options)) if !options.contains(['"', '%']) => {
                let own = Some(folder.join("node.exe")).filter(|it| it.exists());
                let node = own.or_else(|| super::program::all_named("node".as_ref()).into_iter().next())?;
                Some((node, options.split_whitespace().map(str::to_owned).collect()))
            }
            _ => return None,
        };
        Some(Self { target: std::path::absolute(folder.join(target)).ok()?, node })
    }

    pub fn command(self) -> Command {
        let Some((node, options)) = self.node else { return Command::new(self.target) };
        let mut command = Command::new(node);
        command.args(options).arg(self.target);
        command
    }
}
