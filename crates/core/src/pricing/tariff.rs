//! Everything known about the prices of one model on one route, and the sums that follow from it.

use jiff::Timestamp;

use super::{Catalogue, Listing, Override, Prices, Rates, Service, Source};
use crate::endpoint::VERTEX;
use crate::model::{Family, name};
use crate::usage::{Tokens, Usage};

pub struct Listed {
    pub source: Source,
    pub key: String,
    pub listing: Listing,
}

impl Listed {
    pub(super) fn find(source: Source, catalogue: &Catalogue, key: &str) -> Option<Self> {
        catalogue.find(key).map(|listing| Self { source, key: key.into(), listing })
    }
}

pub struct Tariff<'a> {
    pub(super) prices: &'a Prices,
    pub(super) service: Service<'a>,
    /// With their keys. In both lists the one that counts most is first.
    pub(super) overrides: Vec<(&'a String, &'a Override)>,
    pub(super) listed: Vec<Listed>,
}

impl Tariff<'_> {
    /// US dollars, or `None` if unpriced. The provider's own figure wins unless the user has set a price.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let reported = usage.reported_cost.filter(|cost| cost.is_finite() && *cost >= 0.0).map(f64::abs);
        if reported.is_some() && self.overridden_as().is_none() {
            return reported;
        }
        let is_own = |model: &str| name::are_alike(model, self.service.model);
        let calls = usage.calls.iter().map(|call| match call.model.as_deref() {
            Some(model) if !is_own(model) => {
                self.prices.of(Service { model, requested: None, ..self.service }).call(&call.tokens, usage)
            }
            _ => self.call(&call.tokens, usage),
        });
        let tokens = calls.reduce(|a, b| Some(a? + b?)).flatten();
        let computed = tokens.zip(self.search_fee(usage.searches)).map(|(a, b)| a + b);
        computed.filter(|cost| cost.is_finite()).or(reported)
    }

    /// What a request cost more than if `lost` further tokens of it had been read. They were the first to be written.
    pub fn loss(&self, usage: &Usage, lost: u64) -> Option<f64> {
        let paid = usage.last();
        let (unwritten, cache_read) = (lost.min(paid.cache_write), paid.cache_read.saturating_add(lost));
        let (input, cache_write) =
            (paid.input.saturating_sub(lost - unwritten), paid.cache_write - unwritten);
        let cache_write_long = paid.cache_write_long.saturating_sub(lost);
        self.between(usage, [paid, Tokens { input, cache_read, cache_write, cache_write_long, ..paid }])
    }

    /// What a request would have cost more without its cache read.
    pub fn saving(&self, usage: &Usage) -> Option<f64> {
        let paid = usage.total();
        let input = paid.input.saturating_add(paid.cache_read);
        self.between(usage, [Tokens { input, cache_read: 0, ..paid }, paid])
    }

    /// What the next request would cost more if the `cached` tokens of this one had expired. `long` is for a lifetime
    /// of an hour or more.
    pub(crate) fn going_cold(&self, usage: &Usage, cached: u64, long: bool) -> Option<f64> {
        let none = Tokens::default();
        let written = Tokens { cache_write: cached, cache_write_long: if long { cached } else { 0 }, ..none };
        let is_written = Family::of(self.service.model).has_breakpoints();
        let cold = if is_written { written } else { Tokens { input: cached, ..none } };
        self.between(usage, [cold, Tokens { cache_read: cached, ..none }])
    }

    /// What it costs to send a request's prompt again and read the `cached` part of it, without output.
    pub(crate) fn refresh(&self, usage: &Usage, cached: u64) -> Option<f64> {
        let input = usage.last().prompt().saturating_sub(cached);
        self.call(&Tokens { input, cache_read: cached, ..Tokens::default() }, usage)
    }

    pub fn search_fee(&self, searches: u64) -> Option<f64> {
        let overridden = self.overrides.iter().find_map(|(_, given)| given.search());
        charge(searches, overridden.or_else(|| self.agreeing().find_map(|it| it.listing.search)))
    }

    pub fn set_time(&mut self, time: Timestamp) {
        self.service.time = time;
    }

    /// Whether a catalogue or the configuration names the model.
    pub fn is_known(&self) -> bool {
        !self.listed.is_empty() || !self.overrides.is_empty()
    }

    /// The largest prompt that the model accepts, in tokens.
    pub fn context_window(&self) -> Option<u64> {
        let overridden = self.overrides.iter().find_map(|(_, given)| given.context_window());
        overridden.or_else(|| self.listed.iter().find_map(|it| it.listing.context_window))
    }

    /// The shortest prefix that the provider caches, in tokens.
    pub(crate) fn min_cacheable(&self) -> Option<u64> {
        self.listed.iter().find_map(|it| it.listing.min_cacheable)
    }

    /// The key under which the user has set a price.
    pub fn overridden_as(&self) -> Option<&str> {
        self.overrides.iter().find(|(_, given)| given.sets_a_price()).map(|(key, _)| key.as_str())
    }

    /// Whether the route is known to serve the model that it is asked for, or has a price for it of its own.
    pub fn holds_for_any_answer(&self) -> bool {
        self.service.provider.is_some()
            || self.overridden_as().is_some()
            || self.listed().is_some_and(|listed| listed.source == Source::Agent)
    }

    /// The entry that has the model's price.
    pub fn listed(&self) -> Option<&Listed> {
        self.listed.iter().find(|it| it.listing.is_priced())
    }

    /// For a prompt of this size, served as `usage` says. The time's discount is not in them.
    pub fn rates(&self, prompt: u64, usage: &Usage) -> Rates {
        self.rates_with(prompt, usage, 1.0)
    }

    /// That entry, and those that can fill its gaps because they list the same price.
    fn agreeing(&self) -> impl Iterator<Item = &Listed> {
        let first = self.listed();
        self.listed.iter().filter(move |it| first.is_some_and(|first| first.listing.agrees_with(&it.listing)))
    }

    fn between(&self, usage: &Usage, [dear, cheap]: [Tokens; 2]) -> Option<f64> {
        Some((self.call(&dear, usage)? - self.call(&cheap, usage)?).max(0.0))
    }

    fn call(&self, tokens: &Tokens, usage: &Usage) -> Option<f64> {
        if usage.is_waived {
            return Some(0.0);
        }
        if self.overridden_as().is_none() && (self.listed().is_none() || usage.has_audio) {
            return None;
        }
        let long = tokens.cache_write_long.min(tokens.cache_write);
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write - long, long];
        let discount =
            self.service.provider.and_then(|it| it.discount).map_or(1.0, |at| at(self.service.time));
        let rates = self.rates_with(tokens.prompt(), usage, discount);
        let millionths: Option<f64> = counts.into_iter().zip(rates).map(|(n, rate)| charge(n, rate)).sum();
        Some(millionths? / 1e6)
    }

    /// An override stands for the standard rate, so the listed rates for tiers and sizes scale it.
    fn rates_with(&self, prompt: u64, usage: &Usage, discount: f64) -> Rates {
        // Taken over all entries and tiers: one without long-context rates must not fall back to its short ones.
        let above = self.agreeing().map(|it| it.listing.threshold(prompt)).max().unwrap_or(0);
        std::array::from_fn(|kind| {
            let listed = self.agreeing().find_map(|it| Some((it, it.listing.rates(above, usage)?[kind]?)));
            let factor = listed.and_then(|(it, rate)| Some(rate / it.listing.standard()[kind]?));
            let overridden = self.overrides.iter().find_map(|(_, given)| given.rates()[kind]);
            let listed = listed.map(|(it, rate)| rate * self.surcharge(it) * discount);
            overridden.map(|rate| rate * factor.unwrap_or(1.0)).or(listed)
        })
    }

    /// A cloud's reply may give the maker's name where the request gave its own.
    fn surcharge(&self, listed: &Listed) -> f64 {
        let Service { model, requested, .. } = self.service;
        let spelt =
            requested.filter(|requested| name::are_alike(requested, model)).into_iter().chain([model]);
        if self.service.provider.is_some_and(|it| it.name == VERTEX) && self.service.region.is_some() {
            return name::regional_surcharge(model);
        }
        let is_makers = listed.key.starts_with("claude");
        spelt.filter(|_| is_makers).map(name::surcharge).fold(1.0, f64::max)
    }
}

/// What was not used needs no price.
fn charge(count: u64, rate: Option<f64>) -> Option<f64> {
    if count == 0 { Some(0.0) } else { Some(count as f64 * rate?) }
}
