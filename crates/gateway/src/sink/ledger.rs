//! The ledger: one row of metadata for each upstream request, in SQLite.
//!
//! The relay never waits for it. Rows go into a bounded queue, and one thread does all the disk work. A fault
//! costs rows at worst and is reported by [`Ledger::problem`]. A file that is damaged, or that a newer release
//! wrote, is left as it is.

mod error;
mod latest;
mod repricing;
mod retention;
mod rows;
mod store;
#[cfg(test)]
mod tests;
mod totals;
mod writer;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use jiff::Timestamp;
use sidewire_api::{Home, Row};
use sidewire_core::engine::Stored;
use sidewire_core::usage::Usage;
use tokio::sync::oneshot;

pub use error::LedgerError;
pub(crate) use latest::restore;
pub use latest::{last_quotas, whereabouts};
pub use repricing::reprice;
pub use totals::{Cause, Loss, Part, Query, Report, Session, Split, Totals, first_and_last, report};
use writer::Mailbox;

/// Rows that may wait for the disk: a few megabytes.
const CAPACITY: usize = 10_000;
/// How long a caller waits for a disk that does not answer.
const FLUSH_LIMIT: Duration = Duration::from_secs(5);

/// A row, with what is stored beside it to price it later.
pub struct Entry {
    pub row: Row,
    pub billing: Option<Usage>,
}

impl From<Row> for Entry {
    fn from(row: Row) -> Self {
        Self { row, billing: None }
    }
}

/// The writing side. Dropping it blocks until the queue is written, or one last attempt has failed.
pub struct Ledger {
    mailbox: Arc<Mailbox>,
    writer: Option<JoinHandle<()>>,
}

impl Ledger {
    /// Returns at once; the file is opened in the background. Nothing is pruned until a retention is set.
    pub fn open(home: &Home) -> Self {
        let mailbox = Arc::new(Mailbox::default());
        let (home, shared) = (home.clone(), mailbox.clone());
        let writer = thread::Builder::new().name("ledger".into()).spawn(move || writer::run(home, &shared));
        if let Err(cause) = &writer {
            mailbox.lock().fault =
                Some(format!("the ledger's thread did not start: {cause}; restart the gateway"));
        }
        Self { mailbox, writer: writer.ok() }
    }

    /// Queues a row, or counts it as dropped if the queue is full. The database assigns its id.
    pub fn record(&self, entry: impl Into<Entry>) {
        let mut entry = entry.into();
        rows::clip(&mut entry);
        let mut state = self.mailbox.lock();
        if state.unwritten >= CAPACITY {
            state.dropped += 1;
            return;
        }
        state.unwritten += 1;
        state.rows.push(entry);
        let is_due = (state.is_idle && state.rows.len() == 1) || state.rows.len() == writer::BATCH;
        drop(state);
        if is_due {
            self.mailbox.wake();
        }
    }

    /// Queues it for the batch of its turn's row, which follows.
    pub(crate) fn keep(&self, stored: Stored) {
        let waiting = &mut self.mailbox.lock().stored;
        if waiting.len() < 2 * latest::KEPT {
            waiting.insert(latest::key(&stored), stored);
        }
    }

    /// Resolves once every row recorded so far has been written, or an attempt to write it has failed.
    pub(crate) async fn flush(&self) {
        self.attempt(false).await;
    }

    /// As [`flush`](Self::flush), and then the files are left alone for good. The analyst's thread shares the ledger,
    /// so nobody would wait for it to be dropped.
    pub(crate) async fn close(&self) {
        self.attempt(true).await;
    }

    async fn attempt(&self, is_last: bool) {
        let (done, attempted) = oneshot::channel();
        {
            let mut state = self.mailbox.lock();
            state.closing |= is_last;
            state.flushes.push(done);
        }
        self.mailbox.wake();
        let _ = tokio::time::timeout(FLUSH_LIMIT, attempted).await;
    }

    /// Deletes rows older than `retention`, now and about hourly. `None` keeps them for ever.
    pub(crate) fn set_retention(&self, retention: Option<Duration>) {
        let mut state = self.mailbox.lock();
        let before = state.retention.replace(retention);
        // A user who shortens it while the gateway runs is there to see the clock, and expects the rows to go. A
        // setting that was gone for a while and comes back is no such order, so the last limit is what counts.
        let limit = state.last_limit;
        state.last_limit = retention.or(limit);
        state.ordered = retention
            .filter(|&new| before.is_some() && limit.is_none_or(|old| new < old))
            .and_then(|new| Timestamp::now().checked_sub(new).ok())
            .or(state.ordered.filter(|_| before == Some(retention)));
        state.retention_changed = true;
        self.mailbox.wake();
    }

    /// Whether one has been set, be it for ever.
    pub(crate) fn has_retention(&self) -> bool {
        self.mailbox.lock().retention.is_some()
    }

    /// What keeps rows from being written now, with the remedy, and how many have been lost.
    pub(crate) fn problem(&self) -> Option<String> {
        let state = self.mailbox.lock();
        match (&state.fault, state.dropped) {
            (fault, 0) => fault.clone(),
            (Some(fault), dropped) => Some(format!("{fault} (rows dropped so far: {dropped})")),
            (None, dropped) => Some(format!(
                "the ledger dropped {dropped} of its rows while the disk was unavailable or too slow, so totals \
                 are too low; it is being written again, and restarting the gateway clears this notice"
            )),
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.mailbox.lock().closing = true;
        self.mailbox.wake();
        if let Some(writer) = self.writer.take() {
            let _ = writer.join();
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub conversation_prefix: Option<String>,
    pub id: Option<i64>,
    pub only_misses: bool,
    pub since: Option<Timestamp>,
    /// Only this many of the newest matching rows.
    pub last: Option<usize>,
}

/// Streams the matching rows, oldest first by start time. Needs no gateway, and does not hold one up.
pub fn read(
    home: &Home,
    filter: &Filter,
    each: impl FnMut(Row) -> ControlFlow<()>,
) -> Result<(), LedgerError> {
    store::inspect(home, |db| Ok(rows::select(db, filter, each)?))
}

/// Checks the whole file's integrity, and returns the number of rows.
pub fn check(home: &Home) -> Result<u64, LedgerError> {
    store::inspect(home, |db| {
        let verdict: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(error::Fault::Damaged(verdict.replace('\n', " ")));
        }
        Ok(rows::count(db)?)
    })
}
