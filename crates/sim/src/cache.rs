//! The store of cached prefixes, and the bill that follows from it.
//!
//! Times are durations since the simulator started. A lifetime counts from the start of the request,
//! but an entry exists only once [`Cache::commit`] is called, when the reply begins.

use std::collections::HashMap;
use std::time::Duration;

use crate::exchange::Usage;
use crate::plan::{Key, LONG_TTL, Plan};

#[derive(Default)]
pub(crate) struct Cache {
    entries: HashMap<Key, Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    expires: Duration,
    renewal: Duration,
}

/// Entries that wait for their reply to begin.
#[derive(Default)]
pub(crate) struct Pending {
    entries: Vec<(Key, Entry)>,
    /// They wait for it to end instead.
    pub is_late: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bill {
    pub usage: Usage,
    /// The part of the write that has the longer of the provider's two lifetimes.
    pub long_write: u64,
}

impl Cache {
    pub fn read(&mut self, plan: &Plan, now: Duration, renew_shorter: bool) -> (Bill, Pending) {
        self.entries.retain(|_, entry| entry.expires > now);
        let hits = plan.lookups.iter().filter(|point| self.entries.contains_key(&point.key));
        let read = hits.map(|point| point.tokens).max().unwrap_or(0);
        for point in plan.lookups.iter().filter(|point| renew_shorter || point.tokens == read) {
            if let Some(entry) = self.entries.get_mut(&point.key) {
                entry.expires = entry.expires.max(now + entry.renewal);
            }
        }

        let read = read.saturating_sub(plan.shortfall);
        let billed_up_to = |ttl: Duration| {
            let writes = plan.writes.iter().filter(|write| plan.bills_writes && write.ttl >= ttl);
            writes.map(|write| write.point.tokens).fold(read, u64::max)
        };
        let written = billed_up_to(Duration::ZERO);
        let mut long_write = billed_up_to(LONG_TTL) - read;
        let mut usage =
            Usage { input: plan.tokens - written, cache_read: read, cache_write: written - read, output: 0 };
        if let Some((upgraded, covered)) = self.upgrade(plan, now) {
            // What was cached only briefly is written again in full for the long lifetime.
            let rewritten = upgraded.min(read).saturating_sub(covered);
            usage.cache_read -= rewritten;
            usage.cache_write += rewritten;
            long_write += rewritten;
        }

        let entries = plan.writes.iter().map(|write| {
            let renewal = plan.renewal.unwrap_or(write.ttl);
            (write.point.key, Entry { expires: now + write.ttl, renewal })
        });
        (Bill { usage, long_write }, Pending { entries: entries.collect(), is_late: plan.writes_late })
    }

    /// Where reads renew by a fixed time: the end of the last long write, and how much of the prompt
    /// a long entry already covers.
    fn upgrade(&self, plan: &Plan, now: Duration) -> Option<(u64, u64)> {
        let short = plan.renewal?;
        let long_writes = plan.writes.iter().filter(|write| write.ttl >= LONG_TTL);
        let upgraded = long_writes.map(|write| write.point.tokens).max()?;
        let is_long = |key| self.entries.get(key).is_some_and(|entry| entry.expires > now + short);
        let covered = plan.lookups.iter().filter(|point| is_long(&point.key));
        Some((upgraded, covered.map(|point| point.tokens).max().unwrap_or(0)))
    }

    pub fn commit(&mut self, pending: Pending) {
        for (key, new) in pending.entries {
            let entry = self.entries.entry(key).or_insert(new);
            if new.expires > entry.expires {
                *entry = new;
            }
        }
    }
}
