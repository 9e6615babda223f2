//! What `run` and its listener tell each other, one JSON document a line. It may hold secrets, and touches no file.

use std::net::TcpListener;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sidewire_api::Launch;
use sidewire_os::channel;
use sidewire_os::process::Variables;
use tokio::process::Command;

use super::profile::SavedProfile;

/// The first message.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub launch: Launch,
    /// The agent's, as the user typed them.
    pub arguments: Vec<String>,
    pub password: String,
    pub profile: SavedProfile,
    /// The variables that the agent gets in place of the user's.
    pub ours: Variables,
    /// What relative paths in variables start from.
    pub started_in: String,
    /// The first listener was killed, and the key of the CA that the agent trusts went with it.
    pub is_replacement: bool,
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

pub struct Channel(channel::Channel);

impl Channel {
    /// Starts the listener, and gives it the socket.
    pub fn to_listener(command: Command, socket: &TcpListener) -> Result<Self> {
        Ok(Self(channel::Channel::to_child(command, socket)?))
    }

    pub fn to_run() -> Result<(Self, TcpListener)> {
        let (channel, socket) = channel::Channel::to_parent()?;
        Ok((Self(channel), socket))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        Ok(self.0.send(&serde_json::to_string(message)?).await?)
    }

    /// `None` once the other end has gone. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.receive().await?).ok()
    }
}
