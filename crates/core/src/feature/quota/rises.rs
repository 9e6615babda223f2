//! A window's readings, as the rises from one to the next with the requests that may have caused each.

use std::ops::Range;

use jiff::Timestamp;

/// Prompt tokens that were not read, those that were, and output.
pub const KINDS: usize = 3;
/// How many times more than by API prices one request may weigh than another of its model, and of any model.
const SLACK: [f64; 2] = [3.0, 10.0];
/// A fall of this share is no reply that has overtaken another.
const REFUND: f64 = 0.03;

/// When it was taken, and the share that was used.
pub type Reading = (Timestamp, f64);

/// A request's tokens, in what they cost at API prices.
#[derive(Clone, Copy)]
pub struct Load {
    pub model: usize,
    pub amounts: [f64; KINDS],
}

/// From one reading to the next that is higher.
pub struct Rise {
    pub used: f64,
    pub loads: Vec<Load>,
    /// False up to the first reading and after the last step, where nothing says how much the loads used.
    pub is_bounded: bool,
    /// The most of it that can be ours, to judge by the requests that did not move the reading.
    pub ceiling: f64,
}

impl Load {
    pub fn total(&self) -> f64 {
        self.amounts.iter().sum()
    }

    /// Without the reads, which may be free.
    fn least(&self) -> f64 {
        self.amounts[0] + self.amounts[2]
    }
}

impl Rise {
    /// With one load for each model.
    pub fn summed(&self) -> Self {
        let mut loads = Vec::<Load>::new();
        for load in &self.loads {
            match loads.iter_mut().find(|sum| sum.model == load.model) {
                Some(sum) => sum.amounts = std::array::from_fn(|kind| sum.amounts[kind] + load.amounts[kind]),
                None => loads.push(*load),
            }
        }
        Self { loads, ..*self }
    }

    pub fn total(&self) -> f64 {
        self.loads.iter().map(Load::total).sum()
    }
}

/// Puts them in order, and makes them never fall. If the provider has given quota back, it drops the readings from
/// before that, and returns the time of the first that is left.
pub fn settle(readings: &mut Vec<Reading>) -> Option<Timestamp> {
    readings.sort_by_key(|(time, _)| *time);
    let stays_lower =
        |&at: &usize| readings[at..].iter().take(3).all(|it| it.1 + REFUND < readings[at - 1].1);
    let refund = (1..readings.len()).rfind(stays_lower);
    readings.drain(..refund.unwrap_or(0));
    for at in (1..readings.len()).rev() {
        readings[at - 1].1 = readings[at - 1].1.min(readings[at].1);
    }
    refund.map(|_| readings[0].0)
}

/// Models are numbered from 0.
pub fn count_models(rises: &[Rise]) -> usize {
    rises.iter().flat_map(|rise| &rise.loads).map(|load| load.model + 1).max().unwrap_or(0)
}

/// The finest step in which the readings come.
pub fn step(readings: &[Reading]) -> f64 {
    let fits =
        |step: &f64| readings.iter().all(|(_, used)| (used / step - (used / step).round()).abs() < 1e-6);
    [1e-2, 1e-3, 1e-4].into_iter().find(fits).unwrap_or(1e-5)
}

/// `requests` are in the order of the times at which they count. Each rise has the next ones of them.
pub fn rises(readings: &[Reading], requests: &[(Timestamp, Load)], step: f64) -> Vec<Rise> {
    let loads = |range: Range<usize>| Vec::from_iter(requests[range].iter().map(|(_, load)| *load));
    // For each rise, how many of its requests left the reading as it was.
    let (mut rises, mut flat) = (Vec::<Rise>::new(), Vec::new());
    let (mut level, mut first, mut seen) = (0.0, 0, 0);
    for (at, &(time, used)) in readings.iter().enumerate() {
        let end = requests.partition_point(|(counted, _)| *counted <= time);
        // The last requests may have used less than a step, and have their part all the same.
        if used > level || (at + 1 == readings.len() && used > 0.0 && end > first) {
            let is_bounded = at > 0 && used > level;
            rises.push(Rise {
                used: used - level,
                loads: loads(first..end),
                is_bounded,
                ceiling: f64::INFINITY,
            });
            flat.push(if used > level { seen } else { end } - first);
            (first, level) = (end, used);
        }
        seen = end;
    }
    let ceilings = ceilings(&rises, &flat, step);
    // A provider whose readings lag has long flat runs, and then rises that are ours all the same.
    let exceeded =
        rises.iter().zip(&ceilings).filter(|(rise, ceiling)| rise.is_bounded && rise.used > **ceiling);
    if exceeded.count() <= (rises.len() / 2).max(3) {
        rises.iter_mut().zip(ceilings).for_each(|(rise, ceiling)| rise.ceiling = ceiling);
    }
    rises
}

/// Requests that together leave a reading as it is weigh less than a step, which limits what others can weigh.
fn ceilings(rises: &[Rise], flat: &[usize], step: f64) -> Vec<f64> {
    let (mut of_model, mut of_any) = (vec![0.0f64; count_models(rises)], 0.0f64);
    for (rise, &flat) in rises.iter().zip(flat) {
        let run = Rise { loads: rise.loads[..flat].to_vec(), ..*rise }.summed().loads;
        run.iter().for_each(|load| of_model[load.model] = of_model[load.model].max(load.least()));
        of_any = of_any.max(run.iter().map(Load::least).sum());
    }
    let most = |load: &Load| match load.total() {
        0.0 => 0.0,
        total => step * total * (SLACK[0] / of_model[load.model]).min(SLACK[1] / of_any),
    };
    let ceiling = |(rise, &flat): (&Rise, &usize)| {
        step * (1.0 + 1e-6) + rise.loads[flat..].iter().map(most).sum::<f64>()
    };
    rises.iter().zip(flat).map(ceiling).collect()
}
