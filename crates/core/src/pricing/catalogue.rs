//! The table that `scripts/prices.py` generates, read on first use.
//!
//! A model's lines are adjacent. The first has its standard rates and the facts that hold for every tier; each
//! of the others has the rates of one service tier above one prompt size. `-` is unknown, and no rate is zero.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::usage::Usage;

const TABLE: &str = include_str!("../../data/prices.tsv");
const STANDARD: &str = "standard";

/// Dollars per million tokens of input, output, cache reads, short cache writes and long ones.
pub(super) type Rates = [Option<f64>; 5];

pub(super) struct Model {
    /// Never empty.
    cards: Vec<Card>,
    pub search: Option<f64>,
    fast_factor: Option<f64>,
    us_factor: Option<f64>,
    pub context_window: Option<u64>,
    pub min_cacheable: Option<u64>,
}

struct Card {
    tier: &'static str,
    above: u64,
    rates: Rates,
}

impl Model {
    pub fn find(name: &str) -> Option<&'static Self> {
        static MODELS: LazyLock<HashMap<&str, Model>> = LazyLock::new(|| {
            let lines: Vec<Vec<_>> = TABLE.lines().map(|line| line.split('\t').collect()).collect();
            let models = lines.chunk_by(|a, b| a[0] == b[0]);
            models.filter_map(|lines| Some((lines[0][0], Model::parse(lines)?))).collect()
        });
        MODELS.get(name)
    }

    fn parse(lines: &[Vec<&'static str>]) -> Option<Self> {
        let [search, fast, us, context_window, min_cacheable] = lines.first()?.get(8..)? else { return None };
        Some(Self {
            cards: lines.iter().map(|cells| Card::parse(cells)).collect::<Option<_>>()?,
            search: number(search),
            fast_factor: number(fast),
            us_factor: number(us),
            context_window: number(context_window),
            min_cacheable: number(min_cacheable),
        })
    }

    pub fn standard(&self) -> Rates {
        self.cards[0].rates
    }

    /// Some entries, such as those of subscriptions, give only a context window.
    pub fn is_priced(&self) -> bool {
        self.standard().iter().any(Option::is_some)
    }

    /// The rates for a prompt of this size, served as `usage` says. `None` if that way is not listed.
    pub fn rates(&self, prompt: u64, usage: &Usage) -> Option<Rates> {
        let tier = match usage.service_tier.as_deref() {
            None | Some("" | "default" | "auto" | "on_demand") => STANDARD,
            Some(tier) => tier,
        };
        // Taken over all tiers: one that lists no long-context rates must not fall back to its short ones.
        let above = self.cards.iter().map(|card| card.above).filter(|&above| prompt > above).max();
        let card = self.cards.iter().find(|card| card.tier == tier && card.above == above.unwrap_or(0))?;
        let speed = match usage.speed.as_deref() {
            None | Some(STANDARD) => 1.0,
            Some("fast") => self.fast_factor?,
            Some(_) => return None,
        };
        let region = self.us_factor.filter(|_| usage.region.as_deref() == Some("us")).unwrap_or(1.0);
        Some(card.rates.map(|rate| Some(rate? * speed * region)))
    }
}

impl Card {
    fn parse(cells: &[&'static str]) -> Option<Self> {
        let &[_, tier, above, input, output, read, write, write_long, ..] = cells else { return None };
        Some(Self {
            tier,
            above: number(above)?,
            rates: [input, output, read, write, write_long].map(number),
        })
    }
}

fn number<T: FromStr>(cell: &str) -> Option<T> {
    cell.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_well_formed_and_reachable() {
        let lines: Vec<Vec<_>> = TABLE
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| line.split('\t').collect())
            .collect();
        assert!(lines.len() > 500 && lines.is_sorted_by_key(|cells| cells[0]));
        for rows in lines.chunk_by(|a, b| a[0] == b[0]) {
            let model = Model::find(rows[0][0]).expect(rows[0][0]);
            assert_eq!(
                (model.cards.len(), model.cards[0].tier, model.cards[0].above),
                (rows.len(), STANDARD, 0)
            );
            for cell in rows.iter().flat_map(|cells| &cells[3..]) {
                assert!(*cell == "-" || number::<f64>(cell).is_some_and(|value| value > 0.0), "{rows:?}");
            }
        }
    }
}
