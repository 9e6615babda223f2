//! Which session a command is about: the one that the user names, the one that it was run from, or this project's.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::SignedDuration;
use sidewire_api::{Aside, Client, Home, Launch, Session};
use sidewire_os::process::Process;

use crate::agents::forking::Target;
use crate::agents::{self, Launcher};
use crate::launch::BESIDE;

/// Of sessions that have ended, those this close to the newest could be meant too.
const RIVALRY: SignedDuration = SignedDuration::from_hours(1);
/// A session that has been over for longer gives way to a newer run of a script.
const STALE: SignedDuration = SignedDuration::from_hours(24);
const LISTED: usize = 10;

/// Where a command runs.
pub struct Place {
    directory: PathBuf,
    repository: Option<PathBuf>,
    user_home: Option<PathBuf>,
    /// The sessions that its variables name.
    ids: Vec<String>,
    ancestors: Vec<u32>,
}

fn real(directory: impl AsRef<Path>) -> PathBuf {
    sidewire_os::file::real(directory.as_ref()).unwrap_or_else(|_| directory.as_ref().into())
}

fn repository(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|folder| folder.join(".git").exists())
}

impl Place {
    pub fn here() -> Self {
        let variables = agents::programs().filter_map(|name| Launcher::of(name)?.forking.as_ref()?.variable);
        let ids = variables.filter_map(|name| std::env::var(name).ok()).collect();
        let (directory, user_home) = (real("."), std::env::home_dir().map(real));
        let repository = repository(&directory).map(Into::into);
        let beside = std::env::var(BESIDE).ok().and_then(|run| run.parse().ok());
        let ancestors = Process::ancestors().into_iter().chain(beside).collect();
        Self { directory, repository, user_home, ids, ancestors }
    }

    /// Whether a session in `directory` is of this project. If it is, the longer the path that it shares, the nearer.
    fn nearness(&self, directory: &str) -> Option<usize> {
        let directory = real(directory);
        let (ours, theirs) = (self.repository.as_deref(), repository(&directory));
        // All of a user's projects lie below these.
        let is_too_wide = directory.parent().is_none() || self.user_home.as_ref() == Some(&directory);
        let is_above =
            self.directory.starts_with(&directory) && (!is_too_wide || self.directory == directory);
        match theirs {
            _ if is_above && (theirs.is_none() || theirs == ours) => Some(directory.iter().count()),
            Some(root) if theirs == ours && self.user_home.as_deref() != Some(root) => Some(0),
            _ => None,
        }
    }

    /// One that has moved, as to a worktree, is still found from where it was started.
    fn nearness_of(&self, session: &Session) -> Option<usize> {
        let started = || self.nearness(&session.launch.as_ref()?.directory).map(|_| 0);
        self.nearness(session.directory.as_ref()?).or_else(started)
    }

    /// The session whose agent has run this command. Of several, the innermost has made the newest request.
    pub fn origin<'a>(&self, all: &'a [Session]) -> Option<&'a Session> {
        let is_named = |it: &Session| it.id.as_ref().is_some_and(|id| self.ids.contains(id));
        let is_ancestor = |it: &Session| {
            it.live
                && it.launch.as_ref().is_some_and(|launch| self.is_inside(launch))
                && !all.iter().any(|other| is_named(other) && other.launch == it.launch)
        };
        all.iter().filter(|it| !it.subagent && (is_named(it) || is_ancestor(it))).max_by_key(|it| it.active)
    }

    /// Whether an aside is of this project.
    pub fn has(&self, aside: &Aside, all: &[Session]) -> bool {
        aside.directory.is_some() && self.nearness_of(&aside.session_among(all)).is_some()
    }

    /// Whether this command is one of that agent's.
    pub fn is_inside(&self, launch: &Launch) -> bool {
        launch.pid.is_some_and(|pid| self.ancestors.contains(&pid))
    }

    /// The sessions that the user could mean. `all` and the result have the newest first.
    pub fn fitting(&self, all: &[Session]) -> Vec<Session> {
        if let Some(origin) = self.origin(all) {
            return vec![origin.clone()];
        }
        let mains = || all.iter().filter(|it| !it.subagent);
        let launched = mains().filter(|it| it.launch.is_some());
        let ours = Vec::from_iter(launched.filter_map(|it| Some((it, self.nearness_of(it)?))));
        let Some(&(newest, _)) = ours.first() else {
            let stated = |it: &Session| {
                it.directory.clone().filter(|it| self.directory.starts_with(it)).map(|it| it.len())
            };
            let scripts = mains().filter(|it| it.launch.is_none());
            return scripts
                .max_by_key(|it| (stated(it), it.answered, it.active))
                .into_iter()
                .cloned()
                .collect();
        };
        let rank = |&(it, nearness): &(&Session, usize)| {
            let is_current = it.live || newest.active.duration_since(it.active) < STALE;
            (it.live && !it.batch, it.answered, it.live, is_current, !it.batch, nearness)
        };
        let best = ours.iter().map(rank).max();
        let best = Vec::from_iter(ours.iter().filter(|it| Some(rank(it)) == best).map(|(it, _)| *it));
        let is_rival = |it: &&&Session| it.live || best[0].active.duration_since(it.active) < RIVALRY;
        best.iter().filter(is_rival).map(|it| Session::clone(it)).collect()
    }

    /// Those that `text` names: by the agent's id, the conversation's, the start of either, or the session's name.
    pub fn named(&self, all: &[Session], text: &str) -> Vec<Session> {
        let wanted = text.trim().to_lowercase();
        let id = |it: &Session| it.id.as_deref().unwrap_or_default().to_lowercase();
        let having = |fits: &dyn Fn(&Session) -> bool| {
            Some(Vec::from_iter(all.iter().filter(|it| !wanted.is_empty() && fits(it)).cloned()))
                .filter(|it| !it.is_empty())
        };
        let by_name = || {
            let named = having(&|it| name(it).is_some_and(|name| name.trim().to_lowercase() == wanted))?;
            let is_ours = |it: &&Session| self.nearness_of(it).is_some();
            let ours = Vec::from_iter(named.iter().filter(is_ours).cloned());
            Some(if ours.is_empty() { named } else { ours })
        };
        (having(&|it| id(it) == wanted || it.conversation == wanted))
            .or_else(|| having(&|it| it.conversation.starts_with(&wanted)))
            .or_else(by_name)
            .or_else(|| having(&|it| !it.subagent && id(it).starts_with(&wanted)))
            .unwrap_or_default()
    }
}

/// What its agent calls it, or else its last prompt.
fn name(session: &Session) -> Option<String> {
    let target = Target::of(session, &[])?;
    (target.forking.name)(&target).filter(|name| !name.trim().is_empty())
}

pub fn with_name(session: &Session) -> Session {
    Session { name: name(session), ..session.clone() }
}

/// A line for each of the first few, running ones first.
pub fn list(sessions: &[Session]) -> String {
    let mut shown = Vec::from_iter(sessions.iter().filter(|it| !it.subagent));
    shown.sort_by_key(|it| Reverse(it.live));
    let more = shown.len().checked_sub(LISTED + 1).map(|more| format!("\n  and {} more", more + 1));
    shown.iter().take(LISTED).map(|it| format!("\n  {}", with_name(it).entry())).chain(more).collect()
}

/// The sessions that `-c` names, or without it those that fit here. Empty if the gateway is to say why there is none.
pub fn candidates(place: &Place, all: &[Session], wanted: Option<&str>) -> Result<Vec<Session>> {
    let found = wanted.map_or_else(|| place.fitting(all), |text| place.named(all, text));
    match wanted {
        _ if !found.is_empty() || all.is_empty() => Ok(found),
        Some(text) => {
            bail!("no conversation or session has the id or name {text:?}; there are:{}", list(all))
        }
        None => bail!("no session of this project is known; name one of another with -c:{}", list(all)),
    }
}

/// As [`candidates`], for a command that cannot ask which.
pub fn only(found: Vec<Session>) -> Result<Option<Session>> {
    if found.len() > 1 {
        bail!("that is ambiguous: {} sessions fit; name one with -c:{}", found.len(), list(&found));
    }
    Ok(found.into_iter().next())
}

/// The conversation of the one session that `text` names. Any other text is left to be the start of a conversation's id.
pub async fn conversation(home: &Home, text: Option<String>) -> Option<String> {
    let text = text?;
    let all = async { Client::find(home).ok()?.sessions().await.ok() }.await.unwrap_or_default();
    match &Place::here().named(&all, &text)[..] {
        [only] if !only.conversation.starts_with(&text.trim().to_lowercase()) => {
            Some(only.conversation.clone())
        }
        _ => Some(text),
    }
}
