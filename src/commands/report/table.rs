//! The report in a terminal.

use std::io::{self, Write};

use sidewire_api::display::count;
use sidewire_gateway::sink::ledger::Totals;

use super::summary::{Part, SAVINGS, Summary, cost, hit_rate, lost, saved, subagents};
use crate::args::By;
use crate::output::{self, cell};

const CAUSE_HEADINGS: [&str; 4] = ["CAUSE", ">MISSES", ">TOKENS", ">LOST"];

pub fn print(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    if summary.parts().next().is_none() {
        return writeln!(out, "The ledger has no such requests.");
    }
    for part in summary.parts() {
        if part.is_subscription {
            writeln!(out, "On a subscription. All dollars are at API prices, and none was billed.")?;
        } else if summary.parts().count() > 1 {
            writeln!(out, "Billed")?;
        }
        groups(out, summary, part)?;
        if !part.causes.is_empty() {
            let lines = part.causes.iter().map(|(name, cause)| {
                [name.clone(), count(cause.loss.misses), count(cause.loss.lost_tokens), lost(&cause.loss)]
            });
            writeln!(out)?;
            output::table(out, CAUSE_HEADINGS, lines.collect())?;
        }
        writeln!(out)?;
    }
    let shows_savings = |part: &Part| part.splits[0].0 != By::Session && part.total.saved_usd() > 0.0;
    let savings = summary.parts().any(shows_savings).then(|| SAVINGS.into());
    let mut notes = summary.span().map(|span| span + ".").into_iter().chain(summary.gaps()).chain(savings);
    notes.try_for_each(|note| writeln!(out, "{note}"))
}

fn groups(out: &mut impl Write, summary: &Summary, part: &Part) -> io::Result<()> {
    let (by, groups) = &part.splits[0];
    let title = match by {
        By::Day => "DAY",
        By::Session => "SESSION",
        By::Project => "PROJECT",
        By::Agent => "AGENT",
        By::Model => "MODEL",
        By::Purpose => "PURPOSE",
    };
    let dollars = if part.is_subscription { ">AT API PRICES" } else { ">COST" };
    let further: &[&str] = match by {
        By::Session => &["OF IT SUBAGENTS", "LAST", "AGENT", "PROJECT"],
        _ => &[">ASIDES SAVED", ">COMPACTION SAVED"],
    };
    let line = |key: &str, totals: &Totals, is_total: bool| {
        let figures = [
            count(totals.requests),
            cost(totals),
            hit_rate(totals),
            count(totals.loss.misses),
            lost(&totals.loss),
        ];
        let further = match part.sessions.get(key).filter(|_| !is_total) {
            Some(it) => vec![
                cell(subagents(it)),
                summary.local(it.last),
                cell(it.agent.as_ref()),
                cell(it.directory.as_ref()),
            ],
            None if *by == By::Session => Vec::new(),
            None => vec![saved(totals.saved_by_asides_usd), saved(totals.saved_by_compaction_usd)],
        };
        [key.to_owned()].into_iter().chain(figures).chain(further)
    };
    let lines =
        groups.iter().map(|(key, totals)| line(key, totals, false)).chain([line("total", &part.total, true)]);
    let headings = [&[title, ">REQUESTS", dollars, ">HIT RATE", ">MISSES", ">LOST"], further].concat();
    output::table(out, headings, lines.collect())
}
