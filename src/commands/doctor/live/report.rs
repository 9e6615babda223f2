//! What a run says: its plan, a table for 80 columns, and JSON that names nothing of the user's.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};
use sidewire_api::display::{count, dollars, money, one_line};
use sidewire_core::pricing::{Prices, Service};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::check::Verdict;
use super::cost::{Amount, Budget};
use super::key::Key;
use super::run::{Outcome, Run};
use super::target::Target;
use crate::args::Format;
use crate::output;

const WIDTH: usize = 80;
const COLUMNS: [usize; 4] = [15, 11, 22, 26];
/// Of what a provider said.
const LONGEST: usize = 400;

/// A paragraph on standard error.
pub fn say(text: &str) {
    output::note(wrapped(text, WIDTH).join("\n"));
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in one_line(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.is_empty() => {}
            Some(line) if line.width() + 1 + word.width() <= width => line.push(' '),
            _ => lines.push(String::new()),
        }
        for c in word.chars() {
            match lines.last_mut() {
                Some(line) if line.width() + c.width().unwrap_or(0) <= width => line.push(c),
                _ => lines.push(c.into()),
            }
        }
    }
    lines
}

fn tokens(Amount { prompt, output, searches }: Amount) -> String {
    let (prompt, output) = (count(prompt), count(output));
    match searches {
        0 => format!("{prompt} prompt tokens and {output} output tokens"),
        1 => format!("{prompt} prompt tokens, {output} output tokens and 1 search"),
        _ => format!("{prompt} prompt tokens, {output} output tokens and {searches} searches"),
    }
}

pub fn plan(target: &Target, budget: &Budget, key: Option<&Key>) {
    let Target { route, model, api, .. } = target;
    let (origin, key) =
        (target.origin(), key.map(|key| format!(", with {}", key.source)).unwrap_or_default());
    say(&format!(
        "The checks send made-up text to {model} on route {route} ({origin}, {} API){key}.",
        api.name()
    ));
    let most = tokens(budget.most);
    let Some(usd) = budget.most_usd() else {
        return say(&format!("The model's price is unknown. They use at most {most}."));
    };
    let basis = if target.tariff().holds_for_any_answer() { "" } else { " at its maker's prices" };
    let fee = if budget.lacks_search_fee() { ", plus a search fee that is unknown" } else { "" };
    say(&format!(
        "They cost at most {}{basis}{fee}: up to {most}. With short replies and no check repeated, expect about {}.",
        dollars(Some(usd)),
        dollars(budget.usual_usd())
    ));
}

fn got(Outcome { finding, failures, .. }: &Outcome) -> String {
    match (finding.verdict, failures.as_slice()) {
        (Verdict::Fails, [_, _, ..]) => format!("twice: {}", finding.got),
        (Verdict::Fails, _) | (_, []) => finding.got.clone(),
        _ => format!("failed once, and then: {}", finding.got),
    }
}

pub fn print(run: &Run) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let row = |outcome: &Outcome| {
        let (title, expected) = outcome.check.words();
        [title.into(), outcome.finding.verdict.to_string(), expected.into(), got(outcome)]
    };
    let headings = ["CHECK", "VERDICT", "EXPECTED", "GOT"].map(String::from);
    writeln!(out)?;
    for cells in [headings].into_iter().chain(run.outcomes.iter().map(row)) {
        let cells = Vec::from_iter(cells.iter().zip(COLUMNS).map(|(cell, width)| wrapped(cell, width)));
        for at in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let parts = cells
                .iter()
                .zip(COLUMNS)
                .map(|(lines, width)| format!("{:width$}", lines.get(at).map_or("", String::as_str)));
            writeln!(out, "{}", Vec::from_iter(parts).join("  ").trim_end())?;
        }
    }
    writeln!(out)
}

/// What is no part of the JSON goes to standard error.
pub fn notes(run: &Run, changes: &[String], format: Format) {
    let note = |text: &str| match format.json {
        true => say(text),
        false => crate::commands::say(wrapped(text, WIDTH).join("\n")),
    };
    let mut last = None;
    for Outcome { check, finding, .. } in &run.outcomes {
        if let Some(said) = finding.said.as_ref().filter(|&said| last.replace(said) != Some(said)) {
            note(&format!("{}: {}", check.words().0, String::from_iter(said.chars().take(LONGEST))));
        }
    }
    changes.iter().for_each(|change| note(change));
    if run.count(Verdict::Holds) == 0 && run.stopped.as_ref().is_some_and(|it| it.is_refusal) {
        note("If your agent works there, give its whole base URL as --route, and its API as --api.");
    }
    let spent = &run.budget.spent;
    let plural = if spent.requests == 1 { "" } else { "s" };
    let used = format!("{} in {} request{plural}", tokens(spent.amount), spent.requests);
    note(&match (spent.unpriced, spent.usd) {
        (0, _) => format!("Spent {}: {used}.", dollars(Some(spent.usd))),
        (_, 0.0) => format!("Used {used}; what that cost is unknown."),
        (left, _) => format!("Spent {}: {used}, {left} of them unpriced.", money(spent.usd, left)),
    });
}

/// A route's name may be a private host's, and a model's may hold an account or a path. Only public names are given.
pub fn json(run: &Run) -> Value {
    let Run { target, budget, .. } = run;
    let public = Prices::default();
    let listed =
        |route| Some(public.of(Service::on(route, &target.model, Timestamp::now())).listed()?.key.clone());
    let provider = target.host_provider().map(|provider| provider.name);
    let checks = run.outcomes.iter().map(|Outcome { check, finding, failures }| {
        json!({
            "name": check, "verdict": finding.verdict, "expected": check.words().1, "got": finding.got,
            "failures": failures.len(),
        })
    });
    let (mut most, mut spent) = (json!(budget.most), json!(budget.spent));
    most["usd"] = budget.most_usd().into();
    spent["usd"] = Some(budget.spent.usd).filter(|&usd| usd > 0.0 || budget.spent.unpriced == 0).into();
    json!({
        "ok": run.stopped.is_none() && run.count(Verdict::Fails) == 0 && run.count(Verdict::Holds) > 0,
        "version": env!("CARGO_PKG_VERSION"),
        "provider": provider.unwrap_or(if target.is_local() { "local" } else { "other" }),
        "api": target.api.name(),
        "model": provider.and_then(listed).or_else(|| listed("")),
        "stopped": run.stopped.as_ref().map(|cause| &cause.got),
        "checks": Vec::from_iter(checks),
        "most": most,
        "spent": spent,
    })
}
