//! `report`: the ledger summed up, as a table, JSON, CSV or a page.

mod page;

use std::io::{self, BufWriter, Write};

use anyhow::Context;
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use sidewire_api::Home;
use sidewire_api::display::{count, dollars, money, one_line};
use sidewire_core::settings::Period;
use sidewire_gateway::sink::ledger::{self, Loss, Split, Totals};

use crate::args::{By, Report};
use crate::output::{self, cell};

const HEADINGS: [&str; 8] =
    ["", ">REQUESTS", ">COST", ">HIT RATE", ">MISSES", ">LOST", ">ASIDES SAVED", ">COMPACTION SAVED"];
const CAUSE_HEADINGS: [&str; 4] = ["CAUSE", ">MISSES", ">TOKENS", ">LOST"];

/// Days in order, and other groups by their cost.
type Groups = Vec<(String, Totals)>;

struct Summary {
    since: Option<Timestamp>,
    total: Totals,
    /// The dearest first.
    causes: Vec<(String, Loss)>,
    splits: Vec<(By, Groups)>,
}

pub async fn report(home: &Home, args: Report) -> anyhow::Result<()> {
    let zone = TimeZone::system();
    let since = args.since.as_deref().map(|text| since(text.trim(), &zone)).transpose()?.flatten();
    super::log::flush(home).await;
    let summary = summarise(
        home,
        since,
        if args.html.is_some() { By::value_variants() } else { std::slice::from_ref(&args.by) },
        &zone,
    )?;
    let mut out = BufWriter::new(io::stdout().lock());
    match args.html {
        Some(Some(file)) => {
            page::save(&file, &summary).with_context(|| format!("cannot write {}", file.display()))?
        }
        Some(None) => writeln!(out, "{}", page::render(&summary))?,
        None if args.format.json => output::json(&mut out, &as_json(&summary))?,
        None if args.csv => out.write_all(&as_csv(&summary)?)?,
        None => table(&mut out, &summary)?,
    }
    Ok(out.flush()?)
}

fn since(text: &str, zone: &TimeZone) -> anyhow::Result<Option<Timestamp>> {
    if let Ok(Period(length)) = Period::try_from(text.to_owned()) {
        return Ok(length.and_then(|length| Timestamp::now().checked_sub(length).ok()));
    }
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(local);
    time.map(Some).with_context(|| {
        format!("{text:?} is no start; write it like 7d, 12h, 2026-12-01 or 2026-12-01T09:00:00Z")
    })
}

fn summarise(home: &Home, since: Option<Timestamp>, by: &[By], zone: &TimeZone) -> anyhow::Result<Summary> {
    let split = |by: &By| match by {
        By::Day => Split::Day,
        By::Agent => Split::Agent,
        By::Model => Split::Model,
        By::Project => Split::Project,
    };
    let report = ledger::report(home, since, &by.iter().map(split).collect::<Vec<_>>(), zone)?;
    let mut causes = Vec::from_iter(report.causes);
    causes.sort_by(|(_, a), (_, b)| b.lost_usd.total_cmp(&a.lost_usd));
    let sorted = |(&by, groups)| {
        let mut groups = Groups::from_iter(groups);
        groups.sort_by(|(a, _), (b, _)| a.cmp(b));
        if !matches!(by, By::Day) {
            groups.sort_by(|(_, a), (_, b)| b.cost_usd.total_cmp(&a.cost_usd));
        }
        (by, groups)
    };
    Ok(Summary {
        since,
        total: report.total,
        causes,
        splits: by.iter().zip(report.splits).map(sorted).collect(),
    })
}

fn name(by: By) -> String {
    by.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn percent(rate: Option<f64>) -> String {
    cell(rate.map(|rate| format!("{:.1}%", rate * 100.0)))
}

fn cells(key: &str, totals: &Totals) -> [String; 8] {
    let saved = |amount: f64| cell((amount > 0.0).then(|| format!("~{}", dollars(Some(amount)))));
    [
        one_line(key),
        count(totals.requests),
        money(totals.cost_usd, totals.unpriced),
        percent(totals.hit_rate()),
        count(totals.loss.misses),
        money(totals.loss.lost_usd, totals.loss.unpriced_misses),
        saved(totals.saved_by_asides_usd),
        saved(totals.saved_by_compaction_usd),
    ]
}

fn cause_cells((cause, loss): &(String, Loss)) -> [String; 4] {
    [one_line(cause), count(loss.misses), count(loss.lost_tokens), money(loss.lost_usd, loss.unpriced_misses)]
}

fn footnote(total: &Totals) -> String {
    let unpriced = (total.unpriced > 0).then(|| {
        format!(
            " A plus marks a sum without its unpriced requests, of which there are {}.",
            count(total.unpriced)
        )
    });
    format!(
        "Savings are estimates: what the same requests would have cost without their cache reads.{}",
        unpriced.unwrap_or_default()
    )
}

fn table(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    if summary.total.requests == 0 {
        return writeln!(out, "The ledger has no such requests.");
    }
    for (by, groups) in &summary.splits {
        let (title, mut headings) = (name(*by).to_uppercase(), HEADINGS);
        headings[0] = &title;
        output::table(
            out,
            headings,
            groups
                .iter()
                .map(|(key, totals)| cells(key, totals))
                .chain([cells("total", &summary.total)])
                .collect(),
        )?;
    }
    if !summary.causes.is_empty() {
        writeln!(out)?;
        output::table(out, CAUSE_HEADINGS, summary.causes.iter().map(cause_cells).collect())?;
    }
    writeln!(out, "\n{}", footnote(&summary.total))
}

/// An unknown price is never zero.
fn known(sum: f64, unpriced: u64) -> Option<f64> {
    (sum > 0.0 || unpriced == 0).then_some(sum)
}

fn as_json(summary: &Summary) -> Value {
    let with = |mut value: Value, more: &[(&str, Value)]| {
        more.iter().for_each(|(key, member)| value[key] = member.clone());
        value
    };
    let lost = |loss: &Loss| ("lost_usd", json!(known(loss.lost_usd, loss.unpriced_misses)));
    let described = |totals: &Totals| {
        with(
            json!(totals),
            &[
                ("hit_rate", json!(totals.hit_rate())),
                ("cost_usd", json!(known(totals.cost_usd, totals.unpriced))),
                lost(&totals.loss),
            ],
        )
    };
    let (by, groups) = &summary.splits[0];
    json!({
        "since": summary.since,
        "by": name(*by),
        "total": described(&summary.total),
        "groups": Vec::from_iter(groups.iter().map(|(key, totals)| with(described(totals), &[("key", json!(key))]))),
        "causes": Vec::from_iter(summary.causes.iter().map(|(cause, loss)| with(json!(loss), &[("cause", json!(cause)), lost(loss)]))),
    })
}

fn as_csv(summary: &Summary) -> anyhow::Result<Vec<u8>> {
    let (by, groups) = &summary.splits[0];
    let mut csv = csv::Writer::from_writer(Vec::new());
    let columns = "requests unpriced input cache_read cache_write output cost_usd hit_rate misses lost_tokens lost_usd saved_by_asides_usd saved_by_compaction_usd";
    csv.write_record([name(*by).as_str()].into_iter().chain(columns.split(' ')))?;
    for (key, totals) in groups {
        // A spreadsheet would run a cell that starts like a formula.
        let key = one_line(key);
        let guard = if key.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        let (usage, loss) = (totals.usage, totals.loss);
        csv.serialize((
            format!("{guard}{key}"),
            [
                totals.requests,
                totals.unpriced,
                usage.input,
                usage.cache_read,
                usage.cache_write,
                usage.output,
            ],
            [known(totals.cost_usd, totals.unpriced), totals.hit_rate()],
            [loss.misses, loss.lost_tokens],
            [
                known(loss.lost_usd, loss.unpriced_misses),
                Some(totals.saved_by_asides_usd),
                Some(totals.saved_by_compaction_usd),
            ],
        ))?;
    }
    Ok(csv.into_inner()?)
}
