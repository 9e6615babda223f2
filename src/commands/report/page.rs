//! The report as one page. It has no script and loads nothing, and every name in it is escaped.

mod chart;

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::ensure;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sidewire_api::display::{AT_API_PRICES, count, one_line};
use sidewire_core::cause::Cause;
use sidewire_gateway::sink::ledger::Totals;

use self::chart::{chart, share};
use super::span::Periods;
use super::summary::{Groups, Part, SAVINGS, Summary, cost, hit_rate, lost, requests, saved, subagents};
use crate::args::By;
use crate::commands::quota::usage::{Group, WindowUsage};
use crate::commands::quota::{CAVEAT, OTHERS, estimate, headline};

/// How many lines a table shows before it is unfolded, and how many after.
const OPEN: usize = 10;
const FOLDED: usize = 1000;
/// How many sessions a window's bar tells apart.
const COLOURS: usize = 5;
const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// How every release's page begins, up to its style.
const OPENING: &str = "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\">";
const TITLE: &str = "<title>sidewire report</title><style>";
const HEAD_BYTES: u64 = 512;

/// Writes the page to `file`, unless that would destroy something other than an earlier report.
pub fn save(file: &Path, page: &str) -> anyhow::Result<()> {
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
    Ok(fs::write(file, page)?)
}

pub fn render(summary: &Summary, periods: Option<&Periods>, windows: &[WindowUsage]) -> String {
    let mut colours = [""; COLOURS];
    let mut parts = Vec::from_iter(summary.parts());
    parts.sort_by_key(|part| Reverse(part.total.requests));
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
                    (summary.span().as_deref().unwrap_or("The whole ledger")) ": "
                    (requests(summary.parts().map(|part| part.total.requests).sum())) "."
                }
                @if let gaps @ [_, ..] = &summary.gaps()[..] { p.gaps { (prose(&gaps.join(" "))) } }
                @if !windows.is_empty() {
                    h2 { "Quota" }
                    p.note { "On " (summary.local(Timestamp::now())) ". " (CAVEAT) }
                    .windows { @for usage in windows { (window(usage, &mut colours)) } }
                }
                @for it in parts { (part(summary, it, periods)) }
            }
        }
    };
    page.into_string()
}

/// Sets what is between backticks as code.
fn prose(text: &str) -> Markup {
    html! { @for (at, piece) in text.split('`').enumerate() { @if at % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

/// `colours` has the session that each is given to. One keeps its colour from window to window where it can.
fn window<'a>(usage: &'a WindowUsage, colours: &mut [&'a str; COLOURS]) -> Markup {
    let (named, rest) = usage.sessions.split_at(usage.sessions.len().min(COLOURS));
    let rest = (!rest.is_empty()).then(|| Group::rest(rest));
    let others = Group { key: OTHERS.into(), used: usage.others, ..Group::default() };
    let mut colour = |group: &'a Group| {
        let is_free = |holder: &&str| named.iter().all(|it| it.key != *holder);
        let known = colours.iter().position(|holder| *holder == group.key);
        let at = known
            .or(colours.iter().position(|holder| holder.is_empty()))
            .or(colours.iter().position(is_free));
        colours[at.unwrap_or(0)] = &group.key;
        format!("c{}", at.unwrap_or(0))
    };
    let coloured = named.iter().map(|group| (colour(group), group));
    let plain = rest.iter().map(|group| ("rest".into(), group)).chain([("others".into(), &others)]);
    let groups: Vec<(String, &Group)> = coloured.chain(plain).collect();
    html! { section.card {
        h3 { (headline(usage)) }
        .meter { @for (class, group) in &groups { div class=(class) style={ "width:" (share(group.used, usage.window.used.max(1.0))) } {} } }
        table { @for (class, group) in &groups { tr {
            td.name { span class={ "key " (class) } {} (one_line(&group.key)) }
            td { (estimate(group.used)) }
            (about(&[group.agent.clone(), group.directory.clone()]))
        } } }
        @if usage.misses > 0.0 { p.note { "Cache misses took " (estimate(usage.misses)) " of the window." } }
    } }
}

/// A line under the cells of a row.
fn about(facts: &[Option<String>]) -> Markup {
    let text = one_line(&Vec::from_iter(facts.iter().flatten().cloned()).join(" · "));
    html! { @if !text.is_empty() { td.note { (text) } } }
}

fn part(summary: &Summary, part: &Part, periods: Option<&Periods>) -> Markup {
    let total = &part.total;
    let (title, dollars) = match part.is_subscription {
        true => (format!("Subscription, {AT_API_PRICES}"), "At API prices"),
        false => ("Billed".into(), "Spent"),
    };
    let savings = total.saved_usd();
    let figures = [
        (dollars, cost(total)),
        ("Lost to misses", lost(&total.loss)),
        ("Hit rate", hit_rate(total)),
        ("Saved", saved(savings)),
    ];
    let split = |by| part.splits.iter().filter(move |(each, _)| *each == by).map(|(_, groups)| groups);
    html! {
        h2 { (title) }
        p.note {
            (requests(total.requests)) ". "
            @if part.is_subscription { "These dollars are what an API key would have paid, and none was billed. " }
            @if savings > 0.0 { (SAVINGS) }
        }
        dl { @for (label, figure) in figures { .card { dt { (label) } dd { (figure) } } } }
        @if let Some(periods) = periods { (chart(part, periods, dollars)) }
        @for sessions in split(By::Session) { (groups("Costliest sessions", sessions, |key| session(summary, part, key))) }
        @if !part.causes.is_empty() { (causes(part)) }
        @for by in [By::Project, By::Model, By::Agent, By::Purpose] { @for all in split(by) {
            (groups(&format!("By {}", <&str>::from(by)), all, |_| html! {}))
        } }
        @for days in split(By::Day).filter(|days| days.len() > 1) {
            (groups("By day", &days.iter().rev().cloned().collect(), |_| html! {}))
        }
    }
}

fn session(summary: &Summary, part: &Part, key: &str) -> Markup {
    let Some(it) = part.sessions.get(key) else { return html! {} };
    let subagents = subagents(it).map(|figures| format!("subagents: {figures}"));
    about(&[it.agent.clone(), it.directory.clone(), Some(summary.local(it.last)), subagents])
}

fn groups(title: &str, all: &Groups, describe: impl Fn(&str) -> Markup) -> Markup {
    let top = all.iter().map(|(_, totals)| totals.cost_usd).fold(0.0, f64::max);
    let table = |lines: &[(String, Totals)]| {
        html! { table {
            tr { th.name {} th.bar {} th { "dollars" } th { "lost" } th.wide { "misses" } th.wide { "hit rate" } th.wide { "requests" } }
            @for (key, totals) in lines { tr {
                td.name { (one_line(key)) }
                td.bar { .cost style={ "width:" (share(totals.cost_usd, top)) } {
                    .lost style={ "width:" (share(totals.loss.lost_usd, totals.cost_usd)) } {}
                } }
                td { (cost(totals)) } td { (lost(&totals.loss)) }
                td.wide { (count(totals.loss.misses)) } td.wide { (hit_rate(totals)) } td.wide { (count(totals.requests)) }
                (describe(key))
            } }
        } }
    };
    let (open, rest) = all.split_at(all.len().min(OPEN));
    let folded = &rest[..rest.len().min(FOLDED)];
    html! {
        h3 { (title) }
        (table(open))
        @if !rest.is_empty() { details {
            summary { (count(folded.len() as u64)) " more" @if folded.len() < rest.len() { ", of " (count(rest.len() as u64)) } }
            (table(folded))
        } }
    }
}

fn causes(part: &Part) -> Markup {
    let top = part.causes.iter().map(|(_, cause)| cause.loss.lost_usd).fold(0.0, f64::max);
    html! {
        h3 { "Misses, and what to do about them" }
        table {
            tr { th.name {} th.bar {} th { "lost" } th { "misses" } th.wide.long { "tokens" } }
            @for (name, cause) in &part.causes { tr {
                td.name.cause { (Cause::named(name).map_or(one_line(name), |cause| cause.in_words().into())) }
                td.bar { .lost style={ "width:" (share(cause.loss.lost_usd, top)) } {} }
                td { (lost(&cause.loss)) } td { (count(cause.loss.misses)) } td.wide.long { (count(cause.loss.lost_tokens)) }
                @for (remedy, agents) in &cause.remedies { td.note {
                    @if cause.remedies.len() > 1 && !agents.is_empty() {
                        b { (one_line(&Vec::from_iter(agents.iter().cloned()).join(", "))) ": " }
                    }
                    (prose(remedy))
                } }
            } }
        }
    }
}
