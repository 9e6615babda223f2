//! Why model requests of agents went round the gateway, or through it unread. `doctor` shows these.
//!
//! Each reason is a file, so that launches can note theirs at the same time, and with no gateway.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Home;
use crate::display::age;
use crate::home::hex;

const FOLDER: &str = "unseen";
const FORMAT: u32 = 1;
const KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize, Deserialize)]
pub struct Unseen {
    format: u32,
    pub agent: String,
    pub reason: String,
    /// When it last happened.
    pub time: Timestamp,
}

/// The user has been told already, so a failure is not worth a second message.
pub fn note(home: &Home, agent: &str, reason: &str) {
    let unseen =
        Unseen { format: FORMAT, agent: agent.into(), reason: reason.into(), time: Timestamp::now() };
    let json = serde_json::to_vec(&unseen).expect("it holds only strings and numbers");
    let _ = home.write_private(&name(agent, reason), &json);
    for (path, _) in stored(home).filter(|(_, it)| !it.is_recent()) {
        let _ = fs::remove_file(path);
    }
}

pub fn forget(home: &Home, agent: &str, reason: &str) {
    let _ = fs::remove_file(home.state_file(&name(agent, reason)));
}

/// Those of the last week, the newest first.
pub fn recent(home: &Home) -> Vec<Unseen> {
    let mut all = Vec::from_iter(stored(home).map(|(_, it)| it).filter(Unseen::is_recent));
    all.sort_by_key(|it| std::cmp::Reverse(it.time));
    all
}

impl Unseen {
    pub fn summary(&self) -> String {
        format!("{}, {} ago: {}", self.agent, age(self.time), self.reason)
    }

    fn is_recent(&self) -> bool {
        Timestamp::now().duration_since(self.time) < KEPT
    }
}

fn stored(home: &Home) -> impl Iterator<Item = (PathBuf, Unseen)> {
    let paths = fs::read_dir(home.state_file(FOLDER)).into_iter().flatten().flatten().map(|it| it.path());
    paths.filter_map(|path| {
        let unseen: Unseen = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        (unseen.format == FORMAT).then_some((path, unseen))
    })
}

fn name(agent: &str, reason: &str) -> String {
    format!("{FOLDER}/{}.json", hex(&Sha256::digest(format!("{agent}\n{reason}"))[..8]))
}
