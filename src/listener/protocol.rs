//! What `run` and its listener tell each other, one JSON document a line. It may hold secrets, and touches no file.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sidewire_api::Launch;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

use super::profile::Agent;
use crate::launch::{claude::Claude, codex::Codex, other::Program};
use crate::os::process::Variables;

/// The first message.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub launch: Launch,
    pub password: String,
    pub profile: Profile,
    /// The variables that the agent gets in place of the user's.
    pub ours: Variables,
    /// What relative paths in variables start from.
    pub started_in: String,
    /// The first listener was killed, and the key of the CA that the agent trusts went with it.
    pub is_replacement: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Profile {
    Claude(Claude),
    Codex(Codex),
    Other(Program),
}

impl Spec {
    pub fn agent(&self) -> &dyn Agent {
        match &self.profile {
            Profile::Claude(agent) => agent,
            Profile::Codex(agent) => agent,
            Profile::Other(agent) => agent,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum FromRun {
    Started(u32),
    Ended,
}

#[derive(Serialize, Deserialize)]
pub enum FromListener {
    Ready,
    Failed(String),
    Summary { notices: Vec<String>, in_background: bool },
}

pub struct Channel(Lines<BufReader<UnixStream>>);

impl Channel {
    pub fn over(stream: std::os::unix::net::UnixStream) -> Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self(BufReader::new(UnixStream::from_std(stream)?).lines()))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        Ok(self.0.get_mut().write_all(line.as_bytes()).await?)
    }

    /// `None` once the other end has gone. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}
