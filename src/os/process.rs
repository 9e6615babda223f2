//! Other processes of this user: which one owns a connection, and what they were started with. All of it blocks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use listeners::{Protocol, SocketState};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Process {
    pub pid: u32,
    pub parent: Option<u32>,
    pub args: Vec<String>,
    pub directory: Option<PathBuf>,
    /// As it was at the start.
    pub variables: Variables,
}

impl Process {
    /// The one that connects from `address`.
    pub fn at(address: SocketAddr) -> Option<Self> {
        let sockets = listeners::get_all().ok()?;
        let owner = sockets.iter().find(|it| {
            (it.socket.ip().to_canonical(), it.socket.port()) == (address.ip(), address.port())
                && (it.protocol, it.state) == (Protocol::TCP, SocketState::Established)
        })?;
        Self::with_id(owner.process.pid)
    }

    /// One that has yet to start with this process's variables.
    pub fn planned() -> Self {
        Self { variables: variables(), ..Self::default() }
    }

    pub fn with_id(pid: u32) -> Option<Self> {
        Self::read(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).pop()
    }

    pub fn all() -> Vec<Self> {
        Self::read(ProcessesToUpdate::All)
    }

    /// The file name that it was started under, without an extension. A title that it gave itself starts with it too.
    pub fn name(&self) -> &str {
        let file = self.args.first().and_then(|first| first.rsplit('/').next()).unwrap_or_default();
        file.split(['.', ' ']).next().unwrap_or_default()
    }

    pub fn has_argument_with(&self, text: &str) -> bool {
        self.args.iter().any(|arg| arg.contains(text))
    }

    pub fn has_variable_with(&self, text: &str) -> bool {
        self.variables.values().any(|value| value.contains(text))
    }

    fn read(which: ProcessesToUpdate<'_>) -> Vec<Self> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        let wanted =
            ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(which, false, wanted.with_cwd(UpdateKind::Always).without_tasks());
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let pair =
            |entry: String| entry.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        let alive = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
        let described = alive.map(|process| Self {
            pid: process.pid().as_u32(),
            parent: process.parent().map(Pid::as_u32),
            args: process.cmd().iter().map(text).collect(),
            directory: process.cwd().map(Path::to_owned),
            variables: process.environ().iter().map(text).filter_map(pair).collect(),
        });
        described.collect()
    }
}

/// This process's variables.
pub fn variables() -> Variables {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}
