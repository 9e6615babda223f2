//! What a command reads besides its arguments: piped text, and the user's answers in the terminal.

use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

const LONGEST_MIB: usize = 1;

pub enum Piped {
    /// A terminal, or an input that is empty.
    Nothing,
    /// It is open, and has said nothing.
    Silent,
    Text {
        text: String,
        is_whole: bool,
    },
}

/// Reads standard input to its end, or until it is silent for `first` at its start or for `later` after that.
pub async fn piped(first: Duration, later: Duration) -> Result<Piped> {
    if io::stdin().is_terminal() {
        return Ok(Piped::Nothing);
    }
    // A read cannot be cancelled, so it has a thread that nothing waits for.
    let (sender, mut chunks) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = io::stdin().read(&mut buffer)
            && sender.blocking_send(buffer[..count].to_vec()).is_ok()
        {}
    });
    let mut bytes = Vec::new();
    let is_whole = loop {
        match timeout(if bytes.is_empty() { first } else { later }, chunks.recv()).await {
            Ok(Some(chunk)) => bytes.extend(chunk),
            Ok(None) => break true,
            Err(_) => break false,
        }
        ensure!(bytes.len() <= LONGEST_MIB << 20, "standard input is longer than {LONGEST_MIB} MiB");
    };
    let text = text(&bytes).context("standard input is binary or UTF-16, and not text in UTF-8")?;
    Ok(match text.as_str() {
        "" if !is_whole => Piped::Silent,
        text if text.trim().is_empty() => Piped::Nothing,
        text => Piped::Text { text: text.trim_end().into(), is_whole },
    })
}

/// Without a byte-order mark. `None` if it is binary or UTF-16.
pub fn text(bytes: &[u8]) -> Option<String> {
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into())
}

/// Lines that the user types. A read that outlives its question serves the next.
pub struct Keyboard {
    line: Option<oneshot::Receiver<io::Result<String>>>,
}

impl Keyboard {
    pub async fn says_yes(&mut self) -> Result<bool> {
        Ok(matches!(self.line().await?.to_lowercase().as_str(), "y" | "yes"))
    }

    /// `None` if nobody is there to ask. A pipe or a file leaves the terminal to the user, and `</dev/null` does not.
    pub fn find() -> Option<Self> {
        let is_there = io::stdin().is_terminal()
            || (!sidewire_os::file::is_input_a_device() && sidewire_os::file::terminal().is_ok());
        (is_there && io::stderr().is_terminal()).then_some(Self { line: None })
    }

    /// Drops what was typed for a question that had ended.
    pub fn forget(&mut self) {
        self.line.take_if(|line| !line.is_empty());
    }

    /// Empty at the end of input. Safe to cancel.
    pub async fn line(&mut self) -> Result<String> {
        let line = self.line.get_or_insert_with(|| {
            let (sender, line) = oneshot::channel();
            std::thread::spawn(|| sender.send(read_line()));
            line
        });
        let line = line.await;
        self.line = None;
        Ok(line??.trim().into())
    }
}

fn read_line() -> io::Result<String> {
    let line = match io::stdin().is_terminal() {
        true => io::stdin().lines().next(),
        false => BufReader::new(sidewire_os::file::terminal()?).lines().next(),
    };
    line.unwrap_or(Ok(String::new()))
}
