//! What the listener needs to know of the program behind it.

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sidewire_api::Egress;
use sidewire_core::endpoint::Provider;
use sidewire_os::process::{Process, Variables};
use sidewire_upstream::Target;

/// Whose connection it is. Only the agent's own is ever opened: nobody else trusts the launch's CA.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Agent,
    /// The agent's process makes it for a command.
    Relayed,
    /// A command that has kept the listener as its proxy.
    Child,
}

/// What the agent would go by at this moment, had it been started without us.
#[derive(Default)]
pub struct View {
    pub variables: Variables,
    /// URLs at which it may call a model. They say which hosts to open, and never where a request goes.
    pub providers: Vec<String>,
    /// Those at any of whose hosts it may call one, as in a region that only the agent knows.
    pub known_providers: Vec<&'static Provider>,
    /// Why none can be opened.
    pub obstacle: Option<String>,
    pub is_sandboxed: bool,
}

pub trait Profile: Send + Sync {
    /// Whose reading of the proxy variables applies to a `CONNECT` or a request with these headers.
    fn reader(&self, headers: &http::HeaderMap) -> &'static str;

    /// `was_launched` if it is the very process that `run` started. `headers` are those meant for the proxy.
    fn role(&self, process: &Process, was_launched: bool, headers: &http::HeaderMap) -> Role;

    /// Whether its arguments show that the launch has started it.
    fn was_told(&self, _: &Process) -> bool {
        false
    }

    /// Why this process of the agent's must not go on: attaching has changed what it will do.
    fn fault(&self, _: &Process) -> Option<&'static str> {
        None
    }

    /// Of a process whose variables are those that it would have had without us.
    fn view(&self, agent: Process) -> View;

    /// The roots that the launch's file must hold, because it takes the place of one of the user's.
    fn original_roots(&self, egress: &Egress) -> Vec<CertificateDer<'static>>;

    /// What the listener's own base URLs stand for.
    fn base_urls(&self) -> &[String] {
        &[]
    }

    /// Whether the reply to this path changes its view.
    fn learns_from(&self, _path: &str) -> bool {
        false
    }

    /// Is called before the agent gets that reply. `None` if it cannot be read.
    fn learn(&self, _reply: Option<Value>) {}

    /// It waits without limit for a server that refuses connections, and gives up on one that breaks them.
    fn waits_out_outages(&self) -> bool {
        false
    }

    /// Whether the launch goes on in a process that `run` did not start.
    fn is_in_background(&self, _: &[Process]) -> bool {
        false
    }
}

/// A [`Profile`] on its way to the listener's process.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedProfile {
    /// The agent whose launcher can restore it. `None` for a program without one.
    pub launcher: Option<String>,
    pub state: Value,
}

impl SavedProfile {
    pub fn new(launcher: Option<&str>, profile: impl Profile + Serialize) -> Result<Self> {
        Ok(Self { launcher: launcher.map(str::to_owned), state: serde_json::to_value(profile)? })
    }
}

pub fn restore<P: Profile + DeserializeOwned + 'static>(state: Value) -> Result<Box<dyn Profile>> {
    Ok(Box::new(serde_json::from_value::<P>(state)?))
}

/// The certificates in the file that a variable names.
pub fn roots_in(egress: &Egress, variable: &str) -> Vec<CertificateDer<'static>> {
    egress
        .variables
        .get(variable)
        .map(|file| sidewire_upstream::roots::read(file.as_ref()))
        .unwrap_or_default()
}

/// The host of a provider's URL.
pub fn target(url: &str) -> Option<Target> {
    Target::of(&url::Url::parse(url).ok()?.origin().ascii_serialization().parse().ok()?)
}
