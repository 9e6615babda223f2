//! The report as one page. It has no script and loads nothing, and every name in it is escaped.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::ensure;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sidewire_api::display::{count, dollars, money};
use sidewire_core::cause::Cause;

use super::{CAUSE_HEADINGS, Groups, HEADINGS, Summary, cause_cells, cells, footnote, name, percent};
use crate::args::By;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// How every release's page begins, up to its style.
const OPENING: &str = "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\">";
const TITLE: &str = "<title>sidewire report</title><style>";
const HEAD_BYTES: u64 = 512;

/// Writes the page to `file`, unless that would destroy something other than an earlier report.
pub fn save(file: &Path, summary: &Summary) -> anyhow::Result<()> {
    // A device or a pipe holds nothing to lose, and neither does the empty file that `mktemp` makes.
    if file.metadata().is_ok_and(|about| about.is_file() && about.len() > 0) {
        let mut head = Vec::new();
        File::open(file)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let head = String::from_utf8_lossy(&head);
        ensure!(
            head.starts_with(OPENING) && head.contains(TITLE),
            "it exists and is not a sidewire report; choose another name, or remove it first"
        );
    }
    Ok(fs::write(file, render(summary))?)
}

pub fn render(summary: &Summary) -> String {
    let total = &summary.total;
    let saved = total.saved_by_asides_usd + total.saved_by_compaction_usd;
    let figures = [
        ("Spent", money(total.cost_usd, total.unpriced)),
        ("Hit rate", percent(total.hit_rate())),
        ("Lost to misses", money(total.loss.lost_usd, total.loss.unpriced_misses)),
        ("Saved, as an estimate", format!("~{}", dollars(Some(saved)))),
    ];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "sidewire report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "sidewire report" }
                p.note {
                    (count(total.requests)) " requests"
                    @if let Some(since) = summary.since { " since " (format!("{since:.0}")) }
                    ". " (footnote(total))
                }
                dl { @for (label, figure) in figures { div { dt { (label) } dd { (figure) } } } }
                @for (_, days) in summary.splits.iter().filter(|(by, days)| matches!(by, By::Day) && !days.is_empty()) {
                    (chart(days))
                }
                @if !summary.causes.is_empty() { (causes(summary)) }
                @for (by, groups) in summary.splits.iter().rev().filter(|(_, groups)| !groups.is_empty()) {
                    (split(*by, groups))
                }
            }
        }
    };
    page.into_string()
}

fn share(part: f64, whole: f64) -> String {
    format!("{:.2}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

fn most(amounts: impl Iterator<Item = f64>) -> f64 {
    amounts.fold(0.0, f64::max)
}

fn chart(days: &Groups) -> Markup {
    let top = most(days.iter().map(|(_, day)| day.cost_usd));
    html! {
        h2 { "Spending on each day with requests" }
        p.note { span.key.spent {} "spent " span.key.lost {} "of which lost to misses. The tallest bar is " (dollars(Some(top))) "." }
        .chart role="img" aria-label="A bar for each day, with the figures of the last table" {
            @for (date, day) in days {
                .spent style={ "height:" (share(day.cost_usd, top)) } title={ (date) ": " (money(day.cost_usd, day.unpriced)) } {
                    .lost style={ "height:" (share(day.loss.lost_usd, day.cost_usd)) } {}
                }
            }
        }
        p.axis.note { span { (days[0].0) } span { (days[days.len() - 1].0) } }
    }
}

fn table<const N: usize>(
    title: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = ([String; N], Markup)>,
) -> Markup {
    html! {
        h2 { (title) }
        .scroll { table {
            tr { th {} th {} @for heading in &headings[1..] { th { (heading.trim_start_matches('>').to_lowercase()) } } }
            @for (cells, bar) in rows {
                tr { td.name { (cells[0]) } td.bar { (bar) } @for cell in &cells[1..] { td { (cell) } } }
            }
        } }
    }
}

fn causes(summary: &Summary) -> Markup {
    let top = most(summary.causes.iter().map(|(_, loss)| loss.lost_usd));
    let rows = summary.causes.iter().map(|entry @ (name, loss)| {
        let mut cells = cause_cells(entry);
        Cause::named(name).into_iter().for_each(|cause| cells[0] = cause.in_words().into());
        (cells, html! { .lost style={ "width:" (share(loss.lost_usd, top)) } {} })
    });
    table("Misses by cause", CAUSE_HEADINGS, rows)
}

fn split(by: By, groups: &Groups) -> Markup {
    let top = most(groups.iter().map(|(_, totals)| totals.cost_usd));
    let rows = groups.iter().map(|(key, totals)| {
        let lost = html! { .lost style={ "width:" (share(totals.loss.lost_usd, totals.cost_usd)) } {} };
        (cells(key, totals), html! { .spent style={ "width:" (share(totals.cost_usd, top)) } { (lost) } })
    });
    table(&format!("By {}", name(by)), HEADINGS, rows)
}
