//! `enable` and `disable`: switch a feature that stores or spends something, and say what that means.

mod terms;

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use sidewire_api::display::one_line;
use sidewire_api::{CompactionMode, Home};
use sidewire_core::settings::Settings;

use crate::args::{Enable, Feature, Mode};
use crate::config::{self, Change};
use crate::input::Keyboard;
use crate::output;

pub async fn enable(home: &Home, Enable { feature, yes, mode }: Enable) -> Result<()> {
    ensure!(mode.is_none() || feature == Feature::Compaction, "--mode is for compaction only");
    let path = home.config_file();
    let (_, before) = config::read(&path)?;
    let usual = if before.compaction.mode == CompactionMode::Summary { Mode::Summary } else { Mode::Native };
    let mode = mode.unwrap_or(usual);
    if feature == Feature::Continuation && before.continuation.profiles.as_ref().is_some_and(Vec::is_empty) {
        bail!(
            "continuation would cover no route, so nothing was changed; list one, such as \"openai/*\", in `profiles` under [continuation] in {}",
            path.display()
        );
    }
    say(&terms::of(feature, mode, &before))?;
    let may_store = feature == Feature::Continuation
        && (before.continuation.allow_provider_storage || yes || consents().await?);
    ensure!(
        feature != Feature::Continuation || may_store || before.continuation.sockets,
        "nothing was changed; with `sockets = false`, continuation needs storage at the provider, to which `sidewire enable continuation --yes` agrees"
    );
    let settings = switch(home, feature, Some(mode), may_store)?;
    say(&terms::reach(feature, &settings))
}

pub fn disable(home: &Home, feature: Feature) -> Result<()> {
    switch(home, feature, None, false)?;
    say(&[terms::remainder(feature).into()])
}

async fn consents() -> Result<bool> {
    let Some(mut keyboard) = Keyboard::find() else { return Ok(false) };
    output::note("Allow that storage too, for when there is no socket? [y/N]");
    keyboard.says_yes().await
}

/// Without a mode, off.
fn switch(home: &Home, feature: Feature, on: Option<Mode>, may_store: bool) -> Result<Settings> {
    let path = home.config_file();
    let (made, settings) = config::edit(&path, |settings| changes(feature, on, may_store, settings))?;
    let state = if on.is_some() { "on" } else { "off" };
    let mut lines = vec![match made.is_empty() {
        true => format!("{feature} is already {state}."),
        false => format!("{feature} is now {state}. Set in {}:", path.display()),
    }];
    lines.extend(made.iter().map(|Change { table, key, value }| format!("  {table}.{key} = {value}")));
    say(&lines)?;
    Ok(settings)
}

fn changes(feature: Feature, on: Option<Mode>, may_store: bool, now: &Settings) -> Vec<Change> {
    let flag = |table, key, is_set: bool| {
        (is_set != on.is_some()).then(|| Change { table, key, value: on.is_some().into() })
    };
    match feature {
        // Consent goes with the feature, so that it is asked for again.
        Feature::Continuation => flag("continuation", "enabled", now.continuation.enabled)
            .into_iter()
            .chain(
                flag("continuation", "allow_provider_storage", now.continuation.allow_provider_storage)
                    .filter(|_| may_store || on.is_none()),
            )
            .collect(),
        Feature::Search => Vec::from_iter(flag("search", "enabled", now.search.enabled)),
        Feature::KeepWarm => Vec::from_iter(flag("keep_warm", "enabled", now.keep_warm.enabled)),
        Feature::Compaction => {
            let (mode, name) = match on {
                Some(Mode::Native) => (CompactionMode::Native, "native"),
                Some(Mode::Summary) => (CompactionMode::Summary, "summary"),
                None => (CompactionMode::Host, "host"),
            };
            let change = Change { table: "compaction", key: "mode", value: name.into() };
            Vec::from_iter((now.compaction.mode != mode).then_some(change))
        }
    }
}

/// A reader that has gone away must not pass for a switch that was made, so a closed pipe stops nothing.
fn say(lines: &[String]) -> Result<()> {
    let written = lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", one_line(line)));
    written
        .map_err(Into::into)
        .or_else(|error| if output::is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}
