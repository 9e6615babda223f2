//! What all connections of one listener share: the launch, its CA, and what the user is to be told at the end.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;
use sidewire_api::{Egress, Home, Redirect, unseen};
use sidewire_core::settings;
use sidewire_gateway::Source;
use sidewire_os::process::{self, Process, Variables};
use sidewire_os::signal::Signal;
use sidewire_upstream::{Pool, Target};
use tokio_util::task::TaskTracker;

use super::Restoration;
use super::authority::Authority;
use super::folder::{BUNDLE, Folder};
use super::handoff::Handoff;
use super::profile::{Profile, Role, View, target};
use super::protocol::Spec;
use crate::config::Watched;

const NONE_SEEN: &str = "no model request was seen. If it made any, it ignores the proxy variables, has a proxy in its \
own settings, or handed its work to a process that was already running";

pub struct Session {
    pub home: Home,
    pub spec: Spec,
    pub profile: Box<dyn Profile>,
    pub address: SocketAddr,
    pub folder: Folder,
    pub pool: Pool,
    pub handoff: Handoff,
    pub connections: TaskTracker,
    /// The process that `run` started.
    pub launched: OnceLock<u32>,
    authority: Option<Authority>,
    config: Watched,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The agent's process that connected last. A wrapper script may have given it other variables than `run` had.
    agent: Option<Process>,
    /// The file of the user's own roots that the bundle was made from.
    bundled: Option<Egress>,
    has_seen_model_request: bool,
    fault: Option<&'static str>,
    /// Why requests went round the gateway.
    reasons: BTreeSet<String>,
    /// Why requests have no figures.
    unread: BTreeSet<String>,
}

impl Session {
    pub fn new(home: Home, spec: Spec, profile: Box<dyn Profile>, address: SocketAddr) -> Result<Self> {
        let (config, folder) = (Watched::open(&home, true)?, Folder::hold(&home, &spec.launch.id)?);
        let (view, settings) = (profile.view(Process::planned()), config.current());
        let urls = view.providers.iter().map(String::as_str).chain(settings::urls(&settings));
        let named = urls.filter_map(target).filter(|target| target.secure).map(|target| target.host);
        let hosts =
            named.chain(view.known_providers.iter().flat_map(|provider| provider.domains())).collect();
        let needs_authority = !spec.is_replacement && profile.base_urls().is_empty();
        let authority = needs_authority.then(|| Authority::new(&spec.launch.id, hosts)).transpose()?;
        let (pool, connections, launched, state) = Default::default();
        let session = Self {
            handoff: Handoff::new(home.clone()),
            home,
            spec,
            profile,
            address,
            folder,
            pool,
            connections,
            launched,
            authority,
            config,
            state,
        };
        session.update_bundle(&view)?;
        Ok(session)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The process at the other end of a connection: of several, one that was given the listener's password.
    pub fn peer(&self, address: SocketAddr) -> Option<Process> {
        let known = self.agent_pid();
        let is_agent = |it: &Process| known == Some(it.pid) || self.has_started(it);
        Process::at(address, is_agent).into_iter().max_by_key(|it| it.has_variable_with(&self.spec.password))
    }

    fn has_started(&self, process: &Process) -> bool {
        self.launched.get() == Some(&process.pid) || self.profile.was_told(process)
    }

    pub fn role(&self, process: Option<&Process>, headers: &http::HeaderMap) -> Role {
        let unknown = Process::default();
        let peer = process.unwrap_or(&unknown);
        let role = self.profile.role(peer, self.launched.get() == Some(&peer.pid), headers);
        if role != Role::Child && process.is_some() {
            self.state().agent = process.cloned();
        }
        role
    }

    /// Ends an agent that must not go on, so that `run` can say why.
    pub fn check(&self, process: &Process) -> Result<()> {
        let Some(fault) = self.profile.fault(process) else { return Ok(()) };
        self.state().fault = Some(fault);
        Signal::Terminate.send_to(process.pid);
        anyhow::bail!(fault)
    }

    pub fn agent_pid(&self) -> Option<u32> {
        self.state().agent.as_ref().map(|agent| agent.pid)
    }

    /// For a command that asks before the agent has connected: the innermost process with the launch's arguments.
    pub fn find_agent(&self) {
        if self.state().agent.is_none() {
            let mut told = Process::all();
            told.retain(|process| self.profile.was_told(process));
            let innermost = told.iter().find(|it| told.iter().all(|other| other.parent != Some(it.pid)));
            self.state().agent = innermost.cloned();
        }
    }

    pub fn view(&self) -> View {
        let agent = self.state().agent.clone();
        let view = self.profile.view(agent.map_or_else(Process::planned, |agent| self.without_ours(agent)));
        // If this fails, only a root that was added during the session is missing.
        let _ = self.update_bundle(&view);
        view
    }

    fn without_ours(&self, agent: Process) -> Process {
        let at_launch = process::variables();
        let original = |(name, value): (String, String)| {
            let is_ours = self.spec.ours.get(&name) == Some(&value);
            let value = if is_ours { at_launch.get(&name)?.clone() } else { value };
            Some((name, value))
        };
        let was_told = self.has_started(&agent);
        let mut variables: Variables = agent.variables.into_iter().filter_map(original).collect();
        if !was_told {
            // A background session may have started long before the launch, whose variables it is then given.
            variables.extend(at_launch);
        }
        Process { variables, ..agent }
    }

    pub fn egress(&self, view: &View, role: Role, headers: &http::HeaderMap) -> Egress {
        let reader = if role == Role::Child { "child" } else { self.profile.reader(headers) };
        Egress::of(reader, self.spec.started_in.as_ref(), |name| view.variables.get(name).cloned())
    }

    /// The agent gets one file of extra roots, so it must have the user's too, for the hosts that are tunnelled.
    fn update_bundle(&self, view: &View) -> Result<()> {
        let mut egress = self.egress(view, Role::Agent, &Default::default());
        egress.variables.retain(|name, _| Egress::ROOTS.contains(&name.as_str()));
        let Some(authority) =
            self.authority.as_ref().filter(|_| self.state().bundled.as_ref() != Some(&egress))
        else {
            return Ok(());
        };
        let roots = self.profile.original_roots(&egress);
        let roots: Vec<_> = roots.iter().map(|root| pem::Pem::new("CERTIFICATE", root.to_vec())).collect();
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        self.folder.write(BUNDLE, &(authority.pem() + &pem::encode_many_config(&roots, config)))?;
        self.state().bundled = Some(egress);
        Ok(())
    }

    pub fn restorations(&self) -> Vec<Restoration> {
        let originals = self.view().variables;
        let restoration = |(name, ours): (&String, &String)| Restoration {
            name: name.clone(),
            ours: ours.clone(),
            original: originals.get(name).cloned(),
        };
        self.spec.ours.iter().map(restoration).collect()
    }

    /// The provider at the host and port of a `CONNECT`, with its real scheme.
    pub fn provider(&self, view: &View, wanted: &Target) -> Option<Target> {
        let settings = self.config.current();
        let configured = settings.routes.values().filter_map(|route| route.url.as_ref().map(AsRef::as_ref));
        let mut targets = view.providers.iter().map(String::as_str).chain(configured).filter_map(target);
        let is_known = wanted.port == 443 && view.known_providers.iter().any(|it| it.is_at(&wanted.host));
        (targets.find(|named| (&named.host, named.port) == (&wanted.host, wanted.port)))
            .or_else(|| target(&format!("https://{}", wanted.host)).filter(|_| is_known))
    }

    /// The CA, if it can speak for `host`, or why it cannot.
    pub fn authority(&self, host: &str) -> Result<&Authority, String> {
        let authority = self.authority.as_ref().ok_or("its listener was killed")?;
        Some(authority).filter(|authority| authority.covers(host)).ok_or_else(|| {
            format!("{host} was not known at its start; to record it, give it a route in config.toml")
        })
    }

    /// What the user has put in the place of this provider's origin.
    pub fn redirect(&self, target: &Target) -> Option<String> {
        let (origin, all) = (target.origin(), settings::redirects(&self.config.current()));
        all.into_iter().find_map(|Redirect { from, to }| (from == origin).then_some(to))
    }

    /// Where this provider's model requests end up.
    pub fn reached(&self, provider: &Target) -> Target {
        self.redirect(provider).and_then(|url| target(&url)).unwrap_or_else(|| provider.clone())
    }

    pub fn saw_model_request(&self) {
        self.state().has_seen_model_request = true;
    }

    pub fn went_direct(&self, reason: impl Into<String>) {
        let reason = reason.into();
        if self.state().reasons.insert(reason.clone()) {
            self.keep_for_doctor(&reason);
        }
    }

    pub fn went_unread(&self, reason: String) {
        if self.state().unread.insert(reason.clone()) {
            self.keep_for_doctor(&reason);
        }
    }

    fn keep_for_doctor(&self, reason: &str) {
        if !self.spec.launch.fork {
            unseen::note(&self.home, &self.spec.launch.agent, reason);
        }
    }

    pub fn notices(&self, in_background: bool) -> Vec<String> {
        // An organisation's proxy takes the agent off the listener, which then hears nothing more.
        self.view().obstacle.into_iter().for_each(|obstacle| self.went_direct(obstacle));
        let (state, agent) = (self.state(), &self.spec.launch.agent);
        if let Some(fault) = state.fault {
            return vec![format!("{agent} was ended before it sent anything: {fault}")];
        }
        let direct = state.reasons.iter().map(|reason| format!("{agent} went direct, unrecorded: {reason}"));
        let unread = state.unread.iter().map(|reason| format!("figures of {agent} are missing: {reason}"));
        let mut notices: Vec<_> = direct.chain(unread).collect();
        if state.has_seen_model_request {
            unseen::forget(&self.home, agent, NONE_SEEN);
        } else if notices.is_empty() && !in_background {
            self.keep_for_doctor(NONE_SEEN);
            notices.push(format!("no model request of {agent} was seen; any that it made went direct"));
        }
        notices
    }
}
