//! Starts the gateway in the background.

pub mod presence;

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use sidewire_api::{Client, Error, Home};
use tokio::process::Child;

use crate::background;

const LOG: &str = "gateway.log";
/// Exists from a `stop` until the user wants a gateway again. Meanwhile none starts on demand.
const STOPPED: &str = "gateway.stopped";
const POLL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(10);
/// A healthy gateway can lose the lock to a command that is only probing it, so one exit proves nothing.
const STARTS: usize = 3;
/// A gateway takes its lock a moment before it publishes its address, where something else may answer until then.
const UNPROVEN: usize = 40;

/// A client of a gateway that has just answered, started now if need be.
pub async fn ensure_gateway(home: &Home) -> Result<Client> {
    in_time(home, answering(home, false)).await
}

/// The same for a launch that has lost its gateway, and may have missed being told that the user stopped it.
pub async fn revive_gateway(home: &Home) -> Result<Client> {
    in_time(home, answering(home, true)).await
}

pub fn mark_stopped(home: &Home) {
    // Without a state folder nothing is attached. On a full disk, launches still hear it from the gateway.
    if home.state_file("").exists() {
        let _ = home.open_private(STOPPED);
    }
}

pub fn unmark_stopped(home: &Home) {
    let _ = std::fs::remove_file(home.state_file(STOPPED));
}

pub fn is_stopped(home: &Home) -> bool {
    home.state_file(STOPPED).exists()
}

/// Starts a gateway that takes over from the running one.
pub async fn replace_gateway(home: &Home) -> Result<Client> {
    unmark_stopped(home);
    let mut successor = Started::spawn(home, &["--replace"])?;
    let published = async {
        while home.running().is_none_or(|running| Some(running.pid) != successor.child.id()) {
            if successor.child.try_wait()?.is_some() {
                bail!("the gateway stays, because its successor did not start: {}", successor.output(home));
            }
            tokio::time::sleep(POLL).await;
        }
        // Until it is relieved, the old one may be the one that answers.
        let client = Client::find(home)?;
        while !client.status().await.is_ok_and(|status| status.pid == client.endpoint().pid) {
            tokio::time::sleep(POLL).await;
        }
        Ok(client)
    };
    in_time(home, published).await
}

async fn in_time(home: &Home, starting: impl Future<Output = Result<Client>>) -> Result<Client> {
    let late = |_| anyhow!("the gateway does not answer; see {}", home.state_file(LOG).display());
    tokio::time::timeout(PATIENCE, starting).await.map_err(late)?
}

async fn answering(home: &Home, is_revival: bool) -> Result<Client> {
    let mut started: Option<Started> = None;
    let (mut starts, mut unproven) = (0, 0);
    loop {
        let ended = match &mut started {
            Some(started) => started.child.try_wait()?.is_some(),
            None => true,
        };
        let found = async {
            let client = Client::find(home)?;
            client.status().await.map(|_| client)
        };
        match found.await {
            Ok(client) => return Ok(client),
            Err(Error::NotRunning) if is_revival && is_stopped(home) => bail!("it was stopped"),
            Err(Error::NotRunning) if ended => {
                if let Some(failed) = started.filter(|_| starts == STARTS) {
                    bail!("the gateway did not start: {}", failed.output(home));
                }
                if !is_revival {
                    unmark_stopped(home);
                }
                started = Some(Started::spawn(home, &[])?);
                starts += 1;
            }
            Err(Error::Unproven) if unproven == UNPROVEN => return Err(Error::Unproven.into()),
            Err(error) => unproven += usize::from(matches!(error, Error::Unproven)),
        }
        tokio::time::sleep(POLL).await;
    }
}

struct Started {
    child: Child,
    /// Where its output begins in the log.
    offset: u64,
}

impl Started {
    fn spawn(home: &Home, flags: &[&str]) -> Result<Self> {
        let log = home.open_private(LOG)?;
        let offset = log.metadata()?.len();
        let mut command = background::command(&["serve", "--on-demand"])?;
        command.args(flags).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = sidewire_os::daemon::spawn(&mut command).context("cannot start the gateway")?;
        Ok(Self { child, offset })
    }

    fn output(&self, home: &Home) -> String {
        let log = std::fs::read(home.state_file(LOG)).unwrap_or_default();
        let written = String::from_utf8_lossy(log.get(self.offset as usize..).unwrap_or_default());
        match written.trim() {
            "" => "it ended without a message".to_owned(),
            message => message.trim_start_matches("sidewire: ").to_owned(),
        }
    }
}
