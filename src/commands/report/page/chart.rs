//! A bar for each period. It shows dollars, or tokens where nothing has a price.

use maud::{Markup, html};
use sidewire_api::display::count;
use sidewire_gateway::sink::ledger::Totals;

use crate::commands::report::span::Periods;
use crate::commands::report::summary::{Part, cost, lost, requests};

/// The most labels on the time axis. A narrow page shows every other one.
const LABELS: usize = 8;
const GRID_LINES: f64 = 4.0;

pub fn share(part: f64, whole: f64) -> String {
    format!("{:.2}%", if whole > 0.0 { 100.0 * (part / whole).min(1.0) } else { 0.0 })
}

/// The least of 1, 2 and 5 times a power of ten that is no less than `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|factor| factor * power)
        .find(|step| *step >= least)
        .unwrap_or(10.0 * power)
}

/// `dollars` says what kind they are.
pub fn chart(part: &Part, periods: &Periods, dollars: &str) -> Markup {
    let has_prices = part.total.cost_usd > 0.0;
    let amounts = |totals: &Totals| match has_prices {
        true => [totals.cost_usd, totals.loss.lost_usd],
        false => [totals.usage.prompt().saturating_add(totals.usage.output), totals.loss.lost_tokens]
            .map(|it| it as f64),
    };
    let most = part.periods.values().map(|totals| amounts(totals)[0]).fold(0.0, f64::max);
    if most <= 0.0 {
        return html! {};
    }
    let step = round_step((most / GRID_LINES).max(if has_prices { 1e-6 } else { 1.0 }));
    let lines = (most / step).ceil() as u32;
    let top = step * f64::from(lines);
    let decimals = if step >= 1.0 { 0 } else { (-step.log10().floor()).max(2.0) as usize };
    let label = |amount: f64| match amount {
        _ if has_prices => format!("${amount:.decimals$}"),
        _ if step >= 1e6 => format!("{}M", count((amount / 1e6) as u64)),
        _ if step >= 1e3 => format!("{}k", count((amount / 1e3) as u64)),
        _ => count(amount as u64),
    };
    let (title, every) = (if has_prices { dollars } else { "Tokens" }, periods.starts.len().div_ceil(LABELS));
    html! {
        h3 { (title) ", for each " (periods.length()) }
        p.note { "From " (periods.labels(0)[0].replace("Week", "the week")) ". " span.key.lost {} "is the part that was lost to misses." }
        .chart role="img" aria-label={ (title) " for each " (periods.length()) } {
            @for amount in (0..=lines).map(|line| step * f64::from(line)) {
                .line style={ "bottom:" (share(amount, top)) } { span { (label(amount)) } }
            }
            @for at in 0..periods.starts.len() {
                @let [start, short] = periods.labels(at);
                @let totals = part.periods.get(&at.to_string()).copied().unwrap_or_default();
                @let [whole, missed] = amounts(&totals);
                .period title={ (start) ": " (cost(&totals)) ", " (lost(&totals.loss)) " lost, " (requests(totals.requests)) } {
                    @if whole > 0.0 {
                        .cost style={ "height:" (share(whole, top)) } { .lost style={ "height:" (share(missed, whole)) } {} }
                    }
                    @let room = 1.0 - at as f64 / periods.starts.len() as f64;
                    @if at % every == 0 && room > 0.1 { span.wide[at / every % 2 == 1 || room < 0.22] { (short) } }
                }
            }
        }
    }
}
