//! Shares of a window, against a meter with random weights. Sessions overlap, and other clients come in bursts.

use jiff::{SignedDuration, Timestamp};
use sidewire_api::{Quota, Row, Usage, Window};
use sidewire_core::feature::quota::shares;

const SESSIONS: usize = 4;
/// Dollars per million input tokens.
const MODELS: [f64; 3] = [4.0, 2.0, 1.0];

struct Random(u64);

impl Random {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        low + (high - low) * (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }
}

fn at(seconds: f64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs_f64(1e9 + seconds)
}

fn quota(observed: f64, used: f64) -> Quota {
    let window = Window { name: "5h".into(), minutes: 300, used, resets: Some(at(18_000.0)) };
    Quota { subscription: "Claude".into(), account: None, observed: at(observed), windows: vec![window] }
}

/// The largest error among the sessions and that of other clients, in points of a window of which 80% is used.
fn errors(seed: u64, turns: usize, bursts: usize) -> [f64; 2] {
    let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let [read, write, output] =
        [(0.0, 0.25), (1.0, 2.0), (1.0, 10.0)].map(|(low, high)| random.between(low, high));
    let factors = MODELS.map(|price| price * random.between(0.5, 2.0));
    // Each with the time at which it is metered, its units, and its session.
    let (mut rows, mut charges) = (Vec::new(), Vec::new());
    for session in 0..SESSIONS {
        let (model, mut time, mut context) = (session % MODELS.len(), random.between(0.0, 6000.0), 0);
        for _ in 0..turns {
            let (added, answer) = (random.between(200.0, 4000.0) as u64, random.between(20.0, 1500.0) as u64);
            let cache_read = if random.between(0.0, 1.0) < 0.04 { 0 } else { context };
            context += added + if context == 0 { 15_000 } else { 0 };
            let usage = Usage { input: 0, cache_read, cache_write: context - cache_read, output: answer };
            let weigh = |[read, write, output]: [f64; 3]| {
                usage.cache_read as f64 * read
                    + usage.cache_write as f64 * write
                    + usage.output as f64 * output
            };
            let seconds = random.between(2.0, 30.0);
            charges.push((time + seconds, factors[model] * weigh([read, write, output]), session));
            rows.push((
                time,
                session,
                Row {
                    time: at(time),
                    duration_ms: (seconds * 1e3) as u64,
                    model: Some(model.to_string()),
                    usage: Some(usage),
                    cost_usd: Some(MODELS[model] * weigh([0.05, 1.25, 5.0]) / 1e6),
                    subscription: Some("Claude".into()),
                    ..Row::default()
                },
            ));
            time += seconds + random.between(0.0, 12_000.0 / turns as f64);
        }
    }
    let ours: f64 = charges.iter().map(|(_, units, _)| units).sum();
    charges.extend(
        (0..bursts).map(|_| (random.between(0.0, 6000.0), ours * random.between(0.06, 0.15), SESSIONS)),
    );
    let limit = charges.iter().map(|(_, units, _)| units).sum::<f64>() / 0.8;
    let used = |time: f64, session: Option<usize>| {
        let counted =
            charges.iter().filter(|charge| charge.0 <= time && session.is_none_or(|it| it == charge.2));
        counted.map(|(_, units, _)| units / limit).sum::<f64>()
    };
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (time, _, row) in &mut rows {
        row.quota = Some(quota(*time + 1.0, (used(*time + 1.0, None) * 100.0).floor() / 100.0));
    }
    let (end, last) = rows.last().map(|(time, _, row)| (time + 1.0, row.quota.clone().unwrap())).unwrap();
    let found = shares(&last, &last.windows[0], &Vec::from_iter(rows.iter().map(|(.., row)| row.clone())));
    let error = |session| {
        let own = rows.iter().zip(&found.rows).filter(|((_, of, _), _)| *of == session);
        (own.map(|(_, share)| share.used).sum::<f64>() - used(end, Some(session))).abs()
    };
    [(0..SESSIONS).map(error).fold(0.0, f64::max), (found.others - used(end, Some(SESSIONS))).abs()]
        .map(|it| it * 100.0)
}

#[test]
fn shares_are_within_a_few_points_and_no_other_client_is_made_up() {
    for (turns, bursts) in [(8, 0), (8, 2), (25, 0), (25, 2), (100, 0), (100, 2)] {
        let all: Vec<[f64; 2]> = (101..=140).map(|seed| errors(seed, turns, bursts)).collect();
        let [sessions, others] = [0, 1].map(|kind| {
            let mut errors: Vec<f64> = all.iter().map(|errors| errors[kind]).collect();
            errors.sort_by(f64::total_cmp);
            [errors[20], errors[36], errors[39]]
        });
        println!(
            "{turns} turns, {bursts} bursts: median, 90%, worst: sessions {sessions:.1?}, others {others:.1?}"
        );
        assert!(sessions[1] < 5.0 && others[1] < 2.0 && (bursts > 0 || others[2] < 1.0));
    }
}

fn row(time: f64, used: f64) -> Row {
    Row {
        time: at(time),
        duration_ms: 5000,
        usage: Some(Usage { input: 1000, ..Usage::default() }),
        subscription: Some("Claude".into()),
        quota: Some(quota(time + 1.0, used)),
        ..Row::default()
    }
}

/// The shares of our requests and of others, in points, for requests of one size that get these readings in percent.
fn of_readings(readings: &[u8]) -> [f64; 2] {
    let row = |(at, percent): (usize, &u8)| row(at as f64 * 60.0, f64::from(*percent) / 100.0);
    let rows: Vec<Row> = readings.iter().enumerate().map(row).collect();
    let last = rows.last().unwrap().quota.clone().unwrap();
    let found = shares(&last, &last.windows[0], &rows);
    [found.rows.iter().map(|share| share.used).sum(), found.others].map(|share: f64| share * 100.0)
}

#[test]
fn a_jump_is_anothers_if_requests_like_ours_have_left_the_reading_as_it_was() {
    for (readings, ours) in [
        (&[30][..], 0.0),
        (&[30, 32], 2.0),
        (&[30, 32, 34, 56, 58], 8.0),
        (&[0, 0, 0, 0, 30], 1.0),
        (&[20, 20, 50, 50], 1.0),
        (&[0, 0, 0, 20, 20, 21, 40, 40, 40], 2.0),
        // The provider gives the quota back.
        (&[10, 20, 30, 40, 0, 5, 10], 10.0),
        // Its readings lag.
        (&[0, 0, 0, 9, 9, 9, 18, 18, 18, 27, 27, 27, 36, 36, 36, 45], 45.0),
    ] {
        let [found, others] = of_readings(readings);
        let total = f64::from(*readings.last().unwrap());
        assert!(
            (found - ours).abs() < 1.5 && (found + others - total).abs() < 1e-6,
            "{readings:?}: {found} {others}"
        );
    }
}
