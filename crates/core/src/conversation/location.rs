//! Where a launched agent works: the ledger's project, and the root of an aside's reads.
//!
//! A root always comes from the launch or the host. The agent's own environment block can only rule one out.

use std::path::Path;

use hashlink::LruCache;

use crate::id::{LaunchId, SessionId};

const SESSIONS: usize = 1000;

#[derive(Clone, Default)]
pub(crate) struct Location {
    pub launch_id: Option<LaunchId>,
    /// The launch's directory.
    pub launch: Option<String>,
    /// From the host's prompt hook.
    pub reported: Option<String>,
    /// From the metadata of the host's request.
    pub workspaces: Vec<String>,
    /// From the agent's own environment block.
    pub environment: Option<String>,
}

impl Location {
    /// Takes what a newer request says, and keeps what it is silent about.
    pub fn update(&mut self, newer: &Self) {
        self.launch_id = newer.launch_id.clone().or(self.launch_id.take());
        self.launch = newer.launch.clone().or(self.launch.take());
        self.reported = newer.reported.clone().or(self.reported.take());
        self.environment = newer.environment.clone().or(self.environment.take());
        if !newer.workspaces.is_empty() {
            self.workspaces.clone_from(&newer.workspaces);
        }
    }

    /// `None` without a launch.
    pub fn project(&self) -> Option<&str> {
        let launch = self.launch.as_deref()?;
        let elsewhere = self.environment.as_deref().filter(|now| !Path::new(now).starts_with(launch));
        self.reported.as_deref().or(elsewhere).or(Some(launch))
    }

    /// `is_same` says whether two paths name one directory. An error is the directory that the agent has moved to.
    pub fn root(&self, is_same: impl Fn(&str, &str) -> bool) -> Result<Option<&str>, &str> {
        let Some(launch) = &self.launch else { return Ok(None) };
        let (None, Some(now)) = (&self.reported, &self.environment) else {
            return Ok(Some(self.reported.as_ref().unwrap_or(launch)));
        };
        let mut named = [launch].into_iter().chain(&self.workspaces);
        named.find(|root| is_same(root, now)).map(|root| Some(root.as_str())).ok_or(now)
    }
}

/// The directory that each session's prompt hook last gave. It comes before the request.
pub(super) struct ReportedDirectories(LruCache<String, String>);

impl Default for ReportedDirectories {
    fn default() -> Self {
        Self(LruCache::new(SESSIONS))
    }
}

impl ReportedDirectories {
    pub fn insert(&mut self, session: SessionId, directory: String) {
        self.0.insert(session.0, directory);
    }

    /// A subagent's session is its parent's with a suffix.
    pub fn of(&self, SessionId(session): &SessionId) -> Option<String> {
        self.0.peek(session.split_once('/').map_or(session.as_str(), |(parent, _)| parent)).cloned()
    }
}
