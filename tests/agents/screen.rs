//! An interactive agent in tmux.

use std::time::Duration;

use tokio::process::Command;

use crate::proof::World;
use crate::user::{succeed, text};

pub struct Screen<'a>(pub &'a World);

impl<'a> Screen<'a> {
    /// Runs `sidewire run` with these words.
    pub async fn run(world: &'a World, words: &[&str]) -> Self {
        world.user.write(".tmux.conf", "set -g set-clipboard on\nset -g extended-keys on\n");
        let start = ["new-session", "-d", "-x", "100", "-y", "30", env!("CARGO_BIN_EXE_sidewire"), "run"];
        let screen = Self(world);
        screen.tmux(&[&start[..], words].concat()).await;
        screen
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.0.direct("tmux", "-u -S ../tmux");
        command.args(args).env("LANG", "C.UTF-8");
        command
    }

    pub async fn tmux(&self, args: &[&str]) -> String {
        text(&succeed(&mut self.command(args)).await.stdout)
    }

    pub async fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]).await;
    }

    pub async fn write(&self, words: &str) {
        self.tmux(&["send-keys", "-l", words]).await;
        self.shows(words.trim()).await;
    }

    pub async fn enter(&self, words: &str) {
        self.write(words).await;
        self.press("Enter").await;
    }

    /// A capture can catch a frame half drawn, so every claim about the screen is awaited.
    pub async fn until(&self, claim: &str, holds: impl Fn(&str) -> bool) {
        let mut screen = String::new();
        for _ in 0..1200 {
            screen = self.tmux(&["capture-pane", "-p"]).await;
            if holds(&screen) {
                return println!("{claim}:\n{screen}");
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("never {claim}:\n{screen}");
    }

    pub async fn shows(&self, words: &str) {
        self.until(&format!("shows {words:?}"), |screen| screen.contains(words)).await;
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).into_std().output();
    }
}
