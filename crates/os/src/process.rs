//! Other processes of this user: which one owns a connection, and what they were started with. All of it blocks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf, is_separator};

use listeners::{Protocol, SocketState};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

const MOST_LOOKS: usize = 6;
const MOST_ANCESTORS: usize = 64;

/// The variable from which programs take the user's home.
pub const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

/// By [`variable_name`], if they are a process's.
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
    /// Those that connect from `address`, which connections to different places can share.
    ///
    /// One look at the system's tables can miss a socket, or name a child that held a copy of it only while it started.
    /// So a process counts once it has been seen twice, unless it is expected.
    pub fn at(address: SocketAddr, is_expected: impl Fn(&Self) -> bool) -> Vec<Self> {
        let mut seen = Vec::<Self>::new();
        for _ in 0..MOST_LOOKS {
            let mut owners = Self::holding(address);
            if let Some(index) = owners.iter().position(&is_expected) {
                return vec![owners.swap_remove(index)];
            }
            // As first seen: it still held the socket after that was read.
            let again: Vec<_> =
                seen.extract_if(.., |earlier| owners.iter().any(|it| it.pid == earlier.pid)).collect();
            if !again.is_empty() {
                return again;
            }
            seen.extend(owners);
        }
        Vec::new()
    }

    fn holding(address: SocketAddr) -> Vec<Self> {
        let sockets = listeners::get_all().unwrap_or_default().into_iter().filter(|it| {
            (it.socket.ip().to_canonical(), it.socket.port()) == (address.ip(), address.port())
                && (it.protocol, it.state) == (Protocol::TCP, SocketState::Established)
        });
        // One without arguments is in the middle of `exec`.
        sockets.filter_map(|it| Self::with_id(it.process.pid)).filter(|it| !it.args.is_empty()).collect()
    }

    /// One that has yet to start with this process's variables.
    pub fn planned() -> Self {
        Self { variables: variables(), ..Self::default() }
    }

    pub fn with_id(pid: u32) -> Option<Self> {
        Self::read(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).pop()
    }

    /// The ids of this process's parent, of that one's parent, and so on.
    pub fn ancestors() -> Vec<u32> {
        let parent = |pid: &u32| Self::with_id(*pid)?.parent.filter(|parent| parent != pid);
        std::iter::successors(parent(&std::process::id()), parent).take(MOST_ANCESTORS).collect()
    }

    pub fn all() -> Vec<Self> {
        Self::read(ProcessesToUpdate::All)
    }

    /// The file name that it was started under, without an extension. A title that it gave itself starts with it too.
    pub fn name(&self) -> &str {
        let file = self.args.first().and_then(|first| first.rsplit(is_separator).next()).unwrap_or_default();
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
        let pair = |entry: String| {
            entry.split_once('=').map(|(name, value)| (variable_name(name), value.to_owned()))
        };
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
    std::env::vars_os().map(|(name, value)| (variable_name(&text(name)), text(value))).collect()
}

/// In upper case where the system takes all spellings for one variable.
pub fn variable_name(name: &str) -> String {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

/// Where two spellings are one variable, gives both the value of the one in upper case, so that either may be set last.
pub fn reconcile(variables: Variables) -> Variables {
    let value = |name, own| variables.get(&variable_name(name)).unwrap_or(own).clone();
    variables.iter().map(|(name, own)| (name.clone(), value(name, own))).collect()
}

/// While it starts, one test's child has the other tests' sockets and locks too.
#[cfg(test)]
pub(crate) static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// They give sockets to children as Unix does.
#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::cell::RefCell;
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::os::fd::OwnedFd;
    use std::process::{Child, Command, Stdio};

    use tokio::net::TcpSocket;

    use super::*;

    /// A child that has the socket, and has started.
    fn hand_to_child(socket: TcpStream) -> Child {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(OwnedFd::from(socket));
        let mut child = command.spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(b".").unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        child
    }

    fn ids(processes: Vec<Process>) -> Vec<u32> {
        processes.iter().map(|process| process.pid).collect()
    }

    #[test]
    fn a_child_that_has_a_copy_of_a_socket_for_a_moment_is_not_its_owner() {
        let _turn = ONE_AT_A_TIME.blocking_lock();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = TcpStream::connect(server.local_addr().unwrap()).unwrap();
        let child = RefCell::new(hand_to_child(socket.try_clone().unwrap()));
        let ends_once_seen = |_: &Process| {
            child.borrow_mut().wait().unwrap();
            false
        };
        assert_eq!(ids(Process::at(socket.local_addr().unwrap(), ends_once_seen)), [std::process::id()]);
    }

    #[tokio::test]
    async fn of_two_that_connect_from_one_address_the_expected_one_is_found() {
        let _turn = ONE_AT_A_TIME.lock().await;
        let servers = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let (mut address, mut children) = ("127.0.0.1:0".parse().unwrap(), Vec::new());
        for server in &servers {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_reuseaddr(true).unwrap();
            socket.bind(address).unwrap();
            address = socket.local_addr().unwrap();
            let stream = socket.connect(server.local_addr().unwrap()).await.unwrap();
            children.push(hand_to_child(stream.into_std().unwrap()));
        }
        for child in &children {
            assert_eq!(ids(Process::at(address, |process| process.pid == child.id())), [child.id()]);
        }
        assert_eq!(Process::at(address, |_| false).len(), 2);
        for mut child in children {
            child.wait().unwrap();
        }
        assert!(Process::at(address, |_| false).is_empty());
    }
}
