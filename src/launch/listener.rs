//! `run`'s side of a launch's listener, which is a process of its own because the agent's children may outlive `run`.
//!
//! `run` binds the socket and keeps it open, so the address stays this launch's even if the listener is killed.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use sidewire_api::{Home, Launch, random_id};
use sidewire_gateway::Source;
use sidewire_os::child::Ending;
use sidewire_os::process::{Variables, reconcile};
use tokio::time::timeout;

use super::{child, fork_ticket, say_direct};
use crate::config::Watched;
use crate::listener::folder::{self, BUNDLE, Folder};
use crate::listener::profile::SavedProfile;
use crate::listener::protocol::{Channel, FromListener, FromRun, Spec};
use crate::{background, daemon, output};

const PATIENCE: Duration = Duration::from_secs(10);

/// An address and a folder, for a listener that has yet to start.
pub struct Reserved {
    home: Home,
    pub launch: Launch,
    arguments: Vec<String>,
    socket: TcpListener,
    pub address: SocketAddr,
    /// Any user of this machine can connect, and must not get to use this user's proxy.
    pub password: String,
    pub folder: Folder,
}

pub struct Listener {
    socket: TcpListener,
    pub folder: Folder,
    spec: Spec,
    channel: Channel,
    /// Said when the agent ends well in a terminal, unless it has moved to the background.
    pub hint: Option<String>,
}

impl Reserved {
    pub fn new(home: &Home, agent: &str, directory: &Path, args: &[OsString]) -> Result<Self> {
        // Without it, the listener would not know which providers are redirected.
        if let Some(problem) = Watched::open(home, true)?.problem() {
            output::note(format_args!("Warning: {problem}"));
        }
        folder::sweep(home);
        let ticket = fork_ticket();
        let launch = Launch {
            id: ticket.clone().unwrap_or_else(|| random_id(8)),
            agent: agent.to_owned(),
            directory: directory.to_string_lossy().into(),
            pid: Some(std::process::id()),
            fork: ticket.is_some(),
            ..Launch::default()
        };
        let arguments = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        let (address, folder) = (socket.local_addr()?, Folder::hold(home, &launch.id)?);
        Ok(Self { home: home.clone(), launch, arguments, socket, address, password: random_id(16), folder })
    }

    pub fn proxy_url(&self) -> String {
        format!("http://sidewire:{}@{}", self.password, self.address)
    }

    pub fn bundle(&self) -> String {
        self.folder.path(BUNDLE).to_string_lossy().into_owned()
    }

    /// `ours` are the variables that the agent gets in place of the user's.
    pub async fn start(self, profile: SavedProfile, ours: Variables) -> Result<Listener> {
        let Self { home, launch, arguments, socket, password, folder, .. } = self;
        let started_in = std::env::current_dir()?.to_string_lossy().into_owned();
        let ours = reconcile(ours);
        let spec = Spec { launch, arguments, password, profile, ours, started_in, is_replacement: false };
        let (channel, gateway) = tokio::join!(spawn(&socket, &spec), daemon::ensure_gateway(&home));
        let channel = channel.context("its listener did not start")?;
        if let Err(error) = gateway {
            anyhow::ensure!(!spec.launch.fork, error);
            say_direct(&spec.launch.agent, format_args!("{error:#}"));
        }
        Ok(Listener { socket, folder, spec, channel, hint: None })
    }
}

async fn spawn(socket: &TcpListener, spec: &Spec) -> Result<Channel> {
    let mut command = background::command(&["internal", "listen"])?;
    command.stderr(Stdio::null());
    let mut channel = Channel::to_listener(command, socket)?;
    channel.send(spec).await?;
    match timeout(PATIENCE, channel.receive()).await? {
        Some(FromListener::Ready) => Ok(channel),
        Some(FromListener::Failed(cause)) => anyhow::bail!(cause),
        _ => anyhow::bail!("it ended without a message"),
    }
}

impl Listener {
    /// Runs the agent to its end, and then says what went round the gateway. Until then the terminal is the agent's.
    pub async fn supervise(mut self, command: Command) -> Result<Ending> {
        let (started, pid) = tokio::sync::oneshot::channel();
        let mut ending =
            tokio::task::spawn_blocking(|| child::supervise(command, |pid| _ = started.send(pid)));
        let Ok(pid) = pid.await else {
            self.folder.retire();
            return Ok(ending.await??);
        };
        let ending = loop {
            let _ = self.channel.send(&FromRun::Started(pid)).await;
            tokio::select! {
                ending = &mut ending => break ending??,
                _ = self.channel.receive::<FromListener>() => self.replace().await,
            }
        };
        let _ = self.channel.send(&FromRun::Ended).await;
        // A listener that is only slow still decides for itself: a session in the background may need the settings.
        let Ok(message) = timeout(PATIENCE, self.channel.receive()).await else { return Ok(ending) };
        let Some(FromListener::Summary { notices, in_background }) = message else {
            self.folder.retire_settings();
            return Ok(ending);
        };
        let hint = self.hint.filter(|_| !in_background && ending.is_success());
        let notices = if self.spec.launch.fork { Vec::new() } else { notices };
        notices.into_iter().chain(hint).for_each(|notice| output::note(format_args!("sidewire: {notice}")));
        Ok(ending)
    }

    async fn replace(&mut self) {
        self.spec.is_replacement = true;
        match spawn(&self.socket, &self.spec).await {
            Ok(channel) => self.channel = channel,
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}
