//! A user who installs sidewire: a home with an awkward name and the XDG defaults, shells, and a script for Pi.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::common::Output;
use crate::script::install;
use crate::user::User;

const HOME: &str = "Ada's \"$home\" \\ [1]";
/// Says how it was started, where it lies, and its last argument.
pub const AGENT: &str = r#"[ "$1" = --version ] && echo 1.0 && exit
for last; do :; done; folder=${0%/*}
[ -n "$SIDEWIRE_BIN" ] && how=through || how=direct
echo "$how ${folder##*/} $last""#;

pub struct Account {
    pub user: User,
}

impl Account {
    /// sidewire is a link in `bin`, and Pi is in `agents`.
    pub async fn with(shells: &[&str]) -> Self {
        let account = Self { user: User::new() };
        account.program("agents/pi", AGENT).await;
        std::fs::create_dir(account.path("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_sidewire"), account.path("bin/sidewire")).unwrap();
        for name in shells.iter().chain(&["env", "id"]) {
            let file = sidewire_os::program::all_named(name.as_ref()).into_iter().next();
            symlink(file.unwrap_or_else(|| panic!("{name} is missing")), account.path("bin").join(name))
                .unwrap();
        }
        account
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.user.path(HOME).join(name)
    }

    pub fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        self.user.write(&format!("{HOME}/{name}"), content)
    }

    pub fn append(&self, name: &str, more: &str) {
        self.write(name, self.read(name) + more);
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub async fn program(&self, name: &str, script: &str) {
        install(&self.user, &format!("{HOME}/{name}"), script).await;
    }

    /// In a session of its own, so that an interactive shell leaves the terminal of the tests alone.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.user.sidewire(&[&["internal", "apart"], words].concat());
        let path = std::env::join_paths([self.path("bin"), self.path("agents")]).unwrap();
        command.env_remove("SIDEWIRE_HOME").env("HOME", self.user.path(HOME)).env("PATH", path);
        command.env("TERM", "dumb").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, words: &[&str]) -> Output {
        Output::of(self.command(words).spawn().unwrap()).await
    }

    /// What a command of sidewire's prints, which must succeed.
    pub async fn sidewire(&self, words: &str) -> String {
        let output = self.run(&Vec::from_iter(["sidewire"].into_iter().chain(words.split(' ')))).await;
        assert_eq!(output.code, Some(0), "{words}: {}{}", output.stdout, output.stderr);
        output.stdout
    }

    /// What a new interactive shell prints for this line.
    pub async fn typed(&self, shell: &str, line: &str) -> String {
        let words = Vec::from_iter(shell.split(' ').chain(["-i", "-c", line]));
        let Output { stdout, stderr, .. } = self.run(&words).await;
        println!("{shell}: {line}\n{stdout}{stderr}");
        stdout.trim().into()
    }

    /// Every file, link and folder of the home, with its mode and content.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (u32, String)> {
        fn add(folder: &Path, all: &mut BTreeMap<PathBuf, (u32, String)>) {
            for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let content = if metadata.is_file() { std::fs::read(&path).unwrap() } else { Vec::new() };
                all.insert(path.clone(), (metadata.permissions().mode(), content.escape_ascii().to_string()));
                if metadata.is_dir() {
                    add(&path, all);
                }
            }
        }
        let mut all = BTreeMap::new();
        add(&self.path(""), &mut all);
        all
    }
}
