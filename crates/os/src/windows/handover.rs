//! The giver copies both into the process that waits at a named pipe, and tells it what they are called there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::windows::io::AsRawHandle;
use std::sync::mpsc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::System::Pipes::GetNamedPipeServerProcessId;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, PROCESS_DUP_HANDLE};

use super::handle::{self, check};
use super::socket::Description;

const PATIENCE: Duration = Duration::from_secs(10);
const PIPES: &str = r"\\.\pipe\sidewire-handover-";

pub fn give(address: &str, socket: &TcpListener, lock: &File, message: u8) -> io::Result<()> {
    if !address.strip_prefix(PIPES).is_some_and(|id| id.chars().all(|c| c.is_ascii_hexdigit())) {
        return Err(io::Error::other("it is not the address of a new gateway"));
    }
    let mut pipe = File::options().read(true).write(true).open(address)?;
    let (mut pid, mut copy) = (0, std::ptr::null_mut());
    // SAFETY: the pipe is open, and the pointer is to a number.
    check(unsafe { GetNamedPipeServerProcessId(pipe.as_raw_handle(), &mut pid) })?;
    let (taker, socket) = (handle::process(pid, PROCESS_DUP_HANDLE)?, Description::of(socket, pid)?);
    // SAFETY: the handles are open. The copy is the taker's, and is only a number here.
    check(unsafe {
        let (lock, taker) = (lock.as_raw_handle(), taker.as_raw_handle());
        DuplicateHandle(GetCurrentProcess(), lock, taker, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS)
    })?;
    pipe.write_all(&[&socket.0[..], &(copy as u64).to_le_bytes(), &[message]].concat())?;
    // A pipe has no limit on how long a read takes.
    let (sender, acknowledged) = mpsc::channel();
    std::thread::spawn(move || sender.send(pipe.read_exact(&mut [0])));
    acknowledged.recv_timeout(PATIENCE).map_err(|_| io::ErrorKind::TimedOut)?
}

/// By default only its maker and administrators can write to a pipe, and only from this machine.
pub struct Inbox {
    pipe: Option<NamedPipeServer>,
    address: String,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let address =
            format!("{PIPES}{:x}", getrandom::u64().map_err(|it| io::Error::other(it.to_string()))?);
        Ok(Self { pipe: Some(ServerOptions::new().first_pipe_instance(true).create(&address)?), address })
    }

    pub fn address(&self) -> String {
        self.address.clone()
    }

    pub async fn accept(&mut self) -> io::Result<Giver> {
        self.pipe.as_ref().ok_or(io::ErrorKind::NotConnected)?.connect().await?;
        Ok(Giver(self.pipe.take().ok_or(io::ErrorKind::NotConnected)?))
    }
}

pub struct Giver(NamedPipeServer);

impl Giver {
    pub async fn receive(&mut self) -> io::Result<(TcpListener, File, u8)> {
        let mut socket = Description::EMPTY;
        tokio::time::timeout(PATIENCE, self.0.read_exact(&mut socket.0)).await??;
        // SAFETY: only this user can write here, and `give` has made the handle for this process.
        let lock = unsafe { handle::owned(self.0.read_u64_le().await? as _) }?;
        Ok((socket.open()?, lock.into(), self.0.read_u8().await?))
    }

    pub async fn acknowledge(mut self) -> io::Result<()> {
        self.0.write_all(&[1]).await?;
        // The write may still be under way, so the giver hangs up first.
        let _ = tokio::time::timeout(PATIENCE, self.0.read_u8()).await;
        Ok(())
    }
}
