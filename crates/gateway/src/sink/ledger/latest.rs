//! The table `latest`, from which a gateway learns what the one before it knew.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sidewire_api::{Home, Launch, Quota};
use sidewire_core::engine::Stored;
use sidewire_core::feature::miss::FINGERPRINTS;
use sidewire_core::feature::session::Known;

use super::error::LedgerError;
use super::rows::{json, nanoseconds, parsed};
use super::store;

const FINGERPRINT: &str = "fingerprint";
const SESSION: &str = "session";
/// Of each kind.
pub(super) const KEPT: usize = FINGERPRINTS;
const QUOTA: &str = "quota";
/// Analysis waits for this at the start, and a locked ledger costs only one comparison.
const LOCK_WAIT: Duration = Duration::from_millis(250);

/// Each list has the oldest first.
pub(crate) fn restore(home: &Home) -> std::result::Result<(Vec<Stored>, Vec<Quota>), LedgerError> {
    store::inspect_within(home, LOCK_WAIT, |db| {
        let fingerprints = select(db, FINGERPRINT)?.into_iter().map(Stored::Fingerprint);
        let sessions = select(db, SESSION)?.into_iter().map(Stored::Session);
        Ok((fingerprints.chain(sessions).collect(), select(db, QUOTA)?))
    })
}

/// The last reading of each account, the oldest first.
pub fn last_quotas(home: &Home) -> std::result::Result<Vec<Quota>, LedgerError> {
    store::inspect(home, |db| Ok(select(db, QUOTA)?))
}

/// The launches of the sessions that are remembered, and every directory in which one of `agents` has worked.
pub fn whereabouts(
    home: &Home,
    agents: &[&str],
) -> std::result::Result<(Vec<Launch>, Vec<String>), LedgerError> {
    let query = "SELECT DISTINCT directory FROM requests
        WHERE directory IS NOT NULL AND agent IN (SELECT value FROM json_each(?))";
    store::inspect(home, |db| {
        let launches = select::<Known>(db, SESSION)?.into_iter().filter_map(|known| known.session.launch);
        let directories =
            db.prepare(query)?.query_map([json(&agents)], |row| row.get(0))?.collect::<Result<_>>();
        Ok((launches.collect(), directories?))
    })
}

/// Its kind and its conversation.
pub(super) fn key(stored: &Stored) -> (&'static str, String) {
    match stored {
        Stored::Fingerprint(fingerprint) => (FINGERPRINT, fingerprint.conversation.clone()),
        Stored::Session(known) => (SESSION, known.session.conversation.clone()),
    }
}

pub(super) fn put_stored(db: &Connection, stored: &Stored) -> Result<()> {
    let (kind, key) = key(stored);
    match stored {
        Stored::Fingerprint(fingerprint) => put(db, kind, &key, fingerprint.time(), fingerprint),
        Stored::Session(known) => put(db, kind, &key, known.session.active, known),
    }
}

pub(super) fn put_quota(db: &Connection, quota: &Quota) -> Result<()> {
    let key = format!("{} {}", quota.subscription, quota.account.as_deref().unwrap_or_default());
    put(db, QUOTA, &key, quota.observed, quota)
}

/// Deletes what is older than `cutoff`, and what no gateway would read any more.
pub(super) fn prune(db: &Connection, cutoff: Option<Timestamp>) -> Result<()> {
    let delete = "DELETE FROM latest WHERE time_ns < ?1 OR rowid IN (SELECT id FROM (
        SELECT rowid AS id, row_number() OVER (PARTITION BY kind ORDER BY time_ns DESC) AS place FROM latest
    ) WHERE place > ?2)";
    db.execute(delete, [cutoff.map_or(i64::MIN, nanoseconds), KEPT as i64]).map(drop)
}

/// A gateway that is being replaced may write after its successor.
fn put(db: &Connection, kind: &str, key: &str, time: Timestamp, value: &impl Serialize) -> Result<()> {
    let upsert = "INSERT INTO latest VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET time_ns = excluded.time_ns, json = excluded.json WHERE excluded.time_ns >= time_ns";
    db.prepare_cached(upsert)?.execute(params![kind, key, nanoseconds(time), json(value)]).map(drop)
}

fn select<T: DeserializeOwned>(db: &Connection, kind: &str) -> Result<Vec<T>> {
    let mut select = db.prepare("SELECT json FROM latest WHERE kind = ? ORDER BY time_ns DESC LIMIT ?")?;
    let found: Vec<Option<T>> =
        select.query_map(params![kind, KEPT as i64], |row| parsed(row, 0))?.collect::<Result<_>>()?;
    Ok(found.into_iter().flatten().rev().collect())
}
