//! The thread that writes the ledger, and the mailbox through which it gets its work.
//!
//! The mailbox is never locked during disk work. A batch is one transaction: it is written whole, or kept whole
//! and tried again. With nothing to write, the thread wakes only to prune.

use std::collections::HashMap;
use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sidewire_api::Home;
use sidewire_core::engine::Stored;
use tokio::sync::oneshot;

use super::error::Fault;
use super::store::Store;
use super::{Entry, latest, retention, rows};
use crate::sync::lock;

/// After a transaction, rows gather for this long unless somebody waits for them. A row after a pause goes at once.
const REST: Duration = Duration::from_millis(250);
/// Or until they are this many.
pub(super) const BATCH: usize = 500;
const RETRY: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
/// Rows deleted in one transaction, so that new rows do not wait behind a year of old ones.
pub(super) const PRUNE_STEP: usize = 5000;

#[derive(Default)]
pub(super) struct Mailbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub rows: Vec<Entry>,
    /// By kind and conversation. They are written with the next rows.
    pub stored: HashMap<(&'static str, String), Stored>,
    /// Counts `rows`, and those that the writer has taken but not yet written.
    pub unwritten: usize,
    pub dropped: u64,
    pub flushes: Vec<oneshot::Sender<()>>,
    /// `None` until the settings have been read.
    pub retention: Option<Option<Duration>>,
    /// The newest retention that was not for ever.
    pub last_limit: Option<Duration>,
    /// The user has just ordered the rows before this time to go.
    pub ordered: Option<Timestamp>,
    pub retention_changed: bool,
    pub closing: bool,
    /// The writer waits for a row.
    pub is_idle: bool,
    /// Why the last attempt failed.
    pub fault: Option<String>,
}

impl State {
    fn is_urgent(&self) -> bool {
        self.closing || self.retention_changed || !self.flushes.is_empty()
    }
}

impl Mailbox {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    fn wait(&self, limit: Duration, until: impl Fn(&State) -> bool) {
        drop(self.changed.wait_timeout_while(self.lock(), limit, |state| !until(state)));
    }
}

pub(super) fn run(home: Home, mailbox: &Mailbox) {
    let mut writer =
        Writer { home, store: None, batch: Vec::new(), stored: Vec::new(), next_prune: Instant::now() };
    loop {
        let (flushes, retention, ordered, closing) = {
            let mut state = mailbox.lock();
            writer.batch.extend(mem::take(&mut state.rows));
            writer.stored = mem::take(&mut state.stored).into_values().collect();
            if mem::take(&mut state.retention_changed) {
                writer.next_prune = Instant::now();
            }
            (mem::take(&mut state.flushes), state.retention.flatten(), state.ordered, state.closing)
        };
        let taken = writer.batch.len();
        let fault = writer.attempt(retention, ordered).err().map(|fault| fault.at(&writer.home).to_string());
        let earlier = {
            let mut state = mailbox.lock();
            state.unwritten -= taken - writer.batch.len();
            let is_pruned = writer.next_prune > Instant::now();
            state.ordered.take_if(|time| is_pruned && Some(*time) == ordered);
            mem::replace(&mut state.fault, fault.clone())
        };
        if let Some(fault) = fault.as_ref().filter(|_| fault != earlier) {
            tracing::warn!("{fault}");
        }
        if closing {
            writer.finish();
        }
        for done in flushes {
            let _ = done.send(());
        }
        if closing {
            return;
        }
        if fault.is_some() {
            mailbox.wait(RETRY, State::is_urgent);
        } else {
            let idle = || writer.next_prune.saturating_duration_since(Instant::now());
            if taken > 0 {
                mailbox.wait(REST.min(idle()), |state| state.is_urgent() || state.rows.len() >= BATCH);
            }
            mailbox.lock().is_idle = true;
            mailbox.wait(idle(), |state| state.is_urgent() || !state.rows.is_empty());
            mailbox.lock().is_idle = false;
        }
    }
}

struct Writer {
    home: Home,
    /// Let go after a fault, so that the next attempt sees whatever the user has mended.
    store: Option<Store>,
    batch: Vec<Entry>,
    /// After a fault these are lost, and not kept like the rows.
    stored: Vec<Stored>,
    next_prune: Instant,
}

impl Writer {
    fn attempt(&mut self, retention: Option<Duration>, ordered: Option<Timestamp>) -> Result<(), Fault> {
        let kept = self.store.take().filter(|store| store.is_in_place(&self.home));
        let mut store = kept.map_or_else(|| Store::open(&self.home), Ok)?;
        if !self.batch.is_empty() || !self.stored.is_empty() {
            store.write(|db| {
                rows::insert(db, &self.batch)?;
                let mut quotas = self.batch.iter().filter_map(|entry| entry.row.quota.as_ref());
                quotas.try_for_each(|quota| latest::put_quota(db, quota))?;
                self.stored.iter().try_for_each(|stored| latest::put_stored(db, stored))
            })?;
            (self.batch, self.stored) = (Vec::new(), Vec::new());
        }
        if Instant::now() >= self.next_prune {
            let deleted = store.write(|db| {
                let by_age = retention.map(|age| retention::cutoff(db, Timestamp::now(), age)).transpose()?;
                let cutoff = by_age.and_then(|cutoff| cutoff.max(ordered));
                latest::prune(db, cutoff)?;
                cutoff.map_or(Ok(0), |cutoff| rows::delete_before(db, cutoff, PRUNE_STEP))
            })?;
            if deleted < PRUNE_STEP {
                self.next_prune = Instant::now() + PRUNE_EVERY;
            }
        }
        self.store = Some(store);
        Ok(())
    }

    fn finish(&mut self) {
        if !self.batch.is_empty() {
            tracing::warn!(rows = self.batch.len(), "stopping with ledger rows that could not be written");
        }
        if let Some(store) = self.store.take() {
            store.close();
        }
    }
}
