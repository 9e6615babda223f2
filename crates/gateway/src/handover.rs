//! Passes the listening socket and the lock from a running gateway to its successor, over a Unix socket.
//!
//! Both stay open throughout, so no connection is refused and no other program gets the address. The old gateway
//! serves on until the new one says that it is ready; if that fails to start, nothing has changed.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use sidewire_api::{Client, Handover};
use tokio::net::UnixListener;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Descriptors {
    pub listener: TcpListener,
    pub claim: File,
    /// The gateway exits when it is long unused, and so will its successor.
    pub on_demand: bool,
}

impl Descriptors {
    /// Blocks until the successor is ready.
    pub fn give(&self, successor: &Handover) -> io::Result<()> {
        let mut stream = UnixStream::connect(&successor.socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let (descriptors, mut space) = ([self.listener.as_fd(), self.claim.as_fd()], space());
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&stream, &[IoSlice::new(&[self.on_demand.into()])], &mut control, SendFlags::empty())?;
        stream.read_exact(&mut [0])
    }

    pub async fn take(from: Client) -> io::Result<(Self, Predecessor)> {
        let listen_in = |parent: &Path| {
            let folder = tempfile::Builder::new().permissions(private()).tempdir_in(parent)?;
            let path = folder.path().join("handover");
            io::Result::Ok((UnixListener::bind(&path)?, path, folder))
        };
        // A socket's path has room for about 100 bytes.
        let (waiting, path, _folder) =
            listen_in(&std::env::temp_dir()).or_else(|_| listen_in("/tmp".as_ref()))?;
        let handover = Handover { socket: path.to_string_lossy().into_owned() };
        let mut asking = tokio::spawn(async move { from.hand_over(&handover).await });
        let stream = tokio::select! {
            accepted = waiting.accept() => accepted?.0.into_std()?,
            answer = &mut asking => return Err(io::Error::other(answer?.err().map(|it| it.to_string()).unwrap_or_default())),
        };
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok((Self::receive(&stream)?, Predecessor(stream)))
    }

    fn receive(stream: &UnixStream) -> io::Result<Self> {
        let (mut on_demand, mut space) = ([0], space());
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(stream, &mut [IoSliceMut::new(&mut on_demand)], &mut control, RecvFlags::empty())?;
        let mut received = control.drain().flat_map(|message| match message {
            RecvAncillaryMessage::ScmRights(descriptors) => descriptors.collect(),
            _ => Vec::new(),
        });
        let mut next = || {
            let descriptor = received.next().ok_or_else(|| io::Error::other("it sent no descriptor"))?;
            fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
            Ok::<_, io::Error>(descriptor)
        };
        Ok(Self { listener: next()?.into(), claim: next()?.into(), on_demand: on_demand == [1] })
    }
}

/// The gateway that has given its descriptors, and still serves.
pub struct Predecessor(UnixStream);

impl Predecessor {
    /// If it has gone in the meantime, so much the better.
    pub fn relieve(mut self) {
        let _ = self.0.write_all(&[1]);
    }
}

fn space() -> [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(2))] {
    [MaybeUninit::uninit(); _]
}

fn private() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}
