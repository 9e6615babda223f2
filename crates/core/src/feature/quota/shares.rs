//! Divides what is used of a window among the requests that went through the gateway, and other clients.
//!
//! A provider says only how much is used in all, in coarse steps, and weighs tokens in a way that it does not publish.
//! So each rise of that figure is given to the requests that it followed, in proportion to weights that are fitted to
//! all the rises. A rise that is far more than its requests explain was partly someone else's.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use sidewire_api::{Quota, Row, Window};

use super::fit::Weights;
use super::rises::{KINDS, Load, rises, settle, step};

/// Two readings are of one window if their resets are this close. Some are given in seconds from now.
const SAME_RESET: SignedDuration = SignedDuration::from_mins(10);
const CLEARLY_BETTER: f64 = 0.9;
const REFITS: usize = 3;
/// The usual prices of a written, a read and an output token, beside an input token's.
const WRITE: f64 = 1.25;
const READ: f64 = 0.1;
const OUTPUT: f64 = 5.0;

/// In fractions of the whole window.
pub struct Shares {
    /// For each row that was given.
    pub rows: Vec<Share>,
    /// Other clients of the account.
    pub others: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Share {
    /// The request was sent in this window, on this account.
    pub is_counted: bool,
    pub used: f64,
    /// The part of `used` that a cache hit would have saved.
    pub missed: f64,
}

struct Request {
    /// Its place among the rows.
    at: usize,
    times: [Timestamp; 2],
    load: Load,
    /// Of what a miss has cost, as if it were a request of its own, and of the read in its place.
    missed: [Load; 2],
}

/// `window` is one of `quota`, the account's newest reading. `rows` may hold any others besides.
pub fn shares(quota: &Quota, window: &Window, rows: &[Row]) -> Shares {
    let length = SignedDuration::from_mins(window.minutes as i64);
    let start = window.resets.unwrap_or(quota.observed).checked_sub(length).unwrap_or(Timestamp::MIN);
    let is_same = |other: &&Window| {
        let apart = other.resets.zip(window.resets).map(|(a, b)| a.duration_since(b).abs());
        other.name == window.name && apart.is_none_or(|apart| apart <= SAME_RESET)
    };
    let reading = |row: &Row| {
        let reading = row.quota.as_ref().filter(|it| it.is_of_same_account(quota))?;
        Some((reading.observed, reading.windows.iter().find(is_same)?.used))
    };
    let is_counted = |row: &Row| match reading(row) {
        _ if row.subscription.as_ref() != Some(&quota.subscription) => false,
        // The request that opens a window may start just before it.
        Some(_) => window.resets.is_some() || row.time >= start,
        // One whose reply has a quota without this window does not count towards it.
        None => row.time >= start && row.quota.is_none() && row.usage.is_some(),
    };
    let mut readings: Vec<_> = rows.iter().filter(|row| is_counted(row)).filter_map(reading).collect();
    readings.push((quota.observed, window.used));
    let refund = settle(&mut readings);
    let is_current = |row: &Row| Some(reading(row).map_or(row.time, |(time, _)| time)) >= refund;
    let counted: Vec<(usize, &Row)> =
        rows.iter().enumerate().filter(|(_, row)| is_counted(row) && is_current(row)).collect();

    let mut shares = Shares { rows: vec![Share::default(); rows.len()], others: 0.0 };
    counted.iter().for_each(|(at, _)| shares.rows[*at].is_counted = true);
    let (requests, step) = (requests(&counted), step(&readings));
    // A reading may include the requests that have begun, or only those that have ended. The latter is likelier, since
    // output is unknown when a reply begins.
    let [ended, begun] = [1, 0].map(|edge| {
        let mut ordered = Vec::from_iter(&requests);
        ordered.sort_by_key(|request| request.times[edge]);
        let rises =
            rises(&readings, &Vec::from_iter(ordered.iter().map(|it| (it.times[edge], it.load))), step);
        (Weights::fit(&rises, step), rises, ordered)
    });
    // Any weights fit a single rise.
    let explained = begun.1.iter().filter(|rise| rise.used > 0.0 && !begun.0.is_shared(rise, step)).count();
    let is_begun = explained > 1 && begun.0.error + 0.1 < ended.0.error * CLEARLY_BETTER;
    let (mut weights, reported, ordered) = if is_begun { begun } else { ended };
    for _ in 0..REFITS {
        weights = weights.refit(&reported, step);
    }
    let (rises, mut ordered) = (weights.unrounded(&reported, step), ordered.into_iter());
    // The shares add up to what the provider says.
    let to_reported = window.used / rises.iter().map(|rise| rise.used).sum::<f64>();
    for (rise, reported) in rises.iter().zip(&reported) {
        let (expected, members) = (weights.expect(&rise.loads), ordered.by_ref().take(rise.loads.len()));
        let ours =
            if weights.is_shared(reported, step) { weights.our_part(reported, step) } else { rise.used };
        let ours = to_reported * ours.min(rise.used);
        shares.others += (to_reported * rise.used - ours).max(0.0);
        // By weights that came out as 0, none of them would have used anything.
        let weigh = |load: &Load| if expected > 0.0 { weights.of(load) } else { load.total() };
        let whole: f64 = rise.loads.iter().map(weigh).sum();
        for Request { at, load, missed: [paid, read], .. } in members {
            let used = if whole > 0.0 { ours * weigh(load) / whole } else { 0.0 };
            let missed = if used > 0.0 { (weigh(paid) - weigh(read)) / weigh(load) } else { 0.0 };
            shares.rows[*at] = Share { is_counted: true, used, missed: used * missed.clamp(0.0, 1.0) };
        }
    }
    shares
}

/// Each kind of token at the usual ratios, scaled so that a request's load is its cost at API prices.
fn requests(rows: &[(usize, &Row)]) -> Vec<Request> {
    let plain = |row: &Row| -> [f64; KINDS] {
        let usage = row.usage.unwrap_or_default();
        [
            usage.input as f64 + usage.cache_write as f64 * WRITE,
            usage.cache_read as f64 * READ,
            usage.output as f64 * OUTPUT,
        ]
    };
    let scale = |row: &Row| Some(row.cost_usd? / plain(row).iter().sum::<f64>()).filter(|it| it.is_normal());
    let known: Vec<f64> = rows.iter().filter_map(|(_, row)| scale(row)).collect();
    let usual = if known.is_empty() { 1.0 } else { known.iter().sum::<f64>() / known.len() as f64 };
    let mut models = HashMap::new();
    let request = |&(at, row): &(usize, &Row)| {
        let (next, scale) = (models.len(), scale(row).unwrap_or(usual));
        let model = *models.entry(row.model.clone()).or_insert(next);
        let load = |amounts: [f64; KINDS]| Load { model, amounts: amounts.map(|amount| amount * scale) };
        let (usage, lost) =
            (row.usage.unwrap_or_default(), row.miss.as_ref().map_or(0, |miss| miss.lost_tokens));
        let written = lost.min(usage.cache_write) as f64;
        let paid = written * WRITE + (lost as f64 - written);
        let end =
            row.time.checked_add(SignedDuration::from_millis(row.duration_ms as i64)).unwrap_or(row.time);
        // Its own reading came before its end, though the ledger rounds the duration down.
        let after_reading =
            row.quota.as_ref().and_then(|it| it.observed.checked_add(SignedDuration::from_nanos(1)).ok());
        Request {
            at,
            times: [row.time, after_reading.map_or(end, |after| end.max(after))],
            load: load(plain(row)),
            missed: [load([paid, 0.0, 0.0]), load([0.0, lost as f64 * READ, 0.0])],
        }
    };
    rows.iter().map(request).collect()
}
