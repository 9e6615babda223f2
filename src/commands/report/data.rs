//! The report for programs. A group counts all of its requests and tokens, but only the dollars that were billed. Its
//! subscription's part is given again by itself.

use std::collections::HashMap;

use serde_json::{Value, json};
use sidewire_api::display::one_line;
use sidewire_gateway::sink::ledger::{Cause, Loss, Totals};

use super::summary::Summary;
use crate::args::By;

/// An unknown price is never zero.
fn known(sum: f64, unpriced: u64) -> Option<f64> {
    (sum > 0.0 || unpriced == 0).then_some(sum)
}

fn cost(totals: &Totals) -> Option<f64> {
    known(totals.cost_usd, totals.left_out())
}

fn lost(loss: &Loss) -> Option<f64> {
    known(loss.lost_usd, loss.unpriced_misses)
}

/// Each key of either list once, with what each list has for it. Those of `billed` come first.
fn paired<'a, T>(
    billed: &'a [(String, T)],
    subscription: &'a [(String, T)],
) -> Vec<(&'a str, [Option<&'a T>; 2])> {
    let mut others: HashMap<&str, &T> = subscription.iter().map(|(key, value)| (&**key, value)).collect();
    let mut all =
        Vec::from_iter(billed.iter().map(|(key, value)| (&**key, [Some(value), others.remove(&**key)])));
    all.extend(
        subscription.iter().filter_map(|(key, _)| Some((&**key, [None, Some(others.remove(&**key)?)]))),
    );
    all
}

/// With the whole, and the subscription's part.
fn groups(summary: &Summary) -> (By, Vec<(&str, [Totals; 2])>) {
    let ((by, billed), (_, subscription)) = (&summary.billed.splits[0], &summary.subscription.splits[0]);
    let mut all = Vec::from_iter(paired(billed, subscription).into_iter().map(|(key, parts)| {
        let [billed, subscription] = parts.map(|totals| totals.copied().unwrap_or_default());
        (key, [billed.with_counts_of(&subscription), subscription])
    }));
    if *by == By::Day {
        all.sort_by_key(|(key, _)| *key);
    }
    (*by, all)
}

fn with(mut value: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, member)| value[key] = member.clone());
    value
}

pub fn as_json(summary: &Summary) -> Value {
    let one = |it: &Totals| {
        with(json!(it), json!({"hit_rate": it.hit_rate(), "cost_usd": cost(it), "lost_usd": lost(&it.loss)}))
    };
    let both = |[whole, subscription]: [Totals; 2]| {
        with(one(&whole), json!({"subscription": (subscription.requests > 0).then(|| one(&subscription))}))
    };
    let group = |(key, totals): (&str, _)| {
        let [billed, subscription] =
            [&summary.billed, &summary.subscription].map(|part| part.sessions.get(key));
        let mut group = with(both(totals), json!({"key": key}));
        if let Some(session) = billed.into_iter().chain(subscription).max_by_key(|session| session.last) {
            let requests: u64 = billed.iter().chain(&subscription).map(|it| it.subagent_requests).sum();
            let dollars = billed.map_or(0.0, |it| it.subagent_usd);
            group = with(
                with(group, json!(session)),
                json!({"subagent_requests": requests, "subagent_usd": dollars}),
            );
        }
        subscription
            .into_iter()
            .for_each(|it| group["subscription"]["subagent_usd"] = json!(it.subagent_usd));
        group
    };
    let cause = |(name, parts): (&str, [Option<&Cause>; 2])| {
        let one = |loss: Loss| with(json!(loss), json!({"lost_usd": lost(&loss)}));
        let [billed, subscription] = parts.map(|cause| cause.map(|cause| cause.loss));
        let mut remedies =
            Vec::from_iter(parts.into_iter().flatten().flat_map(|cause| cause.remedies.keys()));
        remedies.sort();
        remedies.dedup();
        let whole = billed.unwrap_or_default().with_counts_of(&subscription.unwrap_or_default());
        with(one(whole), json!({"cause": name, "remedies": remedies, "subscription": subscription.map(one)}))
    };
    let ((by, groups), subscription) = (groups(summary), summary.subscription.total);
    let unpriced =
        summary.unpriced_models.iter().map(|(model, requests)| json!({"model": model, "requests": requests}));
    json!({
        "since": summary.since,
        "until": summary.until,
        "by": <&str>::from(by),
        "total": both([summary.billed.total.with_counts_of(&subscription), subscription]),
        "groups": Vec::from_iter(groups.into_iter().map(group)),
        "causes": Vec::from_iter(paired(&summary.billed.causes, &summary.subscription.causes).into_iter().map(cause)),
        "unpriced_models": Vec::from_iter(unpriced),
    })
}

pub fn as_csv(summary: &Summary) -> anyhow::Result<Vec<u8>> {
    let (by, groups) = groups(summary);
    let mut csv = csv::Writer::from_writer(Vec::new());
    let columns = "requests unpriced input cache_read cache_write output cost_usd hit_rate misses lost_tokens lost_usd \
        saved_by_asides_usd saved_by_compaction_usd estimated subscription_requests subscription_unpriced \
        subscription_usd subscription_lost_usd";
    csv.write_record([by.into()].into_iter().chain(columns.split(' ')))?;
    for (key, [totals, subscription]) in groups {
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
            [cost(&totals), totals.hit_rate()],
            [loss.misses, loss.lost_tokens],
            [lost(&loss), Some(totals.saved_by_asides_usd), Some(totals.saved_by_compaction_usd)],
            [totals.estimated, subscription.requests, subscription.left_out()],
            [cost(&subscription), lost(&subscription.loss)],
        ))?;
    }
    Ok(csv.into_inner()?)
}
