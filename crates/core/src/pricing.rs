//! What a request cost, from the built-in catalogue and the user's overrides.
//!
//! A cost is whole or absent: one billed token without a known price makes the request unpriced. Names are
//! matched exactly, apart from letter case and a date suffix, and never by model family.

mod catalogue;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::model::Family;
use crate::usage::{Tokens, Usage};
use catalogue::{Model, Rates};

/// The user's figures for one model. Token prices are US dollars per million, at the standard tier.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Override {
    input: Option<Dollars>,
    output: Option<Dollars>,
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
    cache_write_long: Option<Dollars>,
    /// For one search.
    search: Option<Dollars>,
    context_window: Option<std::num::NonZeroU64>,
}

impl Override {
    fn rates(&self) -> Rates {
        [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_long]
            .map(|price| price.map(|Dollars(price)| price))
    }

    fn sets_a_price(&self) -> bool {
        self.search.is_some() || self.rates().iter().any(Option::is_some)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Dollars(f64);

impl Dollars {
    fn new(amount: f64) -> Option<Self> {
        // `abs` turns -0 into 0.
        (amount.is_finite() && amount >= 0.0).then_some(Self(amount.abs()))
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amount = f64::deserialize(deserializer)?;
        Self::new(amount).ok_or_else(|| {
            D::Error::custom(format!("a price must be a finite number of dollars, 0 or more, not {amount}"))
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Override>,
}

impl Prices {
    /// Keys are `model` or `route/model`.
    pub fn new(overrides: BTreeMap<String, Override>) -> Self {
        Self { overrides: overrides.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect() }
    }

    /// US dollars, or `None` if unpriced. The provider's own figure wins unless the user has set a price.
    pub fn cost(&self, route: &str, model: &str, usage: &Usage) -> Option<f64> {
        let tariff = self.tariff(route, model);
        let reported = usage.reported_cost.and_then(Dollars::new).map(|Dollars(cost)| cost);
        if reported.is_some() && !tariff.is_overridden() {
            return reported;
        }
        let calls = usage.calls.iter().map(|call| match &call.model {
            Some(other) if other != model => self.tariff(route, other).call(&call.tokens, usage),
            _ => tariff.call(&call.tokens, usage),
        });
        let tokens = calls.reduce(|a, b| Some(a? + b?)).flatten();
        let computed = tokens.zip(charge(usage.searches, tariff.search())).map(|(a, b)| a + b);
        computed.filter(|cost| cost.is_finite()).or(reported)
    }

    /// What a request cost more than if `lost` further tokens of it had been read. They were the first to be written.
    pub fn loss(&self, route: &str, model: &str, usage: &Usage, lost: u64) -> Option<f64> {
        let paid = usage.last();
        let (unwritten, cache_read) = (lost.min(paid.cache_write), paid.cache_read.saturating_add(lost));
        let (input, cache_write) =
            (paid.input.saturating_sub(lost - unwritten), paid.cache_write - unwritten);
        let hit = Tokens {
            input,
            cache_read,
            cache_write,
            cache_write_long: paid.cache_write_long.saturating_sub(lost),
            ..paid
        };
        self.between(route, model, usage, [paid, hit])
    }

    /// What a request would have cost more without its cache read.
    pub(crate) fn saving(&self, route: &str, model: &str, usage: &Usage) -> Option<f64> {
        let paid = usage.total();
        self.between(
            route,
            model,
            usage,
            [Tokens { input: paid.input.saturating_add(paid.cache_read), cache_read: 0, ..paid }, paid],
        )
    }

    /// What the next request would cost more if the `cached` tokens of this one had expired. `long` is for a lifetime
    /// of an hour or more.
    pub(crate) fn going_cold(
        &self,
        route: &str,
        model: &str,
        usage: &Usage,
        cached: u64,
        long: bool,
    ) -> Option<f64> {
        let none = Tokens::default();
        let written = Tokens { cache_write: cached, cache_write_long: if long { cached } else { 0 }, ..none };
        let cold =
            if Family::of(model).has_breakpoints() { written } else { Tokens { input: cached, ..none } };
        self.between(route, model, usage, [cold, Tokens { cache_read: cached, ..none }])
    }

    /// What it costs to send a request's prompt again and read the `cached` part of it, without output.
    pub fn refresh(&self, route: &str, model: &str, usage: &Usage, cached: u64) -> Option<f64> {
        let input = usage.last().prompt().saturating_sub(cached);
        self.tariff(route, model).call(&Tokens { input, cache_read: cached, ..Tokens::default() }, usage)
    }

    fn between(&self, route: &str, model: &str, usage: &Usage, [dear, cheap]: [Tokens; 2]) -> Option<f64> {
        let tariff = self.tariff(route, model);
        Some((tariff.call(&dear, usage)? - tariff.call(&cheap, usage)?).max(0.0))
    }

    /// Whether the catalogue or the configuration names the model.
    pub fn knows(&self, route: &str, model: &str) -> bool {
        names(route, model)
            .iter()
            .any(|name| self.overrides.contains_key(name) || Model::find(name).is_some())
    }

    /// The fee alone, for searches whose tokens were never reported.
    pub(crate) fn search_fee(&self, route: &str, model: &str, searches: u64) -> Option<f64> {
        charge(searches, self.tariff(route, model).search())
    }

    /// The largest prompt that the model accepts, in tokens.
    pub fn context_window(&self, route: &str, model: &str) -> Option<u64> {
        let names = names(route, model);
        let overridden = names.iter().find_map(|name| self.overrides.get(name)?.context_window);
        overridden.map(u64::from).or_else(|| names.iter().find_map(|name| Model::find(name)?.context_window))
    }

    /// The shortest prefix that the provider caches, in tokens.
    pub(crate) fn min_cacheable(&self, route: &str, model: &str) -> Option<u64> {
        names(route, model).iter().find_map(|name| Model::find(name)?.min_cacheable)
    }

    fn tariff(&self, route: &str, model: &str) -> Tariff<'_> {
        let names = names(route, model);
        Tariff {
            overrides: names.iter().filter_map(|name| self.overrides.get(name)).collect(),
            listed: names.iter().filter_map(|name| Model::find(name)).find(|model| model.is_priced()),
        }
    }
}

/// Everything known about the prices of one model on one route.
struct Tariff<'a> {
    /// The most specific first.
    overrides: Vec<&'a Override>,
    listed: Option<&'static Model>,
}

impl Tariff<'_> {
    fn is_overridden(&self) -> bool {
        self.overrides.iter().any(|given| given.sets_a_price())
    }

    fn search(&self) -> Option<f64> {
        let overridden = self.overrides.iter().find_map(|given| given.search);
        overridden.map(|Dollars(fee)| fee).or_else(|| self.listed?.search)
    }

    fn call(&self, tokens: &Tokens, usage: &Usage) -> Option<f64> {
        if self.listed.is_none() && !self.is_overridden() {
            return None;
        }
        let long = tokens.cache_write_long.min(tokens.cache_write);
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write - long, long];
        let rates = self.rates(tokens.prompt(), usage);
        let millionths: Option<f64> = counts.into_iter().zip(rates).map(|(n, rate)| charge(n, rate)).sum();
        Some(millionths? / 1e6)
    }

    /// An override stands for the standard rate, so listed surcharges and discounts scale it.
    fn rates(&self, prompt: u64, usage: &Usage) -> Rates {
        let standard = self.listed.map(Model::standard).unwrap_or_default();
        let served = self.listed.and_then(|model| model.rates(prompt, usage)).unwrap_or_default();
        std::array::from_fn(|kind| {
            let factor = served[kind].zip(standard[kind]).map_or(1.0, |(served, standard)| served / standard);
            let overridden = self.overrides.iter().find_map(|given| given.rates()[kind]);
            overridden.map(|rate| rate * factor).or(served[kind])
        })
    }
}

/// What was not used needs no price.
fn charge(count: u64, rate: Option<f64>) -> Option<f64> {
    if count == 0 { Some(0.0) } else { Some(count as f64 * rate?) }
}

/// The keys under which a model may be known, the most specific first.
fn names(route: &str, model: &str) -> Vec<String> {
    let (route, model) = (route.to_lowercase(), model.to_lowercase());
    let spellings = [Some(model.as_str()), undated(&model)].into_iter().flatten();
    spellings.clone().map(|name| format!("{route}/{name}")).chain(spellings.map(str::to_owned)).collect()
}

fn undated(model: &str) -> Option<&str> {
    ["-20######", "@20######", "-20##-##-##"].into_iter().find_map(|shape| {
        let (name, suffix) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits =
            |(byte, wanted): (u8, u8)| if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted };
        suffix.bytes().zip(shape.bytes()).all(fits).then_some(name)
    })
}
