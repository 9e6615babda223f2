//! Gives rows their costs once their prices are known. A figure that a row has is never changed.

use jiff::Timestamp;
use rusqlite::{Connection, Result, params};
use sidewire_api::Home;
use sidewire_core::agent::Purpose;
use sidewire_core::endpoint::Provider;
use sidewire_core::pricing::{Prices, Service, Tariff};
use sidewire_core::usage::{Tokens, Usage};

use super::error::{Fault, LedgerError};
use super::rows::{parsed, timestamp, unsigned};
use super::store::{self, Store};

/// As in the index `requests_to_price`.
const TO_PRICE: &str =
    "((cost_usd IS NULL AND input IS NOT NULL) OR (lost_usd IS NULL AND miss_cause IS NOT NULL))";
/// Rows changed in one transaction, so that the gateway's do not wait long.
const STEP: usize = 5000;

/// What a number of rows have in common.
struct Served {
    route: String,
    provider: Option<String>,
    model: String,
    requested: Option<String>,
}

struct Priced {
    id: i64,
    cost: Option<f64>,
    lost: Option<f64>,
    saved: Option<f64>,
    /// Of format 1, which kept neither tier nor cache lifetime.
    is_estimate: bool,
    was_unpriced: bool,
}

/// Returns how many rows have got a cost. The ledger of an older gateway that still runs is left alone.
pub fn reprice(home: &Home, prices: &Prices) -> std::result::Result<usize, LedgerError> {
    let priced = store::inspect(home, |db| {
        let is_in_older_hands = store::is_outdated(db)? && home.running().is_some();
        Ok(if is_in_older_hands { Vec::new() } else { find(db, prices)? })
    })?;
    if !priced.is_empty() {
        write(home, &priced).map_err(|fault| fault.at(home))?;
    }
    Ok(priced.iter().filter(|row| row.was_unpriced && row.cost.is_some()).count())
}

impl Served {
    fn tariff<'a>(&'a self, prices: &'a Prices, time: Timestamp) -> Tariff<'a> {
        let plain = Service::on(&self.route, &self.model, time);
        let provider = self.provider.as_deref().and_then(Provider::named).or(plain.provider);
        prices.of(Service { provider, requested: self.requested.as_deref(), ..plain })
    }
}

fn find(db: &Connection, prices: &Prices) -> Result<Vec<Priced>> {
    let mut distinct = db.prepare(&format!(
        "SELECT DISTINCT route, provider, model, requested_model FROM requests WHERE {TO_PRICE} AND model IS NOT NULL"
    ))?;
    let mut select = db.prepare(&format!(
        "SELECT id, time_ns, billing, input, cache_read, cache_write, output, purpose, cost_usd, lost_tokens \
         FROM requests WHERE {TO_PRICE} AND input IS NOT NULL \
         AND route = ? AND provider IS ? AND model = ? AND requested_model IS ?"
    ))?;
    let all = distinct.query_map([], |row| {
        Ok(Served { route: row.get(0)?, provider: row.get(1)?, model: row.get(2)?, requested: row.get(3)? })
    })?;
    let mut priced = Vec::new();
    for served in all {
        let served = served?;
        let mut tariff = served.tariff(prices, Timestamp::UNIX_EPOCH);
        if !tariff.is_known() {
            continue;
        }
        let mut rows =
            select.query(params![served.route, served.provider, served.model, served.requested])?;
        while let Some(row) = rows.next()? {
            tariff.set_time(timestamp(row.get(1)?));
            priced.extend(price(row, &tariff)?);
        }
    }
    Ok(priced)
}

/// `None` if nothing more is known of the row than it says.
fn price(row: &rusqlite::Row, tariff: &Tariff<'_>) -> Result<Option<Priced>> {
    let [input, cache_read, cache_write, output] = [3, 4, 5, 6].map(|column| unsigned(row, column));
    let tokens = Tokens {
        input: input?,
        cache_read: cache_read?,
        cache_write: cache_write?,
        output: output?,
        cache_write_long: 0,
    };
    let billing: Option<Usage> = parsed(row, 2)?;
    // Format 1 has the model that was asked for, and a local server may have answered with any other.
    if billing.is_none() && !tariff.holds_for_any_answer() {
        return Ok(None);
    }
    let (is_estimate, usage) = (billing.is_none(), billing.unwrap_or_else(|| Usage::of(tokens)));
    let (purpose, was_unpriced) = (row.get_ref(7)?.as_str()?, row.get::<_, Option<f64>>(8)?.is_none());
    let cost = tariff.cost(&usage).filter(|_| was_unpriced);
    let lost = row.get::<_, Option<i64>>(9)?.and_then(|lost| tariff.loss(&usage, lost.unsigned_abs()));
    // The ledger does not tell an agent's own compaction, which saves nothing by sidewire, from sidewire's.
    let saved = tariff.saving(&usage).filter(|_| cost.is_some() && purpose == Purpose::Aside.name());
    let id = row.get(0)?;
    Ok((cost.is_some() || (lost.is_some() && !was_unpriced)).then_some(Priced {
        id,
        cost,
        lost,
        saved,
        is_estimate,
        was_unpriced,
    }))
}

fn write(home: &Home, priced: &[Priced]) -> std::result::Result<(), Fault> {
    let update = "UPDATE requests SET estimated = estimated OR (cost_usd IS NULL AND ?5), cost_usd = coalesce(cost_usd, ?2),
        lost_usd = coalesce(lost_usd, ?3), saved_usd = coalesce(saved_usd, ?4) WHERE id = ?1";
    let mut store = Store::open(home)?;
    for step in priced.chunks(STEP) {
        store.write(|db| {
            let mut update = db.prepare_cached(update)?;
            step.iter().try_for_each(|it| {
                update.execute(params![it.id, it.cost, it.lost, it.saved, it.is_estimate]).map(drop)
            })
        })?;
    }
    store.close();
    Ok(())
}
