//! A user with an empty environment, a scratch home and a project, who types sidewire's commands.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::PathBuf;
use std::process::{Output, Stdio};

use serde_json::Value;
use sidewire_api::Home;
use tempfile::TempDir;
use tokio::process::Command;

use crate::common::within;

pub struct User {
    root: TempDir,
}

impl User {
    pub fn new() -> Self {
        let user = Self { root: TempDir::new().unwrap() };
        std::fs::create_dir(user.path("project")).unwrap();
        user
    }

    /// A path under the user's home.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn home(&self) -> Home {
        Home::at(self.path("sidewire"))
    }

    pub fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content.to_string()).unwrap();
        path
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path("project")).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path("")).env("SIDEWIRE_HOME", self.path("sidewire"));
        command
    }

    pub fn sidewire(&self, args: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_sidewire"), args)
    }

    /// What a command prints with `--json`, a document a line.
    pub async fn json(&self, args: &[&str]) -> Vec<Value> {
        let printed = succeed(self.sidewire(args).arg("--json")).await.stdout;
        serde_json::Deserializer::from_slice(&printed).into_iter().map(Result::unwrap).collect()
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.sidewire(&["stop"]).into_std().output();
    }
}

pub async fn finish(command: &mut Command) -> Output {
    within(command.output()).await.unwrap()
}

pub async fn succeed(command: &mut Command) -> Output {
    let output = finish(command).await;
    let args: Vec<_> = command.as_std().get_args().collect();
    assert!(output.status.success(), "{args:?}\n{}\n{}", text(&output.stdout), text(&output.stderr));
    output
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Third-party programs are only started where they cannot reach a network.
pub fn require_isolation() {
    let devices = std::fs::read_to_string("/proc/net/dev").expect("these tests need Linux");
    let names: Vec<&str> = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    assert_eq!(names, ["lo"], "run this test through .ci/isolated");
}
