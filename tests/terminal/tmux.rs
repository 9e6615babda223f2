//! A tmux server of the test's own, whose one pane has a shell with `sidewire` on its path.

use std::path::Path;

use sidewire_sim::{Api, Sim};
use tempfile::TempDir;

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, eventually};

pub struct Tmux(TempDir);

/// A gateway that has seen one turn of an agent, and a terminal beside it.
pub async fn set_up() -> (Sim, Gateway, Tmux) {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    Dialogue::new(&gateway, Api::Messages).say("hello").await;
    let tmux = Tmux::start(&gateway);
    (sim, gateway, tmux)
}

impl Tmux {
    pub fn start(gateway: &Gateway) -> Self {
        let tmux = Self(tempfile::tempdir().unwrap());
        std::fs::write(
            tmux.0.path().join("conf"),
            "set -s set-clipboard on\nset -s escape-time 0\nset -g status off\n",
        )
        .unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_sidewire")).parent().unwrap();
        let path = format!("PATH={}:/usr/bin:/bin", binaries.display());
        let home = format!("SIDEWIRE_HOME={}", gateway.home().display());
        tmux.run(&["new-session", "-d", "-x", "100", "-y", "24", "env", &path, &home, "PS1=ready> ", "sh"]);
        tmux
    }

    fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new("tmux");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        command.current_dir(self.0.path()).args(["-u", "-f", "conf", "-S"]).arg(self.0.path().join("socket"));
        command
    }

    pub fn run(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().expect("tmux is installed");
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    pub fn enter(&self, text: &str) {
        self.run(&["send-keys", "-l", text]);
        self.press("Enter");
    }

    /// Waits until the shell reads the terminal. A program that is still ending would swallow what is typed.
    pub async fn prompt(&self) {
        eventually(async || self.screen().trim_end().ends_with("ready>").then_some(())).await;
    }

    /// Runs a shell command that opens the panel.
    pub async fn open(&self, command: &str) {
        self.prompt().await;
        self.enter(command);
        self.shows("Esc leave").await;
    }

    pub fn resize(&self, width: u16, height: u16) {
        self.run(&["resize-window", "-x", &width.to_string(), "-y", &height.to_string()]);
    }

    pub fn variable(&self, name: &str) -> String {
        self.run(&["display-message", "-p", &format!("#{{{name}}}")]).trim().into()
    }

    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    /// The screen, once it has this text and is not in the middle of a frame.
    pub async fn shows(&self, text: &str) -> String {
        eventually(async || Some(self.screen()).filter(|it| it.contains(text) && *it == self.screen())).await
    }

    /// What was copied, once it has this text.
    pub async fn copied(&self, text: &str) -> String {
        let buffer =
            || String::from_utf8(self.command().arg("show-buffer").output().unwrap().stdout).unwrap();
        eventually(async || Some(buffer()).filter(|copied| copied.contains(text))).await
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        if std::thread::panicking() {
            _ = self.command().args(["capture-pane", "-p"]).status();
        }
        _ = self.command().arg("kill-server").output();
    }
}
