//! The statements on the `requests` table.
//!
//! Every [`Row`] can be stored: numbers beyond SQLite's range are clamped, so that no row can block the queue.

use std::ops::ControlFlow;

use jiff::Timestamp;
use rusqlite::{Connection, Result, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sidewire_api::{Finding, Miss, Row, Usage};

use super::{Entry, Filter};

const COLUMNS: &str = "time_ns, conversation, purpose, agent, directory, route, api, transport, model, status, \
    complete, error, input, cache_read, cache_write, output, cost_usd, sent_bytes, duration_ms, saved_usd, \
    miss_cause, miss_section, miss_index, miss_place, miss_guess, miss_diagnosis, lost_tokens, lost_usd, \
    session, provider, requested_model, estimated, subscription, quota";
/// Format 1 took a prompt that was too short to be cached for a miss.
pub(super) const MISSED: &str = "miss_cause <> 'below_minimum'";
const TEXT_LIMIT: usize = 1024;
const BILLING_LIMIT: usize = 8 * TEXT_LIMIT;

/// Bounds the text that clients and providers choose, and with it the queue's memory.
pub(super) fn clip(Entry { row, billing }: &mut Entry) {
    billing.take_if(|billing| json(billing).len() > BILLING_LIMIT);
    let texts = [&mut row.conversation, &mut row.agent, &mut row.directory, &mut row.model, &mut row.error];
    for text in texts.into_iter().chain([&mut row.session]).flatten().filter(|text| text.len() > TEXT_LIMIT) {
        *text = text[..text.floor_char_boundary(TEXT_LIMIT)].to_owned();
    }
}

pub(super) fn insert(db: &Connection, entries: &[Entry]) -> Result<()> {
    let places = ["?"; 35].join(", ");
    let mut insert =
        db.prepare_cached(&format!("INSERT INTO requests ({COLUMNS}, billing) VALUES ({places})"))?;
    for Entry { row, billing } in entries {
        let (miss, finding) = (row.miss.as_ref(), row.miss.as_ref().map(|miss| &miss.finding));
        insert.execute(params![
            nanoseconds(row.time),
            row.conversation,
            row.purpose,
            row.agent,
            row.directory,
            row.route,
            row.api,
            row.transport,
            row.model,
            row.status,
            row.complete,
            row.error,
            row.usage.map(|usage| signed(usage.input)),
            row.usage.map(|usage| signed(usage.cache_read)),
            row.usage.map(|usage| signed(usage.cache_write)),
            row.usage.map(|usage| signed(usage.output)),
            row.cost_usd,
            signed(row.sent_bytes),
            signed(row.duration_ms),
            row.saved_usd,
            finding.map(|finding| &finding.cause),
            finding.map(|finding| &finding.section),
            finding.and_then(|finding| finding.index).map(signed),
            finding.and_then(|finding| finding.place.as_ref()),
            finding.map(|finding| finding.guess),
            miss.and_then(|miss| miss.diagnosis.as_ref()),
            miss.map(|miss| signed(miss.lost_tokens)),
            miss.and_then(|miss| miss.lost_usd),
            row.session,
            row.provider,
            row.requested_model,
            row.estimated,
            row.subscription,
            row.quota.as_ref().map(json),
            billing.as_ref().map(json),
        ])?;
    }
    Ok(())
}

/// Deletes at most `limit` rows, and returns how many.
pub(super) fn delete_before(db: &Connection, time: Timestamp, limit: usize) -> Result<usize> {
    let delete = "DELETE FROM requests WHERE id IN (SELECT id FROM requests WHERE time_ns < ? LIMIT ?)";
    db.execute(delete, [nanoseconds(time), signed(limit)])
}

/// When the last request before `time` started.
pub(super) fn last_before(db: &Connection, time: Timestamp) -> Result<Option<Timestamp>> {
    let query = "SELECT max(time_ns) FROM requests WHERE time_ns <= ?";
    let last: Option<i64> = db.query_row(query, [nanoseconds(time)], |row| row.get(0))?;
    Ok(last.map(timestamp))
}

pub(super) fn count(db: &Connection) -> Result<u64> {
    db.query_row("SELECT count(*) FROM requests", [], |row| unsigned(row, 0))
}

pub(super) fn select(
    db: &Connection,
    filter: &Filter,
    mut each: impl FnMut(Row) -> ControlFlow<()>,
) -> Result<()> {
    let id = filter.id.map(|id| format!(" AND id = {id}")).unwrap_or_default();
    let missed = if filter.only_misses { format!(" AND {MISSED}") } else { String::new() };
    let since = filter.since.map(|time| format!(" AND time_ns >= {}", nanoseconds(time))).unwrap_or_default();
    let matching = format!(
        "SELECT id, {COLUMNS} FROM requests WHERE (?1 IS NULL OR instr(conversation, ?1) = 1){id}{missed}{since}"
    );
    let mut select = db.prepare(&match filter.last.map(signed) {
        None => format!("{matching} ORDER BY time_ns, id"),
        Some(n) => format!(
            "SELECT * FROM ({matching} ORDER BY time_ns DESC, id DESC LIMIT {n}) ORDER BY time_ns, id"
        ),
    })?;
    let prefix = filter.conversation_prefix.as_ref().map(|prefix| prefix.trim().to_lowercase());
    for row in select.query_map([prefix], decode)? {
        if each(row?).is_break() {
            break;
        }
    }
    Ok(())
}

fn decode(row: &rusqlite::Row) -> Result<Row> {
    let usage = |input: i64| -> Result<Usage> {
        Ok(Usage {
            input: input.unsigned_abs(),
            cache_read: unsigned(row, 14)?,
            cache_write: unsigned(row, 15)?,
            output: unsigned(row, 16)?,
        })
    };
    let miss = |cause: String| -> Result<Miss> {
        let index = row.get::<_, Option<i64>>(23)?.map(i64::unsigned_abs);
        Ok(Miss {
            finding: Finding {
                cause,
                section: row.get(22)?,
                index,
                place: row.get(24)?,
                guess: row.get(25)?,
            },
            diagnosis: row.get(26)?,
            lost_tokens: unsigned(row, 27)?,
            lost_usd: row.get(28)?,
        })
    };
    Ok(Row {
        id: row.get(0)?,
        time: timestamp(row.get(1)?),
        conversation: row.get(2)?,
        session: row.get(29)?,
        provider: row.get(30)?,
        requested_model: row.get(31)?,
        estimated: row.get(32)?,
        subscription: row.get(33)?,
        quota: parsed(row, 34)?,
        purpose: row.get(3)?,
        agent: row.get(4)?,
        directory: row.get(5)?,
        route: row.get(6)?,
        api: row.get(7)?,
        transport: row.get(8)?,
        model: row.get(9)?,
        status: row.get(10)?,
        complete: row.get(11)?,
        error: row.get(12)?,
        usage: row.get::<_, Option<i64>>(13)?.map(usage).transpose()?,
        cost_usd: row.get(17)?,
        sent_bytes: unsigned(row, 18)?,
        duration_ms: unsigned(row, 19)?,
        saved_usd: row.get(20)?,
        miss: row.get::<_, Option<String>>(21)?.map(miss).transpose()?,
    })
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what the ledger keeps has only string keys")
}

/// `None` also for text that another program has put there.
pub(super) fn parsed<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<Option<T>> {
    Ok(row.get_ref(column)?.as_str_or_null()?.and_then(|text| serde_json::from_str(text).ok()))
}

pub(super) fn timestamp(nanoseconds: i64) -> Timestamp {
    Timestamp::from_nanosecond(nanoseconds.into())
        .expect("64 bits of nanoseconds span only the years 1677 to 2262")
}

pub(super) fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub(super) fn unsigned(row: &rusqlite::Row, column: usize) -> Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}
