//! The most that a run may use, and what it has used. A try starts only if its own most still fits, so the bound holds
//! however many are repeated.

use std::ops::{Add, Mul};

use serde::Serialize;
use sidewire_api::Row;
use sidewire_core::usage::Usage;

use super::scene::Scene;
use super::target::Target;

pub const TRIES: u64 = 2;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Amount {
    #[serde(rename = "prompt_tokens")]
    pub prompt: u64,
    #[serde(rename = "output_tokens")]
    pub output: u64,
    pub searches: u64,
}

impl Amount {
    fn combined(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            prompt: with(self.prompt, other.prompt),
            output: with(self.output, other.output),
            searches: with(self.searches, other.searches),
        }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combined(other, u64::saturating_add)
    }
}

impl Mul<u64> for Amount {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        self.combined(Self { prompt: times, output: times, searches: times }, u64::saturating_mul)
    }
}

/// Dollars for each, at the dearest rate that the checks can meet.
#[derive(Clone, Copy)]
struct Rates {
    prompt: f64,
    output: f64,
    search: Option<f64>,
}

impl Rates {
    fn of(target: &Target, longest_prompt: u64) -> Option<Self> {
        let tariff = target.tariff();
        let [input, output, read, write, _] = tariff.rates(longest_prompt, &Usage::default());
        let prompt = [read, write].into_iter().flatten().fold(input?, f64::max);
        Some(Self { prompt: prompt / 1e6, output: output? / 1e6, search: tariff.search_fee(1) })
    }

    fn price(self, Amount { prompt, output, searches }: Amount) -> f64 {
        prompt as f64 * self.prompt
            + output as f64 * self.output
            + searches as f64 * self.search.unwrap_or(0.0)
    }
}

#[derive(Default, Serialize)]
pub struct Spent {
    pub requests: u64,
    #[serde(flatten)]
    pub amount: Amount,
    /// Of the requests that have a price.
    #[serde(skip)]
    pub usd: f64,
    /// How many billed requests that leaves out.
    pub unpriced: u64,
}

pub struct Budget {
    pub most: Amount,
    usual: Amount,
    pub spent: Spent,
    rates: Option<Rates>,
    /// As `spent`, but with its most for a try whose bill is not known.
    committed: (Amount, f64),
    /// How many times those rates the provider has been seen to charge, and at least 1.
    markup: f64,
}

impl Budget {
    pub fn of(target: &Target, may_store: bool) -> Self {
        let words = target.expectation().cached_length;
        let is_played =
            |scene: &Scene| scene.obstacle(target).is_none() && (may_store || *scene != Scene::Stored);
        let (mut limited, mut unlimited, mut longest) = (Amount::default(), Amount::default(), 0);
        let mut usual = Amount::default();
        for scene in Scene::ALL.into_iter().filter(is_played) {
            usual = usual + scene.usual(words);
            limited = limited + scene.most(words) * TRIES;
            // Only a fraction of it is ever used, so the tries share it.
            unlimited = unlimited.combined(scene.unlimited(target), u64::max);
            longest = longest.max((scene.most(words) + scene.unlimited(target)).prompt);
        }
        let rates = Rates::of(target, longest);
        Self {
            most: limited + unlimited,
            usual,
            spent: Spent::default(),
            rates,
            committed: Default::default(),
            markup: 1.0,
        }
    }

    pub fn most_usd(&self) -> Option<f64> {
        self.usd(self.most)
    }

    /// An estimate for a run with short replies, in which nothing is repeated.
    pub fn usual_usd(&self) -> Option<f64> {
        self.usd(self.usual)
    }

    /// Rounded up to a cent. `None` if the model is unpriced.
    fn usd(&self, amount: Amount) -> Option<f64> {
        self.rates.map(|rates| (rates.price(amount) * 100.0).ceil() / 100.0)
    }

    /// Whether the dollars leave out a fee.
    pub fn lacks_search_fee(&self) -> bool {
        self.most.searches > 0 && self.rates.is_some_and(|rates| rates.search.is_none())
    }

    pub fn has_room_for(&self, more: Amount) -> bool {
        let (Amount { prompt, output, searches }, most) = (self.committed.0 + more, self.most);
        let in_dollars = self.rates.zip(self.most_usd());
        prompt <= most.prompt
            && output <= most.output
            && searches <= most.searches
            && in_dollars
                .is_none_or(|(rates, most)| self.committed.1 + rates.price(more) * self.markup <= most)
    }

    /// Counts the requests of a try that could use `most`.
    pub fn charge(&mut self, rows: &[Row], most: Amount, searches: u64) {
        let usage =
            rows.iter().filter_map(|row| row.usage).fold(Default::default(), sidewire_api::Usage::add);
        let amount = Amount { prompt: usage.prompt(), output: usage.output, searches };
        let usd: f64 = rows.iter().filter_map(|row| row.cost_usd).fold(0.0, f64::add);
        let unpriced = rows.iter().filter(|row| row.is_left_out()).count() as u64;
        let spent = &mut self.spent;
        spent.requests += rows.iter().filter(|row| row.status.is_some()).count() as u64;
        (spent.amount, spent.usd, spent.unpriced) =
            (spent.amount + amount, spent.usd + usd, spent.unpriced + unpriced);

        let listed = self.rates.map(|rates| rates.price(amount)).filter(|&listed| listed > 0.0);
        self.markup = self.markup.max(listed.map_or(1.0, |listed| usd / listed));
        let is_uncounted = rows.iter().any(|row| row.is_left_out() && (row.usage.is_none() || row.estimated));
        let amount = if is_uncounted { amount.combined(most, u64::max) } else { amount };
        let at_most = self.rates.filter(|_| unpriced > 0).map_or(0.0, |rates| rates.price(amount));
        self.committed = (self.committed.0 + amount, self.committed.1 + usd.max(at_most));
    }
}
