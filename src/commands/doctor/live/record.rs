//! Tells the user's gateway which features have failed or passed.

use anyhow::Result;
use sidewire_api::Home;
use sidewire_api::failed_checks::{self, Feature};

use super::check::{Check, Verdict};
use super::run::Run;

const FEATURES: [(Feature, &[Check]); 4] = [
    (Feature::KeepWarm, &[Check::KeepWarm]),
    (Feature::SocketContinuation, &[Check::SocketContinuation]),
    (Feature::StoredContinuation, &[Check::StoredContinuation]),
    (Feature::NativeCompaction, &[Check::Compaction, Check::Recall]),
];

/// Gives a sentence for each feature that is off there, or no longer.
pub fn keep(home: &Home, run: &Run) -> Result<Vec<String>> {
    let routes = [&run.target.route].into_iter().chain(&run.target.twin);
    Ok(routes.map(|route| keep_for(home, run, route)).collect::<Result<Vec<_>>>()?.concat())
}

fn keep_for(home: &Home, run: &Run, route: &str) -> Result<Vec<String>> {
    let (model, before) = (&run.target.model, failed_checks::load(home)?);
    let mut changes = Vec::new();
    for (feature, checks) in FEATURES {
        let (title, outcomes) = (feature.title(), || checks.iter().filter_map(|&check| run.outcome(check)));
        if outcomes().all(|outcome| outcome.finding.verdict == Verdict::Holds) {
            if failed_checks::record_pass(home, feature, route, model)? {
                changes.push(format!("{title} is no longer kept off for {model} on {route}."));
            }
            continue;
        }
        let mut is_off = false;
        for outcome in outcomes() {
            for got in &outcome.failures {
                let reason = format!("{}: {got}", outcome.check.words().0);
                is_off = failed_checks::record_failure(home, feature, route, model, &reason)?;
            }
        }
        if is_off {
            changes.push(format!("{title} stays off for {model} on {route} until a later run passes."));
        } else if before.find(feature, route, model).is_some() {
            changes.push(format!(
                "{title} stays off for {model} on {route}, since this run did not check it. If it failed on another API, name that with --api."
            ));
        }
    }
    Ok(changes)
}
