//! Fits how much quota each model's kinds of tokens use, to the rises of a window.
//!
//! Other clients only ever add to a rise, so the fit is a regression on a low quantile, by reweighted least squares.
//! It starts from API prices, and leaves them only as far as the rises give reason to.

use super::rises::{KINDS, Load, Rise, count_models};

const ROUNDS: usize = 60;
/// Rises are joined until they have this many of the readings' steps.
const JOINED_STEPS: f64 = 3.0;
/// The share of the rises that are expected to fall short of the fit.
const QUANTILE: f64 = 0.4;
/// How many rises' worth of evidence the API's prices count as.
const PRIOR: f64 = 0.1;
/// A model with fewer rises is weighed like the others.
const FEWEST_RISES: usize = 3;
/// No weight is more than this many times what the API's prices suggest.
const LARGEST_FACTOR: f64 = 10.0;
/// The share by which a rise may exceed the fit, besides the provider's rounding, and still be all ours.
const TOLERANCE: f64 = 0.25;

pub struct Weights {
    /// For a load at API prices.
    scale: f64,
    models: Vec<f64>,
    kinds: [f64; KINDS],
    /// How badly it fits.
    pub error: f64,
}

#[derive(Clone, Copy)]
enum Factor {
    Model(usize),
    Kind(usize),
}

impl Weights {
    /// `step` is that of the readings.
    pub fn fit(all: &[Rise], step: f64) -> Self {
        let evidence = |needs_bounds: bool| -> Vec<Rise> {
            all.iter()
                .filter(|rise| rise.total() * rise.used > 0.0 && rise.used <= rise.ceiling)
                .filter(|rise| rise.is_bounded || !needs_bounds)
                .map(Rise::summed)
                .collect()
        };
        let rises = Some(evidence(true)).filter(|rises| !rises.is_empty()).unwrap_or_else(|| evidence(false));
        let mut ratios: Vec<f64> = rises.iter().map(|rise| rise.used / rise.total()).collect();
        ratios.sort_by(f64::total_cmp);
        let models = count_models(all);
        let scale =
            ratios.get((ratios.len().saturating_sub(1) as f64 * QUANTILE) as usize).copied().unwrap_or(0.0);
        let mut weights = Self { scale, models: vec![1.0; models], kinds: [1.0; KINDS], error: 0.0 };

        let has_evidence = |model: &usize| {
            rises.iter().filter(|rise| rise.loads.iter().any(|load| load.model == *model)).count()
                >= FEWEST_RISES
        };
        let kinds = (0..KINDS).filter(|_| rises.len() > FEWEST_RISES).map(Factor::Kind);
        let factors: Vec<Factor> = (0..models).filter(has_evidence).map(Factor::Model).chain(kinds).collect();
        for _ in 0..ROUNDS {
            factors.iter().for_each(|&factor| weights.adjust(factor, &rises, step));
        }
        // It grows slowly, or a few rises of other clients would decide it.
        let loss = |rise: &Rise| ((rise.used - weights.expect(&rise.loads)).abs() / step).ln_1p();
        weights.error = all.iter().filter(|rise| rise.is_bounded).map(loss).sum();
        weights
    }

    pub fn of(&self, load: &Load) -> f64 {
        let weighed: f64 = load.amounts.iter().zip(self.kinds).map(|(amount, kind)| amount * kind).sum();
        self.scale * self.models.get(load.model).unwrap_or(&1.0) * weighed
    }

    pub fn expect(&self, loads: &[Load]) -> f64 {
        loads.iter().map(|load| self.of(load)).sum()
    }

    /// Fits again to the rises that were ours alone, joined until the rounding matters little. A rise of one step says
    /// more of where the level stood before than of its requests.
    pub fn refit(self, reported: &[Rise], step: f64) -> Self {
        let mut joined = Vec::<Rise>::new();
        for (rise, reported) in self.unrounded(reported, step).into_iter().zip(reported) {
            match joined.last_mut() {
                _ if !rise.is_bounded || self.is_shared(reported, step) => {}
                Some(last) if last.used < JOINED_STEPS * step => {
                    last.used += rise.used;
                    last.loads.extend(rise.loads);
                }
                _ => joined.push(rise),
            }
        }
        if joined.is_empty() { self } else { Self::fit(&joined, step) }
    }

    /// The rises of a level that is within one step above each reading, and otherwise follows these weights. As they
    /// are reported, what a large request uses beyond a whole step would go to the small ones after it.
    pub fn unrounded(&self, reported: &[Rise], step: f64) -> Vec<Rise> {
        let (mut reading, mut level) = (0.0, 0.0);
        let unrounded = |rise: &Rise| {
            reading += rise.used;
            let guess = if rise.used > 0.0 && self.is_shared(rise, step) {
                reading + step / 2.0
            } else {
                level + self.expect(&rise.loads)
            };
            let before = std::mem::replace(&mut level, guess.clamp(reading, reading + step));
            Rise {
                used: (level - before).max(0.0),
                loads: rise.loads.clone(),
                ceiling: f64::INFINITY,
                ..*rise
            }
        };
        reported.iter().map(unrounded).collect()
    }

    /// Our part of a rise that is shared. With nothing to fit to, only that it is less than a step is known.
    pub fn our_part(&self, rise: &Rise, step: f64) -> f64 {
        match self.scale {
            0.0 if rise.is_bounded && rise.total() > 0.0 => step / 2.0,
            _ => self.expect(&rise.loads).min(rise.ceiling),
        }
    }

    /// Whether other clients had a part in `rise`.
    pub fn is_shared(&self, rise: &Rise, step: f64) -> bool {
        let expected = self.expect(&rise.loads);
        let rounding = if rise.is_bounded { step } else { 0.0 };
        rise.total() == 0.0
            || rise.used > rise.ceiling
            || rise.used > expected * (1.0 + TOLERANCE) + rounding * (1.0 + 1e-6)
    }

    /// Sets one factor to the best value for the others.
    fn adjust(&mut self, factor: Factor, rises: &[Rise], step: f64) {
        let current = std::mem::replace(self.factor(factor), 1.0);
        let (mut moment, mut weight, mut count) = (0.0, 0.0, 0.0);
        for rise in rises {
            let part = |load: &Load| match factor {
                Factor::Model(model) if load.model == model => self.of(load),
                Factor::Model(_) => 0.0,
                Factor::Kind(kind) => self.scale * self.models[load.model] * load.amounts[kind],
            };
            let slope: f64 = rise.loads.iter().map(part).sum();
            let rest = rise.used - (self.expect(&rise.loads) - slope);
            let excess = rest - slope * current;
            // Within the rounding, no rise fits better than another.
            let trust = side(excess) / excess.abs().max(step / 2.0).max(rise.used / 50.0);
            (moment, weight) = (moment + trust * slope * rest, weight + trust * slope * slope);
            count += f64::from(slope > 0.0);
        }
        let prior = PRIOR * weight / f64::max(count, 1.0);
        let best = if weight > 0.0 { (moment + prior) / (weight + prior) } else { current };
        *self.factor(factor) = best.clamp(0.0, LARGEST_FACTOR);
    }

    fn factor(&mut self, factor: Factor) -> &mut f64 {
        match factor {
            Factor::Model(model) => &mut self.models[model],
            Factor::Kind(kind) => &mut self.kinds[kind],
        }
    }
}

fn side(excess: f64) -> f64 {
    if excess > 0.0 { QUANTILE } else { 1.0 - QUANTILE }
}
