//! Finds out whether a route honours handles, with two tiny requests. Some servers answer 200 and ignore handles, so
//! only the reported input tokens can tell.
//!
//! Trust is won for one way, account and model.

use std::collections::HashMap;
use std::time::Duration;

use hashlink::LruCache;

use super::chain;
use super::off::{Off, Unsupported};
use crate::agent::Purpose;
use crate::call::{Call, Outcome};
use crate::conversation::Snapshot;
use crate::dialect::continuation::Via;
use crate::effect::Effects;
use crate::head::Head;
use crate::id::CallId;
use crate::socket::OnSocket;
use crate::time::Time;
use crate::wire::digest::Digest;

const KEPT: usize = 256;
/// The pause after probes that showed nothing.
const PROBE_AGAIN: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Probing,
    Honoured,
    /// The probes failed for another reason.
    Inconclusive,
}

/// An endpoint and an account: where a stored handle is valid.
pub fn scope(head: &Head) -> Digest {
    Digest::of_parts([head.url.as_str().as_bytes(), head.credential().account().as_ref()])
}

pub struct Probes {
    verdicts: LruCache<Digest, (Verdict, Time)>,
    sent: HashMap<CallId, Probe>,
}

struct Probe {
    via: Via,
    /// The turn that it imitates.
    like: Snapshot,
    /// For a second probe, the prompt tokens of the first.
    first: Option<u64>,
}

impl Default for Probes {
    fn default() -> Self {
        Self { verdicts: LruCache::new(KEPT), sent: HashMap::new() }
    }
}

impl Probes {
    /// `None` if it is time to probe. A login has sockets only where they are known to continue, and is not spent on
    /// proving that.
    pub fn verdict(&self, now: Time, via: Via, head: &Head, model: &str) -> Option<Verdict> {
        if via == Via::Socket && head.login().is_some() {
            return Some(Verdict::Honoured);
        }
        let &(verdict, since) = self.verdicts.peek(&key(via, head, model))?;
        (verdict != Verdict::Inconclusive || now.since(since) < PROBE_AGAIN).then_some(verdict)
    }

    pub fn start(&mut self, now: Time, via: Via, like: Snapshot, effects: &mut Effects) {
        let probe = Probe { via, like, first: None };
        self.verdicts.insert(probe.key(), (Verdict::Probing, now));
        self.send(probe, None, effects);
    }

    pub fn answered(
        &mut self,
        now: Time,
        call: CallId,
        outcome: &Outcome,
        off: &mut Off,
        effects: &mut Effects,
    ) {
        let Some(probe) = self.sent.remove(&call) else { return };
        let Outcome { reply, record, .. } = outcome;
        let tokens = reply.progress.usage.as_ref().map(|usage| usage.last().prompt()).filter(|&it| it > 0);
        let is_refused =
            reply.failure().zip(record.status).is_some_and(|(it, status)| it.may_be_about_rewrite(status));
        let verdict = match (probe.first, tokens, &reply.progress.handle) {
            // The first probe passed, and the second differs by its handle.
            (Some(_), ..) if is_refused => Err(Unsupported::Handles),
            _ if !reply.succeeded() => Ok(Verdict::Inconclusive),
            (_, None, _) => Err(Unsupported::NoUsage),
            (None, first, Some(handle)) => return self.send(Probe { first, ..probe }, Some(handle), effects),
            (None, _, None) => Err(Unsupported::Handles),
            (first, second, _) if second > first => Ok(Verdict::Honoured),
            _ => Err(Unsupported::Ignored),
        };
        self.verdicts.insert(probe.key(), (verdict.unwrap_or(Verdict::Inconclusive), now));
        if let Err(why) = verdict {
            off.add(now, probe.via, probe.like.observed_head(), why, effects);
        }
    }

    /// `handle` is that of the first probe's reply. The two have a socket to themselves.
    fn send(&mut self, probe: Probe, handle: Option<&str>, effects: &mut Effects) {
        let (Probe { via, like, .. }, owner) = (&probe, probe.key());
        let parent = handle.map(|handle| Digest::of_parts([handle]));
        let socket = (*via == Via::Socket).then_some(OnSocket {
            owner,
            keeps: parent.is_none(),
            binding: owner,
            parent,
        });
        let call = Call { socket, ..like.call(Purpose::Probe, chain::probe(*via, like.observed(), handle)) };
        self.sent.insert(effects.send(call), probe);
    }
}

impl Probe {
    fn key(&self) -> Digest {
        key(self.via, self.like.observed_head(), &self.like.observed().model().unwrap_or_default())
    }
}

fn key(via: Via, head: &Head, model: &str) -> Digest {
    Digest::of_parts([<&str>::from(via).as_bytes(), scope(head).as_ref(), model.as_bytes()])
}
