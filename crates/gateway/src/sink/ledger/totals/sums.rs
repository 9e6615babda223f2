//! What a report adds up. Billed dollars and a subscription's are in different parts, and never meet.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;
use sidewire_api::Usage;

#[derive(Debug, Default)]
pub struct Report {
    pub billed: Part,
    /// Its dollars are at API prices.
    pub subscription: Part,
}

#[derive(Debug, Default)]
pub struct Part {
    pub total: Totals,
    pub causes: HashMap<String, Cause>,
    /// How many requests of each have usage and no price.
    pub unpriced_models: HashMap<String, u64>,
    /// The groups of each split that was asked for.
    pub splits: Vec<HashMap<String, Totals>>,
    /// By the keys of the split by session, if that was.
    pub sessions: HashMap<String, Session>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub requests: u64,
    /// Requests that may have been billed and have no cost. No sum of dollars includes them.
    pub unpriced: u64,
    /// Those of them that no price would help, since their usage is unknown.
    pub unreported: u64,
    /// Requests that may have cost more than is summed.
    pub estimated: u64,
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
pub struct Cause {
    pub loss: Loss,
    /// With the agents that each is for.
    pub remedies: BTreeMap<&'static str, BTreeSet<String>>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Session {
    pub agent: Option<String>,
    /// Where it began.
    pub directory: Option<String>,
    /// The start of its last request.
    pub last: Timestamp,
    pub subagent_requests: u64,
    pub subagent_usd: f64,
}

impl Report {
    pub(super) fn new(splits: usize) -> Self {
        let part = || Part { splits: vec![HashMap::new(); splits], ..Part::default() };
        Self { billed: part(), subscription: part() }
    }

    /// `later` is of later rows.
    pub(super) fn add(&mut self, later: Self) {
        self.billed.add(later.billed);
        self.subscription.add(later.subscription);
    }
}

impl Part {
    fn add(&mut self, later: Self) {
        self.total.add(&later.total);
        for (name, Cause { loss, remedies }) in later.causes {
            let cause = self.causes.entry(name).or_default();
            cause.loss.add(&loss);
            remedies
                .into_iter()
                .for_each(|(remedy, agents)| cause.remedies.entry(remedy).or_default().extend(agents));
        }
        for (model, requests) in later.unpriced_models {
            *self.unpriced_models.entry(model).or_default() += requests;
        }
        for (groups, later) in self.splits.iter_mut().zip(later.splits) {
            later.into_iter().for_each(|(key, totals)| groups.entry(key).or_default().add(&totals));
        }
        for (key, later) in later.sessions {
            let session = self.sessions.entry(key).or_default();
            *session = Session {
                agent: session.agent.take().or(later.agent),
                directory: session.directory.take().or(later.directory),
                last: session.last.max(later.last),
                subagent_requests: session.subagent_requests + later.subagent_requests,
                subagent_usd: session.subagent_usd + later.subagent_usd,
            };
        }
    }
}

impl Totals {
    pub(super) fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unpriced += other.unpriced;
        self.unreported += other.unreported;
        self.estimated += other.estimated;
        self.usage = self.usage + other.usage;
        self.cost_usd += other.cost_usd;
        self.loss.add(&other.loss);
        self.saved_by_asides_usd += other.saved_by_asides_usd;
        self.saved_by_compaction_usd += other.saved_by_compaction_usd;
    }

    /// With the requests, tokens and misses of `other`, and none of its dollars.
    pub fn with_counts_of(self, other: &Self) -> Self {
        let (requests, usage) = (self.requests + other.requests, self.usage + other.usage);
        Self { requests, usage, loss: self.loss.with_counts_of(&other.loss), ..self }
    }

    /// How many requests the sum of costs lacks, in whole or in part.
    pub fn left_out(&self) -> u64 {
        self.unpriced + self.estimated
    }

    pub fn saved_usd(&self) -> f64 {
        self.saved_by_asides_usd + self.saved_by_compaction_usd
    }

    /// The share of prompt tokens that were read from the cache.
    pub fn hit_rate(&self) -> Option<f64> {
        (self.usage.prompt() > 0).then(|| self.usage.cache_read as f64 / self.usage.prompt() as f64)
    }
}

impl Loss {
    pub(super) fn add(&mut self, other: &Self) {
        *self = self.with_counts_of(other);
        self.unpriced_misses += other.unpriced_misses;
        self.lost_usd += other.lost_usd;
    }

    /// As [`Totals::with_counts_of`].
    pub fn with_counts_of(self, other: &Self) -> Self {
        let lost_tokens = self.lost_tokens.saturating_add(other.lost_tokens);
        Self { misses: self.misses + other.misses, lost_tokens, ..self }
    }
}
