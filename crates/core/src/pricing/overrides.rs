//! The prices that the user has set.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::listing::Rates;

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
    pub(super) fn rates(&self) -> Rates {
        [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_long]
            .map(|price| price.map(|Dollars(price)| price))
    }

    pub(super) fn search(&self) -> Option<f64> {
        self.search.map(|Dollars(fee)| fee)
    }

    pub(super) fn context_window(&self) -> Option<u64> {
        self.context_window.map(u64::from)
    }

    pub(super) fn sets_a_price(&self) -> bool {
        self.search.is_some() || self.rates().iter().any(Option::is_some)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Dollars(f64);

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
