//! `report`: the ledger summed up, as a table, JSON, CSV or a page.

mod data;
mod page;
mod span;
mod summary;
mod table;

use std::io::{self, BufWriter, Write};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use sidewire_api::Home;
use sidewire_gateway::sink::ledger::{self, Query, Split};

use self::span::Periods;
pub use self::summary::unpriced_models;
use self::summary::{Part, Summary};
use crate::args::{By, Report};
use crate::output;

pub async fn report(home: &Home, args: Report) -> anyhow::Result<()> {
    let (now, zone) = (Timestamp::now(), TimeZone::system());
    let bound =
        |text: &Option<String>| text.as_deref().map(|text| span::bounds(text, now, &zone)).transpose();
    let since = bound(&args.since)?.and_then(|[start, _]| start);
    let until = bound(&args.until)?.and_then(|[_, end]| end);
    ensure!(
        since.zip(until).is_none_or(|(since, until)| since < until),
        "--until must be later than --since"
    );
    crate::ledger::bring_up_to_date(home).await;

    let by = if args.html.is_some() { By::value_variants() } else { std::slice::from_ref(&args.by) };
    let mut query = Query { since, until, splits: by.iter().map(split).collect(), zone };
    let extent = if args.html.is_some() { ledger::first_and_last(home, &query)? } else { None };
    let periods = extent.and_then(|extent| Periods::covering(extent, &query.zone));
    query.splits.extend(periods.as_ref().map(|periods| Split::Periods(periods.starts.clone())));
    let summary = Summary::new(&query, by, ledger::report(home, &query)?);

    let mut out = BufWriter::new(io::stdout().lock());
    if let Some(file) = args.html {
        let page = page::render(&summary, periods.as_ref(), &super::quota::usage::current(home)?);
        match file {
            Some(file) => {
                page::save(&file, &page).with_context(|| format!("cannot write {}", file.display()))?
            }
            None => writeln!(out, "{page}")?,
        }
    } else if args.format.json {
        output::json(&mut out, &data::as_json(&summary))?;
    } else if args.csv {
        out.write_all(&data::as_csv(&summary)?)?;
    } else {
        table::print(&mut out, &summary)?;
    }
    Ok(out.flush()?)
}

/// Today in a line for what was billed, and one for subscriptions. Neither if it had no requests.
pub async fn today(home: &Home) -> anyhow::Result<Vec<String>> {
    crate::ledger::bring_up_to_date(home).await;
    let zone = TimeZone::system();
    let [since, until] = span::bounds("today", Timestamp::now(), &zone)?;
    let query = Query { since, until, splits: Vec::new(), zone };
    Ok(Summary::new(&query, &[], ledger::report(home, &query)?).parts().map(Part::in_brief).collect())
}

fn split(by: &By) -> Split {
    match by {
        By::Day => Split::Day,
        By::Session => Split::Session,
        By::Project => Split::Project,
        By::Agent => Split::Agent,
        By::Model => Split::Model,
        By::Purpose => Split::Purpose,
    }
}
