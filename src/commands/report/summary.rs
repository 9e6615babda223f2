//! A report's sums in the order in which they are shown, and the words that every form of it shares.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sidewire_api::display::{AT_API_PRICES, count, dollars, money, one_line};
use sidewire_gateway::sink::ledger::{self, Cause, Loss, Query, Report, Session, Totals};

use crate::args::By;
use crate::output::cell;

/// How many unpriced models a note names.
const NAMED: usize = 8;

/// Days in order, and other groups by their cost.
pub type Groups = Vec<(String, Totals)>;

pub struct Summary {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub zone: TimeZone,
    pub billed: Part,
    pub subscription: Part,
    /// With their numbers of requests, the most first.
    pub unpriced_models: Vec<(String, u64)>,
}

pub struct Part {
    pub is_subscription: bool,
    pub total: Totals,
    /// The dearest first.
    pub causes: Vec<(String, Cause)>,
    pub splits: Vec<(By, Groups)>,
    pub sessions: HashMap<String, Session>,
    /// By the position of the period.
    pub periods: HashMap<String, Totals>,
}

pub fn unpriced_models(report: &Report) -> Vec<(String, u64)> {
    let mut models = BTreeMap::<String, u64>::new();
    for (model, requests) in report.billed.unpriced_models.iter().chain(&report.subscription.unpriced_models)
    {
        *models.entry(model.clone()).or_default() += requests;
    }
    let mut models = Vec::from_iter(models);
    models.sort_by_key(|(_, requests)| std::cmp::Reverse(*requests));
    models
}

impl Summary {
    /// The splits of `query` are those of `by`, and then perhaps the periods.
    pub fn new(query: &Query, by: &[By], report: Report) -> Self {
        Self {
            since: query.since,
            until: query.until,
            zone: query.zone.clone(),
            unpriced_models: unpriced_models(&report),
            billed: Part::new(false, by, report.billed),
            subscription: Part::new(true, by, report.subscription),
        }
    }

    /// Those that have requests.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        [&self.billed, &self.subscription].into_iter().filter(|part| part.total.requests > 0)
    }

    pub fn local(&self, time: Timestamp) -> String {
        self.zone.to_datetime(time).strftime("%F %H:%M").to_string()
    }

    /// `From 2026-12-01 00:00 until 2026-12-08 00:00`, if there is a limit.
    pub fn span(&self) -> Option<String> {
        match [self.since, self.until].map(|time| time.map(|time| self.local(time))) {
            [Some(since), Some(until)] => Some(format!("From {since} until {until}")),
            [Some(since), None] => Some(format!("Since {since}")),
            [None, until] => Some(format!("Until {}", until?)),
        }
    }

    /// What the sums leave out, and how to mend that.
    pub fn gaps(&self) -> Vec<String> {
        let sum = |of: fn(&Totals) -> u64| of(&self.billed.total) + of(&self.subscription.total);
        let named = self.unpriced_models.iter().take(NAMED);
        let mut names =
            Vec::from_iter(named.map(|(model, many)| format!("{} ({})", one_line(model), requests(*many))));
        names.extend(
            self.unpriced_models
                .get(NAMED..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("{} more", rest.len())),
        );
        let (unreported, estimated) = (sum(|total| total.unreported), sum(|total| total.estimated));
        let gaps = [
            (!names.is_empty())
                .then(|| format!("Unpriced: {}. Run `sidewire prices update`.", names.join(", "))),
            (unreported > 0).then(|| {
                format!("Of unknown cost: {}, cancelled or answered without usage.", requests(unreported))
            }),
            (estimated > 0)
                .then(|| format!("Estimated, for want of the final counts: {}.", requests(estimated))),
            (sum(Totals::left_out) > 0)
                .then(|| "A plus marks a sum that may be too low for that reason.".into()),
        ];
        gaps.into_iter().flatten().collect()
    }
}

impl Part {
    fn new(is_subscription: bool, by: &[By], mut part: ledger::Part) -> Self {
        let mut causes = Vec::from_iter(part.causes);
        causes.sort_by(|(a, of_a), (b, of_b)| {
            let [of_a, of_b] = [of_a.loss, of_b.loss];
            of_b.lost_usd
                .total_cmp(&of_a.lost_usd)
                .then(of_b.lost_tokens.cmp(&of_a.lost_tokens))
                .then(a.cmp(b))
        });
        let periods = part.splits.split_off(by.len()).pop().unwrap_or_default();
        let sorted = |(&by, groups)| {
            let mut groups = Groups::from_iter(groups);
            groups.sort_by(|(a, _), (b, _)| a.cmp(b));
            if by != By::Day {
                groups.sort_by(|(_, a), (_, b)| {
                    b.cost_usd.total_cmp(&a.cost_usd).then(b.usage.prompt().cmp(&a.usage.prompt()))
                });
            }
            (by, groups)
        };
        let splits = by.iter().zip(part.splits).map(sorted).collect();
        Self { is_subscription, total: part.total, causes, splits, sessions: part.sessions, periods }
    }

    /// `12 requests · $0.42 · 94.0% read from the cache · 1 miss lost $0.17`
    pub fn in_brief(&self) -> String {
        let (total, misses) = (&self.total, self.total.loss.misses);
        let basis = if self.is_subscription { format!(" {AT_API_PRICES}") } else { String::new() };
        let parts = [
            Some(requests(total.requests)),
            Some(cost(total) + &basis),
            total.hit_rate().map(|_| format!("{} read from the cache", hit_rate(total))),
            (misses > 0).then(|| {
                format!(
                    "{} miss{} lost {}",
                    count(misses),
                    if misses == 1 { "" } else { "es" },
                    lost(&total.loss)
                )
            }),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" · ")
    }
}

pub fn requests(many: u64) -> String {
    format!("{} request{}", count(many), if many == 1 { "" } else { "s" })
}

pub fn cost(totals: &Totals) -> String {
    money(totals.cost_usd, totals.left_out())
}

pub fn lost(loss: &Loss) -> String {
    money(loss.lost_usd, loss.unpriced_misses)
}

pub fn hit_rate(totals: &Totals) -> String {
    cell(totals.hit_rate().map(|rate| format!("{:.1}%", rate * 100.0)))
}

/// `~$0.42`, or nothing for none.
pub fn saved(amount: f64) -> String {
    cell((amount > 0.0).then(|| format!("~{}", dollars(Some(amount)))))
}

/// `12 requests, $0.42`
pub fn subagents(session: &Session) -> Option<String> {
    let cost = (session.subagent_usd > 0.0).then(|| format!(", {}", dollars(Some(session.subagent_usd))));
    (session.subagent_requests > 0).then(|| requests(session.subagent_requests) + &cost.unwrap_or_default())
}

pub const SAVINGS: &str =
    "Savings are estimates: what the same requests would have cost without their cache reads.";
