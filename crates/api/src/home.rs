//! Where one user's configuration and state live, and how commands find the running gateway.
//!
//! A gateway holds an exclusive lock on `gateway.lock` for as long as it runs. The lock, not the presence of
//! `gateway.json`, says whether it is alive. That a connection has reached it is for [`crate::proof`] to show.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use sidewire_os::{file, lock};

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("cannot find your home folder; set SIDEWIRE_HOME")]
    NoHome,
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

/// How to reach a gateway. It outlives the process, so that the next one comes back on the same address.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub token: String,
    pub pid: u32,
    pub version: String,
}

impl Endpoint {
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
}

impl Home {
    /// `SIDEWIRE_HOME` if it is set, else the XDG folders, or on Windows those for applications' data.
    pub fn from_env() -> Result<Self, HomeError> {
        if let Some(dir) = std::env::var_os("SIDEWIRE_HOME").filter(|dir| !dir.is_empty()) {
            return Ok(Self::at(std::path::absolute(&dir).map_err(failed(Path::new(&dir)))?));
        }
        let base = etcetera::choose_base_strategy().map_err(|_| HomeError::NoHome)?;
        Ok(Self {
            config: base.config_dir().join("sidewire"),
            // On Windows that is the folder which does not follow the user to other machines.
            state: base.state_dir().unwrap_or_else(|| base.cache_dir()).join("sidewire"),
        })
    }

    pub fn at(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self { config: dir.clone(), state: dir }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn ledger_file(&self) -> PathBuf {
        self.state_file("ledger.sqlite")
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        // With the system's own separator, since agents compare such paths as text.
        name.split('/').fold(self.state.clone(), |path, part| path.join(part))
    }

    /// Holds the gateway's address and token.
    pub fn endpoint_file(&self) -> PathBuf {
        self.state_file(ENDPOINT)
    }

    /// Opens a state file for appending. It and its folders are created private to the user.
    pub fn open_private(&self, name: &str) -> Result<File, HomeError> {
        let path = self.state_file(name);
        let folder = path.parent().unwrap_or(&self.state);
        file::create_private_folder(folder).map_err(failed(folder))?;
        file::open_private(&path).map_err(failed(&path))
    }

    /// Replaces a state file in one step, so that no reader sees half of it.
    pub fn write_private(&self, name: &str, content: &[u8]) -> Result<PathBuf, HomeError> {
        let draft = format!("{name}.{}.tmp", random_id(4));
        let (from, to) = (self.state_file(&draft), self.state_file(name));
        let written = self.open_private(&draft)?.write_all(content).and_then(|()| file::replace(&from, &to));
        if written.is_err() {
            let _ = fs::remove_file(&from);
        }
        written.map_err(failed(&to))?;
        Ok(to)
    }

    /// Takes the gateway's lock, which lasts as long as the returned file. `None` if it is held.
    pub fn claim(&self) -> Result<Option<File>, HomeError> {
        file::create_private_folder(&self.state).map_err(failed(&self.state))?;
        lock::claim(&self.state_file(LOCK)).map_err(failed(&self.state_file(LOCK)))
    }

    /// The endpoint of the gateway that ran last, alive or not.
    pub fn last_endpoint(&self) -> Option<Endpoint> {
        serde_json::from_slice(&fs::read(self.endpoint_file()).ok()?).ok()
    }

    /// Whether `path` is where some home keeps its gateway's token.
    pub fn keeps_token_in(path: &Path) -> bool {
        path.ends_with(ENDPOINT) && path.with_file_name(LOCK).exists()
    }

    pub fn running(&self) -> Option<Endpoint> {
        lock::is_claimed(&self.state_file(LOCK)).then(|| self.last_endpoint()).flatten()
    }

    pub fn publish(&self, endpoint: &Endpoint) -> Result<(), HomeError> {
        let json = serde_json::to_vec(endpoint).expect("an endpoint holds only strings and numbers");
        self.write_private(ENDPOINT, &json).map(drop)
    }
}

const LOCK: &str = "gateway.lock";
const ENDPOINT: &str = "gateway.json";

fn failed(path: &Path) -> impl FnOnce(io::Error) -> HomeError {
    let path = path.to_owned();
    |cause| HomeError::File { path, cause }
}

/// `bytes` random bytes in hexadecimal.
pub fn random_id(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the operating system provides randomness");
    hex(&random)
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
