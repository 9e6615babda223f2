//! What is known of each route's support for handles. Trust is won for one account and model, and lost for the
//! whole route, until the gateway restarts.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use sidewire_core::agent::credential::Credential;
use sidewire_core::wire::digest::Digest;

use crate::exchange::Head;

const KEPT: usize = 256;
/// The pause after probes that showed nothing.
const PROBE_AGAIN: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("it refuses to store responses")]
    Storage,
    #[error("it refuses handles, or keeps no responses")]
    Handles,
    #[error("it accepts handles and ignores them")]
    Ignored,
    #[error("it reports no input tokens, so a lost history would go unnoticed")]
    NoUsage,
    #[error("it ignored a handle, so the model gave a reply without its history; check or repeat that turn")]
    LostHistory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Probing,
    Honoured,
    Unsupported(Unsupported),
    /// The probes failed for another reason.
    Open,
}

/// An endpoint and an account: where a handle is valid.
pub fn scope(head: &Head) -> Digest {
    Digest::of_parts([head.url.as_str().as_bytes(), Credential::of(&head.headers).account().as_ref()])
}

#[derive(Default)]
pub struct Support {
    /// By name and origin, because a name can be pointed elsewhere.
    off: BTreeMap<(String, String), Unsupported>,
    /// By scope and model, oldest first.
    verdicts: VecDeque<(Digest, Verdict, Instant)>,
}

impl Support {
    /// `None` if it is time to probe.
    pub fn verdict(&self, head: &Head, model: &str) -> Option<Verdict> {
        if let Some(&why) = self.off.get(&place(head)) {
            return Some(Verdict::Unsupported(why));
        }
        let key = key(head, model);
        let &(_, verdict, since) = self.verdicts.iter().rfind(|(own, ..)| *own == key)?;
        (verdict != Verdict::Open || since.elapsed() < PROBE_AGAIN).then_some(verdict)
    }

    pub fn learn(&mut self, head: &Head, model: &str, verdict: Verdict) {
        if let Verdict::Unsupported(why) = verdict {
            tracing::warn!("continuation is off on route {}: {why}", head.route);
            let known = self.off.entry(place(head)).or_insert(why);
            if why == Unsupported::LostHistory {
                *known = why;
            }
            return;
        }
        let key = key(head, model);
        self.verdicts.retain(|(own, ..)| *own != key);
        if self.verdicts.len() == KEPT {
            self.verdicts.pop_front();
        }
        self.verdicts.push_back((key, verdict, Instant::now()));
    }

    pub fn off(&self) -> impl Iterator<Item = (&str, Unsupported)> {
        self.off.iter().map(|((route, _), why)| (route.as_str(), *why))
    }
}

fn place(head: &Head) -> (String, String) {
    (head.route.clone(), head.url.origin().ascii_serialization())
}

fn key(head: &Head, model: &str) -> Digest {
    Digest::of_parts([scope(head).as_ref(), model.as_bytes()])
}
