//! The routes on which a way to continue is off, and why.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::dialect::continuation::Via;
use crate::effect::Effects;
use crate::head::Head;
use crate::socket::may_upgrade_later;
use crate::time::Time;

/// How long sockets are left alone after what may be an outage, and after a plain no.
const BRIEFLY: Duration = Duration::from_mins(5);
const LONG: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("it refuses to store responses")]
    Storage,
    #[error("it refuses response ids, or keeps no responses")]
    Handles,
    #[error("it accepts response ids and ignores them")]
    Ignored,
    #[error("it reports no input tokens, so a lost history would go unnoticed")]
    NoUsage,
    #[error(
        "it ignored a response id, so the model gave a reply without its history; check or repeat that turn"
    )]
    LostHistory,
    /// With the status of the upgrade, if it was answered.
    #[error("it has no socket ({})", .0.map_or("no answer".into(), |status| format!("status {status}")))]
    NoSocket(Option<u16>),
    #[error("it refuses requests that it takes over HTTP")]
    Messages,
    #[error("its sockets keep failing")]
    Unreliable,
    #[error("it leaves requests unanswered")]
    Silent,
}

impl Unsupported {
    /// Whether once may be chance.
    pub fn needs_repeating(self) -> bool {
        matches!(self, Self::Handles | Self::Messages | Self::Unreliable)
    }

    /// `None` for as long as the gateway runs.
    fn lasts(self) -> Option<Duration> {
        match self {
            Self::Unreliable => Some(BRIEFLY),
            Self::NoSocket(status) if status.is_none_or(may_upgrade_later) => Some(BRIEFLY),
            Self::NoSocket(_) | Self::Silent => Some(LONG),
            _ => None,
        }
    }

    pub fn on(self, via: Via, route: &str) -> String {
        let way =
            if via == Via::Socket && !matches!(self, Self::NoSocket(_)) { ", over a socket" } else { "" };
        format!("route {route}{way}: {self}")
    }

    pub fn warning(self, via: Via, route: &str) -> String {
        format!("continuation is off on {}", self.on(via, route))
    }
}

/// By name and origin, because a name can be pointed elsewhere.
#[derive(Default)]
pub struct Off(BTreeMap<(String, String, Via), (Unsupported, Time)>);

impl Off {
    pub fn why(&self, now: Time, via: Via, head: &Head) -> Option<Unsupported> {
        in_force(now, self.0.get(&key(via, head))?)
    }

    pub fn add(&mut self, now: Time, via: Via, head: &Head, why: Unsupported, effects: &mut Effects) {
        if why.lasts().is_none() {
            effects.warn(why.warning(via, &head.route));
        }
        if why == Unsupported::LostHistory || self.why(now, via, head).is_none_or(|it| it.lasts().is_some()) {
            self.0.insert(key(via, head), (why, now));
        }
    }

    pub fn all(&self, now: Time) -> impl Iterator<Item = (Via, &str, Unsupported)> {
        self.0
            .iter()
            .filter_map(move |((route, _, via), entry)| Some((*via, &**route, in_force(now, entry)?)))
    }
}

fn in_force(now: Time, &(why, since): &(Unsupported, Time)) -> Option<Unsupported> {
    why.lasts().is_none_or(|lasts| now.since(since) < lasts).then_some(why)
}

fn key(via: Via, head: &Head) -> (String, String, Via) {
    (head.route.clone(), head.url.origin().ascii_serialization(), via)
}
