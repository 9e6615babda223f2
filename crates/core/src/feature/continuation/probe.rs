//! Finds out whether a route honours handles, with two tiny requests. Some servers answer 200 and ignore handles, so
//! only the reported input tokens can tell.
//!
//! Trust is won for one account and model, and lost for the whole route, until the gateway restarts.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use hashlink::LruCache;

use super::chain;
use crate::agent::Purpose;
use crate::call::Outcome;
use crate::conversation::Snapshot;
use crate::dialect::continuation::{self, Rejection};
use crate::effect::Effects;
use crate::head::Head;
use crate::id::CallId;
use crate::time::Time;
use crate::wire::digest::Digest;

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

impl Unsupported {
    pub fn on(self, route: &str) -> String {
        format!("continuation is off on route {route}: {self}")
    }
}

impl From<Rejection> for Unsupported {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Storage => Self::Storage,
            Rejection::Handles | Rejection::Stale => Self::Handles,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Probing,
    Honoured,
    Unsupported(Unsupported),
    /// The probes failed for another reason.
    Inconclusive,
}

/// An endpoint and an account: where a handle is valid.
pub fn scope(head: &Head) -> Digest {
    Digest::of_parts([head.url.as_str().as_bytes(), head.credential().account().as_ref()])
}

pub struct Probes {
    /// By name and origin, because a name can be pointed elsewhere.
    off: BTreeMap<(String, String), Unsupported>,
    /// By scope and model.
    verdicts: LruCache<Digest, (Verdict, Time)>,
    /// Each with the turn that it imitates and, for a second probe, the prompt tokens of the first.
    sent: HashMap<CallId, (Snapshot, Option<u64>)>,
}

impl Default for Probes {
    fn default() -> Self {
        Self { off: BTreeMap::new(), verdicts: LruCache::new(KEPT), sent: HashMap::new() }
    }
}

impl Probes {
    /// `None` if it is time to probe.
    pub fn verdict(&self, now: Time, head: &Head, model: &str) -> Option<Verdict> {
        if let Some(&why) = self.off.get(&route_of(head)) {
            return Some(Verdict::Unsupported(why));
        }
        let &(verdict, since) = self.verdicts.peek(&key(head, model))?;
        (verdict != Verdict::Inconclusive || now.since(since) < PROBE_AGAIN).then_some(verdict)
    }

    pub fn start(&mut self, now: Time, like: Snapshot, effects: &mut Effects) {
        self.learn(now, &like, Verdict::Probing, effects);
        self.send(like, None, effects);
    }

    pub fn answered(&mut self, now: Time, call: CallId, outcome: &Outcome, effects: &mut Effects) {
        let Some((like, first)) = self.sent.remove(&call) else { return };
        let verdict = match (prompt_tokens(outcome), first, &outcome.reply.progress.handle) {
            (Err(verdict), ..) => verdict,
            (Ok(tokens), None, Some(handle)) => return self.send(like, Some((handle, tokens)), effects),
            (Ok(_), None, None) => Verdict::Unsupported(Unsupported::Handles),
            (Ok(second), Some(first), _) if second > first => Verdict::Honoured,
            (Ok(_), Some(_), _) => Verdict::Unsupported(Unsupported::Ignored),
        };
        self.learn(now, &like, verdict, effects);
    }

    pub fn switch_off(&mut self, head: &Head, why: Unsupported, effects: &mut Effects) {
        effects.warn(why.on(&head.route));
        let known = self.off.entry(route_of(head)).or_insert(why);
        if why == Unsupported::LostHistory {
            *known = why;
        }
    }

    pub fn routes_off(&self) -> impl Iterator<Item = (&str, Unsupported)> {
        self.off.iter().map(|((route, _), why)| (route.as_str(), *why))
    }

    /// `first` is the handle and prompt tokens of the first probe's reply.
    fn send(&mut self, like: Snapshot, first: Option<(&str, u64)>, effects: &mut Effects) {
        let (handle, tokens) = first.unzip();
        let call = effects.send(like.call(Purpose::Probe, chain::probe(like.observed(), handle)));
        self.sent.insert(call, (like, tokens));
    }

    fn learn(&mut self, now: Time, like: &Snapshot, verdict: Verdict, effects: &mut Effects) {
        let (head, model) = (like.observed_head(), like.observed().model().unwrap_or_default());
        match verdict {
            Verdict::Unsupported(why) => self.switch_off(head, why, effects),
            _ => drop(self.verdicts.insert(key(head, &model), (verdict, now))),
        }
    }
}

/// Or the verdict, if the reply settles it.
fn prompt_tokens(Outcome { reply, record, .. }: &Outcome) -> Result<u64, Verdict> {
    if !reply.succeeded() {
        let refusal = record.status.zip(reply.failure());
        let rejection = refusal.and_then(|(status, failure)| continuation::rejection(status, failure));
        return Err(
            rejection.map_or(Verdict::Inconclusive, |rejection| Verdict::Unsupported(rejection.into()))
        );
    }
    let tokens = reply.progress.usage.as_ref().map(|usage| usage.last().prompt());
    tokens.filter(|&tokens| tokens > 0).ok_or(Verdict::Unsupported(Unsupported::NoUsage))
}

fn route_of(head: &Head) -> (String, String) {
    (head.route.clone(), head.url.origin().ascii_serialization())
}

fn key(head: &Head, model: &str) -> Digest {
    Digest::of_parts([scope(head).as_ref(), model.as_bytes()])
}
