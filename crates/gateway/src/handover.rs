//! Passes the listening socket and the lock from a running gateway to its successor.
//!
//! Both stay open throughout, so no connection is refused and no other program gets the address. The old gateway
//! serves on until the new one says that it is ready; if that fails to start, nothing has changed.

use std::fs::File;
use std::io;
use std::net::TcpListener;
use std::time::Duration;

use sidewire_api::{Client, Error, Handover};
use sidewire_os::handover::{self, Giver, Inbox};
use tokio::task::JoinHandle;

/// How long a predecessor gets to say that it has stopped accepting.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Descriptors {
    pub listener: TcpListener,
    pub claim: File,
    /// The gateway exits when it is long unused, and so will its successor.
    pub on_demand: bool,
}

impl Descriptors {
    /// Blocks until the successor is ready.
    pub fn give(&self, successor: &Handover) -> io::Result<()> {
        handover::give(&successor.socket, &self.listener, &self.claim, self.on_demand.into())
    }

    pub async fn take(from: Client) -> io::Result<(Self, Predecessor)> {
        let mut inbox = Inbox::open()?;
        let handover = Handover { socket: inbox.address() };
        let mut asking = tokio::spawn(async move { from.hand_over(&handover).await });
        let mut giver = tokio::select! {
            giver = inbox.accept() => giver?,
            answer = &mut asking => return Err(io::Error::other(answer?.err().map(|it| it.to_string()).unwrap_or_default())),
        };
        let (listener, claim, on_demand) = giver.receive().await?;
        Ok((Self { listener, claim, on_demand: on_demand == 1 }, Predecessor { giver, asking }))
    }
}

/// The gateway that has given its descriptors, and still serves.
pub struct Predecessor {
    giver: Giver,
    asking: JoinHandle<Result<(), Error>>,
}

impl Predecessor {
    /// Returns once it accepts no more: on Windows, of two processes that accept on one socket, the slower one blocks.
    /// If it has gone in the meantime, so much the better.
    pub async fn relieve(self) {
        let _ = self.giver.acknowledge().await;
        let _ = tokio::time::timeout(PATIENCE, self.asking).await;
    }
}
