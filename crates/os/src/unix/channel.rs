//! Starts a child with a listening socket, and with a private channel to its parent that touches no file.
//!
//! The channel is the child's standard input and the socket its standard output, so both survive
//! [`detach`](super::daemon::detach).

use std::io::{self, stdin, stdout};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::Command;

/// Carries lines of text both ways.
pub struct Channel(Lines<BufReader<tokio::net::UnixStream>>);

impl Channel {
    /// The parent's end. The command is used up, as it would keep the child's end open.
    pub fn to_child(mut command: Command, socket: &TcpListener) -> io::Result<Self> {
        let (parents, childs) = UnixStream::pair()?;
        super::daemon::spawn(
            command.stdin(OwnedFd::from(childs)).stdout(OwnedFd::from(socket.try_clone()?)),
        )?;
        Self::over(parents)
    }

    /// The child's end, and the socket.
    pub fn to_parent() -> io::Result<(Self, TcpListener)> {
        let channel = Self::over(stdin().as_fd().try_clone_to_owned()?.into())?;
        Ok((channel, stdout().as_fd().try_clone_to_owned()?.into()))
    }

    fn over(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self(BufReader::new(tokio::net::UnixStream::from_std(stream)?).lines()))
    }

    pub async fn send(&mut self, line: &str) -> io::Result<()> {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).await
    }

    /// `None` once the other end has gone. Safe to cancel.
    pub async fn receive(&mut self) -> Option<String> {
        self.0.next_line().await.ok()?
    }
}
