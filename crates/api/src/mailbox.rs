//! What was sent back and waits for its session's next prompt: a folder for each session, and a file for each aside.
//!
//! Whoever removes a file delivers it, so it arrives once however many collect.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::home::hex;
use crate::{Home, HomeError};

const FOLDER: &str = "sent-back";
/// Ends the name of a file that is plain text, as the agent is to get it.
const FORMAT: &str = ".1.txt";
/// What a prompt hook can carry. Claude Code and Codex cut a longer text, and Codex leaves it where others can read it.
pub const HOOK_BYTES: usize = 9500;
const UNUSED: Duration = Duration::from_hours(30 * 24);

pub struct Mailbox<'a> {
    home: &'a Home,
    name: String,
}

impl<'a> Mailbox<'a> {
    /// `session` is its agent's id for it.
    pub fn of(home: &'a Home, session: &str) -> Self {
        Self { home, name: format!("{FOLDER}/{}", hex(&Sha256::digest(session)[..16])) }
    }

    /// Notes that the session collects.
    pub fn open(&self) {
        let _ = sidewire_os::file::create_private_folder(&self.path());
    }

    pub fn is_open(&self) -> bool {
        self.path().is_dir()
    }

    /// An aside that is sent back twice arrives once, in its later form.
    pub fn post(&self, aside: &str, text: &str) -> Result<(), HomeError> {
        self.home.write_private(&format!("{}/{aside}{FORMAT}", self.name), text.as_bytes()).map(drop)
    }

    /// Takes the oldest that together have at most `limit` bytes, and at least one.
    pub fn collect(&self, limit: usize) -> Vec<String> {
        let entries = fs::read_dir(self.path()).into_iter().flatten().flatten();
        let posted = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(FORMAT));
        let mut dated = Vec::from_iter(
            posted.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))),
        );
        dated.sort_unstable();
        let (mut taken, mut size) = (Vec::new(), 0);
        for (_, path) in dated {
            let Ok(text) = fs::read_to_string(&path) else { continue };
            size += text.len();
            if (taken.is_empty() || size <= limit) && fs::remove_file(&path).is_ok() {
                taken.push(text);
            }
        }
        taken
    }

    fn path(&self) -> PathBuf {
        self.home.state_file(&self.name)
    }
}

/// Takes an aside out of any mailbox in which it waits.
pub(crate) fn withdraw(home: &Home, aside: &str) {
    for entry in fs::read_dir(home.state_file(FOLDER)).into_iter().flatten().flatten() {
        let _ = fs::remove_file(entry.path().join(format!("{aside}{FORMAT}")));
    }
}

/// Removes the mailboxes that have long been empty.
pub fn sweep(home: &Home) {
    for entry in fs::read_dir(home.state_file(FOLDER)).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(UNUSED) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
