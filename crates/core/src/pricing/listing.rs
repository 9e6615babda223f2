//! One model's entry in a catalogue.

use crate::usage::Usage;

pub(super) const STANDARD: &str = "standard";

/// Dollars per million tokens of input, output, cache reads, short cache writes and long ones. None is zero.
pub type Rates = [Option<f64>; 5];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    /// The standard one is first, and always there.
    pub cards: Vec<Card>,
    pub search: Option<f64>,
    pub fast_factor: Option<f64>,
    pub us_factor: Option<f64>,
    pub context_window: Option<u64>,
    pub min_cacheable: Option<u64>,
    /// The catalogue or the agent that it was taken from.
    pub origin: String,
}

/// The rates of one service tier above one prompt size.
#[derive(Debug, Clone, PartialEq)]
pub struct Card {
    pub tier: String,
    pub above: u64,
    pub rates: Rates,
}

impl Listing {
    pub(super) fn standard(&self) -> Rates {
        self.cards.first().map(|card| card.rates).unwrap_or_default()
    }

    /// Some entries, such as those of subscriptions, give only a context window.
    pub(super) fn is_priced(&self) -> bool {
        self.standard().iter().any(Option::is_some)
    }

    /// Whether no standard rate differs, and both have those for input and output.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let pairs = self.standard().into_iter().zip(other.standard()).enumerate();
        pairs.into_iter().all(|(kind, (a, b))| a == b || (kind >= 2 && a.and(b).is_none()))
    }

    /// The largest size with rates of its own that `prompt` exceeds.
    pub(super) fn threshold(&self, prompt: u64) -> u64 {
        self.cards.iter().map(|card| card.above).filter(|&above| prompt > above).max().unwrap_or(0)
    }

    /// The rates above a threshold, served as `usage` says. `None` if that way is not listed.
    pub(super) fn rates(&self, above: u64, usage: &Usage) -> Option<Rates> {
        let tier = match usage.service_tier.as_deref() {
            None | Some("" | "default" | "auto" | "on_demand") => STANDARD,
            Some("fast") => "priority",
            Some(tier) => tier,
        };
        let card = self.cards.iter().find(|card| card.tier == tier && card.above == above)?;
        let speed = match usage.speed.as_deref() {
            None | Some(STANDARD) => 1.0,
            Some("fast") => self.fast_factor?,
            Some(_) => return None,
        };
        let region = self.us_factor.filter(|_| usage.region.as_deref() == Some("us")).unwrap_or(1.0);
        Some(card.rates.map(|rate| Some(rate? * speed * region)))
    }
}
