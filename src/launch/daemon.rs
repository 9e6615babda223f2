//! Starts the gateway in the background when none runs.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use sidewire_api::{Client, Home};
use tokio::process::{Child, Command};

const LOG: &str = "gateway.log";
const POLL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(10);
/// A healthy gateway can lose the lock to a command that is only probing it, so one exit proves nothing.
const STARTS: usize = 3;

/// This program's path as it was at first use: once an upgrade replaces the file, Linux reports it as deleted.
pub fn executable() -> Result<&'static Path> {
    static PATH: LazyLock<std::io::Result<PathBuf>> = LazyLock::new(std::env::current_exe);
    PATH.as_deref().map_err(|error| anyhow!("cannot find sidewire's own path: {error}"))
}

/// A client of a gateway that has just answered, started now if need be.
pub async fn ensure_gateway(home: &Home) -> Result<Client> {
    tokio::time::timeout(PATIENCE, answering(home, executable()?))
        .await
        .map_err(|_| anyhow!("the gateway does not answer; see {}", home.state_file(LOG).display()))?
}

async fn answering(home: &Home, executable: &Path) -> Result<Client> {
    let mut started: Option<Started> = None;
    let mut starts = 0;
    loop {
        let ended = match &mut started {
            Some(started) => started.child.try_wait()?.is_some(),
            None => true,
        };
        match Client::find(home) {
            Ok(client) if client.status().await.is_ok() => return Ok(client),
            Err(sidewire_api::Error::NotRunning) if ended => {
                if let Some(failed) = started.filter(|_| starts == STARTS) {
                    bail!("the gateway did not start: {}", failed.output(home));
                }
                started = Some(Started::spawn(home, executable)?);
                starts += 1;
            }
            Ok(_) | Err(sidewire_api::Error::NotRunning) => {}
            Err(error) => return Err(error.into()),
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
    fn spawn(home: &Home, executable: &Path) -> Result<Self> {
        let log = home.open_private(LOG)?;
        let offset = log.metadata()?.len();
        let mut command = Command::new(executable);
        // In a process group of its own, it gets none of the signals that the terminal sends to the agent.
        command.args(["serve", "--on-demand"]).current_dir("/").process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        if let Some(folder) = std::env::var_os("SIDEWIRE_HOME").filter(|folder| !folder.is_empty()) {
            command.env("SIDEWIRE_HOME", std::path::absolute(folder)?);
        }
        let child = command.spawn().with_context(|| format!("cannot start {}", executable.display()))?;
        Ok(Self { child, offset })
    }

    fn output(&self, home: &Home) -> String {
        let log = std::fs::read(home.state_file(LOG)).unwrap_or_default();
        let own = String::from_utf8_lossy(log.get(self.offset as usize..).unwrap_or_default());
        match own.trim() {
            "" => "it ended without a message".to_owned(),
            message => message.trim_start_matches("sidewire: ").to_owned(),
        }
    }
}
