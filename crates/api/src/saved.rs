//! The asides that outlast a gateway: a private file each, which commands read without one.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Aside, AskEvent, Home, HomeError};

const FOLDER: &str = "asides";
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Unreadable {
    path: PathBuf,
    cause: String,
}

#[derive(Serialize, Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    format: u32,
    pub aside: Aside,
    pub events: Vec<AskEvent>,
}

impl Saved {
    /// Keeps the questions, the answers and the names of the tools called. A failure's message may quote the agent's
    /// conversation, and is left out.
    pub fn of<'a>(aside: Aside, log: impl Iterator<Item = &'a AskEvent>) -> Self {
        let mut events = Vec::new();
        for event in log {
            match (event, events.last_mut()) {
                (AskEvent::Text { text }, Some(AskEvent::Text { text: so_far })) => so_far.push_str(text),
                (AskEvent::Text { .. } | AskEvent::Tool(_) | AskEvent::Done { .. }, _) => {
                    events.push(event.clone())
                }
                (AskEvent::Question { aside, text, .. }, _) => {
                    events.push(AskEvent::Question { aside: aside.clone(), text: text.clone(), fork: None });
                }
                (AskEvent::Failed { .. }, _) => {
                    events.push(AskEvent::Failed { message: "the answer did not arrive whole".into() });
                }
                _ => {}
            }
        }
        Self { format: FORMAT, aside: Aside { replying: false, ..aside }, events }
    }

    pub fn write(&self, home: &Home) -> Result<(), HomeError> {
        let json = serde_json::to_vec(self).expect("the API's types have only string keys");
        home.write_private(&name(&self.aside.id), &json).map(drop)
    }

    /// `id` is one of [`ids`].
    pub fn read(home: &Home, id: &str) -> Result<Self, Unreadable> {
        let path = home.state_file(&name(id));
        let read = || {
            let json = fs::read(&path)?;
            match serde_json::from_slice::<Version>(&json)?.format {
                FORMAT => Ok(serde_json::from_slice(&json)?),
                other => {
                    Err(io::Error::other(format!("it has format {other}, which needs a newer sidewire")))
                }
            }
        };
        read().map_err(|error| Unreadable { cause: error.to_string(), path })
    }
}

/// The last written first.
pub fn ids(home: &Home) -> Vec<String> {
    let entries = fs::read_dir(home.state_file(FOLDER)).into_iter().flatten().flatten();
    let dated = entries.filter_map(|entry| {
        let id = entry.file_name().to_str()?.strip_suffix(".json")?.to_owned();
        Some((entry.metadata().ok()?.modified().ok()?, id))
    });
    let mut dated = Vec::from_iter(dated);
    dated.sort_unstable();
    dated.into_iter().rev().map(|(_, id)| id).collect()
}

/// Also what was sent back of it and has not arrived. One that was never saved is no error.
pub fn delete(home: &Home, id: &str) -> io::Result<()> {
    crate::mailbox::withdraw(home, id);
    match fs::remove_file(home.state_file(&name(id))) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// The one of `ids` that starts with `prefix`, as a user typed it.
pub fn by_prefix(prefix: &str, ids: impl IntoIterator<Item = String>) -> Result<String, String> {
    let wanted = prefix.trim().to_lowercase();
    let mut fitting =
        Vec::from_iter(ids.into_iter().filter(|id| !wanted.is_empty() && id.starts_with(&wanted)));
    fitting.sort_unstable();
    fitting.dedup();
    match &fitting[..] {
        [only] => Ok(only.clone()),
        [] => Err(format!("no aside has an id that starts with {prefix:?}; `sidewire asides` lists them")),
        several => Err(format!("{prefix:?} is ambiguous: it starts the ids of {} asides", several.len())),
    }
}

fn name(id: &str) -> String {
    format!("{FOLDER}/{id}.json")
}
