//! Passes a listening socket and a [claimed](crate::lock::claim) file to another process of this user. Both stay open throughout.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use tempfile::TempDir;
use tokio::net::UnixListener;

const PATIENCE: Duration = Duration::from_secs(10);

/// Gives both, and one byte of the caller's, to the [`Inbox`] at `address`. Blocks until that is acknowledged.
pub fn give(address: &str, socket: &TcpListener, lock: &File, message: u8) -> io::Result<()> {
    let mut stream = UnixStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let (descriptors, mut space) = ([socket.as_fd(), lock.as_fd()], space());
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(&stream, &[IoSlice::new(&[message])], &mut control, SendFlags::empty())?;
    stream.read_exact(&mut [0])
}

/// Where the taker waits. Only this user can reach it.
pub struct Inbox {
    listener: UnixListener,
    path: PathBuf,
    _folder: TempDir,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        // A socket's path has room for about 100 bytes.
        Self::open_in(&std::env::temp_dir()).or_else(|_| Self::open_in("/tmp".as_ref()))
    }

    fn open_in(parent: &Path) -> io::Result<Self> {
        let private = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(parent)?;
        let path = folder.path().join("handover");
        Ok(Self { listener: UnixListener::bind(&path)?, path, _folder: folder })
    }

    pub fn address(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// Safe to cancel.
    pub async fn accept(&mut self) -> io::Result<Giver> {
        let stream = self.listener.accept().await?.0.into_std()?;
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Giver(stream))
    }
}

/// A process that is inside [`give`]. Its call fails if this is dropped unacknowledged.
pub struct Giver(UnixStream);

impl Giver {
    /// The socket, the lock and the message. It may block.
    pub async fn receive(&mut self) -> io::Result<(TcpListener, File, u8)> {
        let (mut message, mut space) = ([0], space());
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.0, &mut [IoSliceMut::new(&mut message)], &mut control, RecvFlags::empty())?;
        let mut received = control.drain().flat_map(|message| match message {
            RecvAncillaryMessage::ScmRights(descriptors) => descriptors.collect(),
            _ => Vec::new(),
        });
        let mut next = || {
            let descriptor = received.next().ok_or_else(|| io::Error::other("it sent no descriptor"))?;
            fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
            Ok::<_, io::Error>(descriptor)
        };
        Ok((next()?.into(), next()?.into(), message[0]))
    }

    pub async fn acknowledge(mut self) -> io::Result<()> {
        self.0.write_all(&[1])
    }
}

fn space() -> [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(2))] {
    [MaybeUninit::uninit(); _]
}
