//! The shells: which files they read at their start, and what has them put the shims first.

use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use sidewire_os::IS_WINDOWS;
use sidewire_os::program::all_named;

use super::startup::COMMENT;
use super::{Content, Generated, probe, quoted, shim, text};
use crate::powershell;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    /// Version 5, which comes with Windows.
    Powershell,
    Pwsh,
}

const ALL: [Shell; 3] = if IS_WINDOWS {
    [Shell::Powershell, Shell::Pwsh, Shell::Bash]
} else {
    [Shell::Bash, Shell::Zsh, Shell::Fish]
};
/// Under any other policy, a profile that is not signed gives an error at each start.
const RUNS_PROFILES: [&str; 3] = ["Bypass", "RemoteSigned", "Unrestricted"];

/// One way to start an interactive shell, and the user's file that it reads.
pub struct Start {
    pub shell: Shell,
    pub program: PathBuf,
    pub is_login: bool,
    pub file: PathBuf,
}

impl Start {
    /// Those of the shells that are installed.
    pub async fn all() -> Result<Vec<Self>> {
        let folders = Xdg::new()?;
        let (home, mut all) = (home().unwrap_or_else(|| folders.home_dir().into()), Vec::new());
        for (shell, program) in ALL.into_iter().filter_map(|shell| Some((shell, shell.program()?))) {
            let start = |is_login, file| Self { shell, program: program.clone(), is_login, file };
            match shell {
                Shell::Bash => {
                    // It reads only the first, so a new `.bash_profile` would hide a later `.profile`.
                    let logins = [".bash_profile", ".bash_login"].map(|name| home.join(name));
                    let login = logins.into_iter().find(|file| file.exists());
                    all.push(start(false, home.join(".bashrc")));
                    all.push(start(true, login.unwrap_or_else(|| home.join(".profile"))));
                }
                Shell::Zsh => {
                    // `.zshenv` may set it without exporting it.
                    let ask = r#"print -rn -- "$ZDOTDIR" >| "$SIDEWIRE_ANSWER""#;
                    let folder = probe::ask(&program, &["-c", ask], None).await.unwrap_or_default();
                    all.push(start(false, home.join(folder).join(".zshrc")));
                }
                Shell::Fish => all.push(start(false, folders.config_dir().join("fish/config.fish"))),
                Shell::Powershell | Shell::Pwsh => {
                    all.extend(profile(&program).await.map(|file| start(false, file)))
                }
            }
        }
        Ok(all)
    }

    pub fn title(&self) -> String {
        format!("{}{}", self.shell, if self.is_login { " (login)" } else { "" })
    }
}

/// The shells in which an installation is in effect.
pub fn titles(starts: &[Start]) -> String {
    let titles = starts.iter().filter(|it| !it.is_login).map(Start::title);
    Vec::from_iter(titles.chain(IS_WINDOWS.then(|| "cmd".into()))).join(", ")
}

/// What `~` stands for. Git Bash, too, prefers this variable.
fn home() -> Option<PathBuf> {
    std::env::var_os("HOME").filter(|it| !it.is_empty()).map(PathBuf::from).or_else(std::env::home_dir)
}

/// The one that PowerShell reads last, if it may. OneDrive may have moved it.
async fn profile(program: &Path) -> Option<PathBuf> {
    let ask = "[IO.File]::WriteAllText($env:SIDEWIRE_ANSWER, [string](Get-ExecutionPolicy) + ' ' + $PROFILE)";
    let answer = probe::ask(program, &["-NoProfile", "-NonInteractive", "-Command", ask], None).await?;
    let (policy, file) = answer.split_once(' ')?;
    Some(PathBuf::from(file)).filter(|file| RUNS_PROFILES.contains(&policy) && file.is_absolute())
}

impl Shell {
    pub fn is_powershell(self) -> bool {
        matches!(self, Self::Powershell | Self::Pwsh)
    }

    fn program(self) -> Option<PathBuf> {
        if IS_WINDOWS && self == Self::Bash {
            // The `bash` on PATH starts Linux. Git's lies in its own folder, beside the `cmd` or `mingw64` that has `git`.
            let git = all_named("git".as_ref());
            let folders = git.iter().flat_map(|file| file.ancestors().skip(2).take(2));
            return folders
                .filter(|it| it.join("git-bash.exe").exists())
                .map(|it| it.join("bin/bash.exe"))
                .next();
        }
        let own = std::env::var_os("SHELL").map(PathBuf::from);
        let own = own.filter(|own| own.ends_with(self.to_string()) && own.is_file());
        own.or_else(|| all_named(self.to_string().as_ref()).into_iter().next())
    }

    fn script(self) -> &'static str {
        if self == Self::Fish { "init.fish" } else { "init.sh" }
    }

    fn quoted(self, path: &Path) -> Result<String> {
        match self {
            Self::Fish => Ok(format!("'{}'", text(path)?.replace('\\', r"\\").replace('\'', r"\'"))),
            _ => quoted(path),
        }
    }

    /// The line for its start-up file. It does nothing on a machine that shares the file and has no sidewire.
    pub fn line(self, folder: &Path) -> Result<String> {
        if self.is_powershell() {
            return powershell_line(&folder.join(shim::FOLDER));
        }
        let script = folder.join(self.script());
        let script = match home().and_then(|home| script.strip_prefix(home).ok()) {
            Some(rest) => format!("~/{}", self.quoted(rest)?),
            None => self.quoted(&script)?,
        };
        Ok(match self {
            Self::Fish => format!("if test -r {script}; source {script}; end {COMMENT}"),
            _ => format!("if [ -r {script} ]; then . {script}; fi {COMMENT}"),
        })
    }
}

/// It loads no script, and defines no function: one would change what an agent gets as arguments and input.
fn powershell_line(shims: &Path) -> Result<String> {
    let shims = match std::env::home_dir().and_then(|home| shims.strip_prefix(home).ok()) {
        Some(rest) => format!(r#""$HOME\{}""#, powershell::escaped(text(rest)?)),
        None => powershell::quoted(text(shims)?),
    };
    let put_first = r#"$env:Path = "$__sidewire_shims;$env:Path""#;
    Ok(format!("if (Test-Path -LiteralPath ($__sidewire_shims = {shims})) {{ {put_first} }} {COMMENT}"))
}

/// What the lines load. `folder` is the installation's.
pub(super) fn files(folder: &Path, agents: &[String]) -> Result<Vec<Generated>> {
    let file = |shell: Shell, template: &str| {
        let shims = shell.quoted(&folder.join(shim::FOLDER))?;
        let text = template.replace("@AGENTS@", &agents.join(" ")).replace("@SHIMS@", &shims);
        Ok(Generated { name: shell.script().into(), content: Content::Text(text) })
    };
    [file(Shell::Bash, include_str!("init.sh")), file(Shell::Fish, include_str!("init.fish"))]
        .into_iter()
        .collect()
}
