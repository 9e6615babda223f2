//! The shells: which files they read at their start, and what has them put the shims first.

use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use sidewire_os::program::all_named;

use super::startup::COMMENT;
use super::{Generated, probe, quoted, shim, text};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

const ALL: [Shell; 3] = [Shell::Bash, Shell::Zsh, Shell::Fish];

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
        let (home, mut all) = (folders.home_dir(), Vec::new());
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
            }
        }
        Ok(all)
    }

    pub fn title(&self) -> String {
        format!("{}{}", self.shell, if self.is_login { " (login)" } else { "" })
    }
}

impl Shell {
    fn program(self) -> Option<PathBuf> {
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
        let script = folder.join(self.script());
        let script = match std::env::home_dir().and_then(|home| script.strip_prefix(home).ok()) {
            Some(rest) => format!("~/{}", self.quoted(rest)?),
            None => self.quoted(&script)?,
        };
        Ok(match self {
            Self::Fish => format!("if test -r {script}; source {script}; end {COMMENT}"),
            _ => format!("if [ -r {script} ]; then . {script}; fi {COMMENT}"),
        })
    }
}

/// What the lines load. `folder` is the installation's.
pub(super) fn files(folder: &Path, agents: &[String]) -> Result<Vec<Generated>> {
    let file = |shell: Shell, template: &str| {
        let shims = shell.quoted(&folder.join(shim::FOLDER))?;
        let text = template.replace("@AGENTS@", &agents.join(" ")).replace("@SHIMS@", &shims);
        Ok(Generated { name: shell.script().into(), text, is_program: false })
    };
    [file(Shell::Bash, include_str!("init.sh")), file(Shell::Fish, include_str!("init.fish"))]
        .into_iter()
        .collect()
}
