//! Sums over the ledger. Rows are added up here, in one pass over each share of the table: SQLite would sort them
//! for every grouping.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::Serialize;
use sidewire_api::{Home, Usage};
use sidewire_core::agent::Purpose;

use super::error::LedgerError;
use super::rows::nanoseconds;
use super::store;

const MOST_THREADS: usize = 4;
const UNKNOWN: &str = "unknown";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Day,
    Agent,
    Model,
    Project,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub requests: u64,
    /// Requests that reported usage and have no price. No sum of dollars includes them.
    pub unpriced: u64,
    pub usage: Usage,
    pub cost_usd: f64,
    #[serde(flatten)]
    pub loss: Loss,
    pub saved_by_asides_usd: f64,
    pub saved_by_compaction_usd: f64,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Loss {
    pub misses: u64,
    pub unpriced_misses: u64,
    pub lost_tokens: u64,
    pub lost_usd: f64,
}

#[derive(Debug, Default)]
pub struct Report {
    pub total: Totals,
    pub causes: BTreeMap<String, Loss>,
    /// The groups of each split that was asked for.
    pub splits: Vec<HashMap<String, Totals>>,
}

impl Loss {
    fn add(&mut self, other: &Self) {
        self.misses += other.misses;
        self.unpriced_misses += other.unpriced_misses;
        self.lost_tokens = self.lost_tokens.saturating_add(other.lost_tokens);
        self.lost_usd += other.lost_usd;
    }
}

impl Totals {
    fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unpriced += other.unpriced;
        self.usage = self.usage + other.usage;
        self.cost_usd += other.cost_usd;
        self.loss.add(&other.loss);
        self.saved_by_asides_usd += other.saved_by_asides_usd;
        self.saved_by_compaction_usd += other.saved_by_compaction_usd;
    }

    /// The share of prompt tokens that were read from the cache.
    pub fn hit_rate(&self) -> Option<f64> {
        (self.usage.prompt() > 0).then(|| self.usage.cache_read as f64 / self.usage.prompt() as f64)
    }
}

/// Days are those of `zone`.
pub fn report(
    home: &Home,
    since: Option<Timestamp>,
    splits: &[Split],
    zone: &TimeZone,
) -> Result<Report, LedgerError> {
    let since = since.map_or(i64::MIN, nanoseconds);
    let bounds =
        "SELECT coalesce((SELECT min(id) FROM requests), 0), coalesce((SELECT max(id) FROM requests), 0)";
    let (first, last): (i64, i64) =
        store::inspect(home, |db| Ok(db.query_row(bounds, [], |row| Ok((row.get(0)?, row.get(1)?)))?))?;
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS)) as i64;
    let share = (last - first) / threads + 1;
    let parts: Vec<Result<Report, LedgerError>> = std::thread::scope(|scope| {
        let spawn = |part| {
            let ids = first + part * share..first + (part + 1) * share;
            scope.spawn(move || store::inspect(home, |db| Ok(scan(db, ids, since, splits, zone)?)))
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|part| part.join().expect("a scan does not panic")).collect()
    });
    let mut whole = Report { splits: vec![HashMap::new(); splits.len()], ..Report::default() };
    for part in parts {
        let Report { total, causes, splits } = part?;
        whole.total.add(&total);
        causes.into_iter().for_each(|(cause, loss)| whole.causes.entry(cause).or_default().add(&loss));
        for (groups, part) in whole.splits.iter_mut().zip(splits) {
            part.into_iter().for_each(|(key, totals)| groups.entry(key).or_default().add(&totals));
        }
    }
    Ok(whole)
}

fn scan(
    db: &Connection,
    ids: Range<i64>,
    since: i64,
    splits: &[Split],
    zone: &TimeZone,
) -> rusqlite::Result<Report> {
    const KEYS: usize = 10;
    let column = |split: &Split| match split {
        Split::Day => ", time_ns",
        Split::Agent => ", agent",
        Split::Model => ", model",
        Split::Project => ", directory",
    };
    // The plus keeps SQLite off the index by time, which would visit the rows out of order.
    let mut select = db.prepare(&format!(
        "SELECT input, cache_read, cache_write, output, cost_usd, saved_usd, purpose, miss_cause, lost_tokens, lost_usd{} \
         FROM requests WHERE id >= ? AND id < ? AND +time_ns >= ? AND (api IS NOT NULL OR model IS NOT NULL)",
        splits.iter().map(column).collect::<String>()
    ))?;
    let mut report = Report { splits: vec![HashMap::new(); splits.len()], ..Report::default() };
    let (mut rows, mut days) = (select.query([ids.start, ids.end, since])?, Days::default());
    while let Some(row) = rows.next()? {
        let count = |at| row.get::<_, Option<i64>>(at).map(|count| count.map(i64::unsigned_abs));
        let mut of_row = Totals { requests: 1, ..Totals::default() };
        let cost: Option<f64> = row.get(4)?;
        of_row.cost_usd = cost.unwrap_or(0.0);
        if let Some(input) = count(0)? {
            let [cache_read, cache_write, output] =
                [count(1)?, count(2)?, count(3)?].map(Option::unwrap_or_default);
            (of_row.usage, of_row.unpriced) =
                (Usage { input, cache_read, cache_write, output }, u64::from(cost.is_none()));
        }
        match row.get(5)? {
            Some(saved) if row.get_ref(6)?.as_str()? == Purpose::Aside.name() => {
                of_row.saved_by_asides_usd = saved
            }
            saved => of_row.saved_by_compaction_usd = saved.unwrap_or(0.0),
        }
        if let Some(cause) = row.get::<_, Option<String>>(7)? {
            let lost: Option<f64> = row.get(9)?;
            of_row.loss = Loss {
                misses: 1,
                unpriced_misses: u64::from(lost.is_none()),
                lost_tokens: count(8)?.unwrap_or(0),
                lost_usd: lost.unwrap_or(0.0),
            };
            report.causes.entry(cause).or_default().add(&of_row.loss);
        }
        report.total.add(&of_row);
        for (at, groups) in report.splits.iter_mut().enumerate() {
            let key = match row.get_ref(KEYS + at)? {
                ValueRef::Integer(time) => days.of(time, zone),
                text => text.as_str_or_null()?.unwrap_or(UNKNOWN),
            };
            match groups.get_mut(key) {
                Some(totals) => totals.add(&of_row),
                None => drop(groups.insert(key.to_owned(), of_row)),
            }
        }
    }
    Ok(report)
}

/// Remembers the date of each quarter of an hour, on which every time zone's days begin.
#[derive(Default)]
struct Days(HashMap<i64, String>);

impl Days {
    fn of(&mut self, time_ns: i64, zone: &TimeZone) -> &str {
        const QUARTER: i64 = 900;
        self.0.entry(time_ns.div_euclid(QUARTER * 1_000_000_000)).or_insert_with_key(|quarter| {
            let time = Timestamp::from_second(quarter * QUARTER)
                .expect("64 bits of nanoseconds are within the calendar");
            zone.to_datetime(time).date().to_string()
        })
    }
}
