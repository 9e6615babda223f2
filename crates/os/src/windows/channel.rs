//! The channel is a pipe each way, and the socket's description goes through it first.

use std::io::{self, Read, Write, stdin, stdout};
use std::net::TcpListener;
use std::os::windows::io::{AsHandle, OwnedHandle};

use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::Command;

use super::socket::Description;

pub struct Channel(Lines<BufReader<File>>, File);

impl Channel {
    pub fn to_child(mut command: Command, socket: &TcpListener) -> io::Result<Self> {
        let ((its_input, mut output), (input, its_output)) = (io::pipe()?, io::pipe()?);
        let child = super::daemon::spawn(command.stdin(its_input).stdout(its_output))?;
        drop(command);
        output.write_all(&Description::of(socket, child.id().unwrap_or_default())?.0)?;
        Ok(Self::over(input.into(), output.into()))
    }

    pub fn to_parent() -> io::Result<(Self, TcpListener)> {
        let (mut input, mut socket) =
            (std::fs::File::from(stdin().as_handle().try_clone_to_owned()?), Description::EMPTY);
        input.read_exact(&mut socket.0)?;
        Ok((Self::over(input.into(), stdout().as_handle().try_clone_to_owned()?), socket.open()?))
    }

    fn over(input: OwnedHandle, output: OwnedHandle) -> Self {
        let [input, output] = [input, output].map(|pipe| File::from_std(pipe.into()));
        Self(BufReader::new(input).lines(), output)
    }

    pub async fn send(&mut self, line: &str) -> io::Result<()> {
        self.1.write_all(format!("{line}\n").as_bytes()).await?;
        self.1.flush().await
    }

    pub async fn receive(&mut self) -> Option<String> {
        self.0.next_line().await.ok()?
    }
}
