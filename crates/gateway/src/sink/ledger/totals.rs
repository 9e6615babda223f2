//! Sums over the ledger. Rows are added up here, in one pass over each share of the table: SQLite would sort them
//! for every grouping.

mod sums;

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Result};
use sidewire_api::{Home, Usage, is_billable};
use sidewire_core::agent::Purpose;
use sidewire_core::feature::miss::remedy_of;

pub use self::sums::{Cause, Loss, Part, Report, Session, Totals};
use super::error::LedgerError;
use super::rows::{MISSED, nanoseconds, timestamp};
use super::store;

const MOST_THREADS: usize = 4;
const UNKNOWN: &str = "unknown";
const OF_MODELS: &str = "(api IS NOT NULL OR model IS NOT NULL)";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Split {
    Day,
    Agent,
    Model,
    Project,
    Purpose,
    /// A session with its subagents, or a conversation that has no session.
    Session,
    /// The periods that begin at these rising times. A key is a position in the list.
    Periods(Vec<Timestamp>),
}

pub struct Query {
    pub since: Option<Timestamp>,
    /// The first instant that is left out.
    pub until: Option<Timestamp>,
    pub splits: Vec<Split>,
    /// Whose days count.
    pub zone: TimeZone,
}

/// Every row, and no split.
impl Default for Query {
    fn default() -> Self {
        Self { since: None, until: None, splits: Vec::new(), zone: TimeZone::UTC }
    }
}

impl Query {
    fn times(&self) -> [i64; 2] {
        [self.since.map_or(i64::MIN, nanoseconds), self.until.map_or(i64::MAX, nanoseconds)]
    }
}

/// When the first and the last request of `query` started.
pub fn first_and_last(
    home: &Home,
    query: &Query,
) -> std::result::Result<Option<[Timestamp; 2]>, LedgerError> {
    store::inspect(home, |db| {
        let [first, last] = ["ASC", "DESC"].map(|order| {
            let select = format!(
                "SELECT (SELECT time_ns FROM requests WHERE time_ns >= ? AND time_ns < ? AND {OF_MODELS} \
                 ORDER BY time_ns {order} LIMIT 1)"
            );
            db.query_row(&select, query.times(), |row| row.get::<_, Option<i64>>(0))
        });
        Ok(first?.zip(last?).map(|(first, last)| [first, last].map(timestamp)))
    })
}

pub fn report(home: &Home, query: &Query) -> std::result::Result<Report, LedgerError> {
    let bounds =
        "SELECT coalesce((SELECT min(id) FROM requests), 0), coalesce((SELECT max(id) FROM requests), 0)";
    let (first, last): (i64, i64) =
        store::inspect(home, |db| Ok(db.query_row(bounds, [], |row| Ok((row.get(0)?, row.get(1)?)))?))?;
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS)) as i64;
    let share = (last - first) / threads + 1;
    let shares: Vec<_> = std::thread::scope(|scope| {
        let spawn = |at| {
            let ids = first + at * share..first + (at + 1) * share;
            scope.spawn(move || store::inspect(home, |db| Ok(scan(db, ids, query)?)))
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|share| share.join().expect("a scan does not panic")).collect()
    });
    let mut whole = Report::new(query.splits.len());
    for share in shares {
        whole.add(share?);
    }
    Ok(whole)
}

/// The columns of a scan, in their order.
#[derive(Clone, Copy)]
enum Column {
    Input,
    CacheRead,
    CacheWrite,
    Output,
    Cost,
    Saved,
    Purpose,
    Cause,
    LostTokens,
    Lost,
    HasPlace,
    Estimated,
    IsSubscription,
    Status,
    Complete,
    Error,
    Time,
    Agent,
    Model,
    Directory,
    Session,
}

struct Scanned<'a>(&'a rusqlite::Row<'a>);

impl Scanned<'_> {
    fn get<T: rusqlite::types::FromSql>(&self, column: Column) -> Result<T> {
        self.0.get(column as usize)
    }

    fn text(&self, column: Column) -> Result<Option<&str>> {
        Ok(self.0.get_ref(column as usize)?.as_str_or_null()?)
    }

    fn count(&self, column: Column) -> Result<Option<u64>> {
        Ok(self.get::<Option<i64>>(column)?.map(i64::unsigned_abs))
    }

    fn totals(&self, purpose: &str) -> Result<Totals> {
        let cost: Option<f64> = self.get(Column::Cost)?;
        let mut totals = Totals { requests: 1, cost_usd: cost.unwrap_or(0.0), ..Totals::default() };
        if let Some(input) = self.count(Column::Input)? {
            let [cache_read, cache_write, output] = [
                self.count(Column::CacheRead)?,
                self.count(Column::CacheWrite)?,
                self.count(Column::Output)?,
            ]
            .map(Option::unwrap_or_default);
            (totals.usage, totals.unpriced) =
                (Usage { input, cache_read, cache_write, output }, cost.is_none().into());
        } else if cost.is_none()
            && (self.get(Column::Estimated)?
                || is_billable(
                    purpose,
                    self.get(Column::Status)?,
                    self.get(Column::Complete)?,
                    self.text(Column::Error)?,
                ))
        {
            (totals.unpriced, totals.unreported) = (1, 1);
        }
        totals.estimated = u64::from(cost.is_some() && self.get(Column::Estimated)?);
        match self.get(Column::Saved)? {
            Some(saved) if purpose == Purpose::Aside.name() => totals.saved_by_asides_usd = saved,
            saved => totals.saved_by_compaction_usd = saved.unwrap_or(0.0),
        }
        if self.text(Column::Cause)?.is_some() {
            let lost: Option<f64> = self.get(Column::Lost)?;
            totals.loss = Loss {
                misses: 1,
                unpriced_misses: lost.is_none().into(),
                lost_tokens: self.count(Column::LostTokens)?.unwrap_or(0),
                lost_usd: lost.unwrap_or(0.0),
            };
        }
        Ok(totals)
    }
}

fn scan(db: &Connection, ids: Range<i64>, query: &Query) -> Result<Report> {
    // The plus keeps SQLite off the index by time, which would visit the rows out of order.
    let mut select = db.prepare(&format!(
        "SELECT input, cache_read, cache_write, output, cost_usd, saved_usd, purpose, iif({MISSED}, miss_cause, NULL), \
         lost_tokens, lost_usd, miss_place IS NOT NULL, estimated, subscription IS NOT NULL, status, \
         complete, error, time_ns, agent, model, directory, coalesce(session, conversation) \
         FROM requests WHERE id >= ? AND id < ? AND +time_ns >= ? AND +time_ns < ? AND {OF_MODELS}"
    ))?;
    let ([since, until], mut report) = (query.times(), Report::new(query.splits.len()));
    let (mut rows, mut names) = (select.query([ids.start, ids.end, since, until])?, TimeNames::default());
    while let Some(row) = rows.next()?.map(Scanned) {
        let (purpose, is_subscription) =
            (row.text(Column::Purpose)?.unwrap_or(UNKNOWN), row.get(Column::IsSubscription)?);
        let (totals, part) = (
            row.totals(purpose)?,
            if is_subscription { &mut report.subscription } else { &mut report.billed },
        );
        let name = |column| row.text(column).map(|text| text.unwrap_or(UNKNOWN));
        part.total.add(&totals);
        if let Some(cause) = row.text(Column::Cause)? {
            let remedy =
                remedy_of(cause, row.get(Column::HasPlace)?, row.text(Column::Agent)?, is_subscription);
            let sums = entry(&mut part.causes, cause);
            sums.loss.add(&totals.loss);
            sums.remedies.entry(remedy).or_default().extend(row.text(Column::Agent)?.map(Into::into));
        }
        if totals.unpriced > totals.unreported {
            *entry(&mut part.unpriced_models, name(Column::Model)?) += 1;
        }
        for (split, groups) in query.splits.iter().zip(&mut part.splits) {
            let key = match split {
                Split::Day => names.day(row.get(Column::Time)?, &query.zone),
                Split::Periods(starts) => names.period(row.get(Column::Time)?, starts),
                Split::Agent => name(Column::Agent)?,
                Split::Model => name(Column::Model)?,
                Split::Project => name(Column::Directory)?,
                Split::Purpose => purpose,
                Split::Session => name(Column::Session)?,
            };
            entry(groups, key).add(&totals);
            if *split == Split::Session {
                note(entry(&mut part.sessions, key), &row, &totals, purpose)?;
            }
        }
    }
    Ok(report)
}

fn note(session: &mut Session, row: &Scanned<'_>, totals: &Totals, purpose: &str) -> Result<()> {
    session.last = session.last.max(timestamp(row.get(Column::Time)?));
    for (known, column) in [(&mut session.agent, Column::Agent), (&mut session.directory, Column::Directory)]
    {
        if known.is_none() {
            *known = row.get(column)?;
        }
    }
    if purpose == Purpose::Subagent.name() {
        session.subagent_requests += 1;
        session.subagent_usd += totals.cost_usd;
    }
    Ok(())
}

/// Copies the key only when it is new.
fn entry<'a, T: Default>(map: &'a mut HashMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), T::default());
    }
    map.get_mut(key).expect("it was put there above")
}

/// The keys of days and periods, each made once.
#[derive(Default)]
struct TimeNames {
    /// By quarter of an hour, on which every time zone's days begin.
    days: HashMap<i64, String>,
    periods: HashMap<usize, String>,
}

impl TimeNames {
    fn day(&mut self, time_ns: i64, zone: &TimeZone) -> &str {
        const QUARTER: i64 = 900_000_000_000;
        let date =
            |quarter: &i64| zone.to_datetime(timestamp(quarter.saturating_mul(QUARTER))).date().to_string();
        self.days.entry(time_ns.div_euclid(QUARTER)).or_insert_with_key(date)
    }

    fn period(&mut self, time_ns: i64, starts: &[Timestamp]) -> &str {
        let time = timestamp(time_ns);
        let at = starts.partition_point(|start| *start <= time).saturating_sub(1);
        self.periods.entry(at).or_insert_with_key(usize::to_string)
    }
}
