//! Submits lines to an agent's interface.
//!
//! Enter would accept whatever a dialog proposes. So a line is pasted, which a dialog ignores, and Enter follows
//! only once the agent has shown it.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use sidewire_api::random_id;
use sidewire_os::file::Stamp;
use sidewire_os::terminal::{self, Terminal};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

const GLANCE: Duration = Duration::from_millis(50);
/// An Enter that comes sooner counts as a part of the paste.
const AFTER_PASTE: Duration = Duration::from_millis(250);
const ECHO: Duration = Duration::from_millis(750);
const ATTEMPTS: usize = 20;

pub struct Typist {
    keyboard: File,
    /// Each ends in a mark that nothing else on the screen holds.
    lines: Vec<String>,
    log: PathBuf,
    untouched: Stamp,
    shown: mpsc::UnboundedReceiver<()>,
}

impl Typist {
    /// Gives the command a terminal. It is ready for `lines` once it has written to `log`.
    pub fn seat(command: &mut Command, lines: Vec<String>, log: PathBuf) -> Result<Self> {
        let Terminal { screen, keyboard } = terminal::attach(command)?;
        let marks = Vec::from_iter(lines.iter().map(|_| random_id(4)));
        let lines = lines.iter().zip(&marks).map(|(line, mark)| format!("{line} ({mark})")).collect();
        let (seen, shown) = mpsc::unbounded_channel();
        std::thread::spawn(move || watch(screen, &marks, &seen));
        Ok(Self { keyboard, lines, untouched: Stamp::of(&log), log, shown })
    }

    pub async fn submit(&mut self) -> Result<()> {
        while Stamp::of(&self.log) == self.untouched {
            sleep(GLANCE).await;
        }
        for line in std::mem::take(&mut self.lines) {
            if !self.paste(&line).await? {
                break;
            }
            sleep(AFTER_PASTE).await;
            self.keyboard.write_all(b"\r")?;
        }
        Ok(())
    }

    /// False if the agent has ended, whose last words then say why.
    async fn paste(&mut self, line: &str) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            sleep(AFTER_PASTE).await;
            if terminal::passes_pastes() {
                self.keyboard.write_all(format!("\x1b[200~{line} \x1b[201~").as_bytes())?;
            }
            if let Ok(shown) = timeout(ECHO, self.shown.recv()).await {
                return Ok(shown.is_some());
            }
        }
        ensure!(
            terminal::passes_pastes(),
            "it cannot tell pasted text from keys here; run it with a newer Node"
        );
        bail!(
            "it asks something at its start; start it once in the session's folder, answer that, and ask again"
        )
    }
}

/// Reads to the end, since a program stops when its terminal is full.
fn watch(mut screen: File, marks: &[String], seen: &mpsc::UnboundedSender<()>) {
    let (mut recent, mut chunk) = (Vec::new(), [0; 8192]);
    for mark in marks {
        while memchr::memmem::find(&recent, mark.as_bytes()).is_none() {
            recent.drain(..recent.len().saturating_sub(mark.len()));
            let Ok(count @ 1..) = screen.read(&mut chunk) else { return };
            recent.extend(&chunk[..count]);
        }
        let _ = seen.send(());
    }
    let _ = std::io::copy(&mut screen, &mut std::io::sink());
}
