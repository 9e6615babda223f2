//! The agents that sidewire can launch. Each has one [`Launcher`], which `run`, `doctor` and the help all read.
//!
//! An agent keeps its URLs, so it chooses the same host and credential as without us. Its settings are read only to
//! learn which hosts to open and which proxy it has. No file of the user's is edited.

mod arguments;
pub mod claude;
mod cline;
mod codex;
mod copilot;
mod dsh;
pub mod forking;
mod gemini;
mod kilo;
mod kimi;
pub mod logs;
pub mod namesake;
mod opencode;
pub mod other;
mod pi;
mod proxied;
mod qwen;
mod settings;
#[cfg(test)]
mod tests;
mod vibe;

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use sidewire_api::Home;
use sidewire_core::agent::Agent;
use sidewire_os::IS_WINDOWS;

use self::forking::Forking;
use self::proxied::Proxied;
use crate::launch::Plan;
use crate::listener::profile::{Profile, SavedProfile, restore};

#[rustfmt::skip]
pub static ALL: &[&Launcher] = &[
    &pi::LAUNCHER,
    &codex::LAUNCHER,
    &claude::LAUNCHER,
    &opencode::LAUNCHER,
    &dsh::LAUNCHER,
    &kilo::LAUNCHER,
    &gemini::LAUNCHER,
    &qwen::LAUNCHER,
    &kimi::LAUNCHER,
    &vibe::LAUNCHER,
    &cline::LAUNCHER,
    &copilot::LAUNCHER,
];

pub struct Launcher {
    agent: Agent,
    /// First arguments that only manage the agent. Such commands need no gateway, and some refuse added flags.
    management: &'static [&'static str],
    attachment: Attachment,
    /// `None` if it cannot fork a session.
    pub forking: Option<Forking>,
    /// The version that the tests run.
    pub tested_version: &'static str,
    /// What differs from going direct, for `doctor`. A test holds the docs to it.
    pub losses: &'static str,
}

/// An error from a `plan` is the reason why the agent runs as typed.
enum Attachment {
    /// A plug-in inside the agent starts the gateway, attaches and redirects by itself.
    Plugin { plan: fn(&Home, &[OsString]) -> Result<Plan> },
    /// The agent gets a listener as its proxy. `restore` runs in the listener's process.
    Listener { plan: ListenerPlan, restore: fn(Value) -> Result<Box<dyn Profile>> },
    /// The same, for an agent that needs only the usual variables.
    Proxied(&'static Proxied),
}

/// Takes the agent's file and its arguments.
type ListenerPlan = for<'a> fn(&'a Home, &'a Path, &'a [OsString]) -> LocalBoxFuture<'a, Result<Plan>>;

impl Launcher {
    pub fn of(program: &str) -> Option<&'static Self> {
        let agent = Agent::named(&if IS_WINDOWS { program.to_lowercase() } else { program.into() })?;
        ALL.iter().copied().find(|launcher| launcher.agent == agent)
    }

    /// An agent is named for its command.
    pub fn program(&self) -> &'static str {
        self.agent.name()
    }

    pub fn is_management(&self, args: &[OsString]) -> bool {
        let first = args.first().and_then(|first| first.to_str()).unwrap_or_default();
        self.management.contains(&first) || ["--version", "--help", "-h"].contains(&first)
    }

    pub async fn plan(&self, home: &Home, file: &Path, args: &[OsString]) -> Result<Plan> {
        match self.attachment {
            Attachment::Plugin { plan } => plan(home, args),
            Attachment::Listener { plan, .. } => plan(home, file, args).await,
            Attachment::Proxied(agent) => agent.plan(self.program(), home, file, args).await,
        }
    }
}

pub fn programs() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|launcher| launcher.program())
}

/// The profile that a launcher has sent to its listener.
pub fn restore_profile(SavedProfile { launcher, state }: SavedProfile) -> Result<Box<dyn Profile>> {
    match launcher.as_deref().and_then(Launcher::of) {
        Some(Launcher { attachment: Attachment::Listener { restore, .. }, .. }) => restore(state),
        Some(Launcher { attachment: Attachment::Proxied(proxied), agent, .. }) => {
            proxied.restore(agent.name(), state)
        }
        _ => restore::<other::Program>(state),
    }
}
