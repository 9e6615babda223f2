//! The file of failures. `doctor --live` writes it and the gateway reads it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sidewire_os::lock;

use super::{FailedCheck, FailedChecks, Feature, is_same};
use crate::{Home, HomeError};

const FILE: &str = "failed-checks.json";
/// The file itself is replaced, so it cannot hold a lock.
const LOCK: &str = "failed-checks.lock";
const FORMAT: u32 = 1;
/// One failure may be chance: no provider promises a cache hit.
const OFF_AFTER: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "cannot read the failed live checks in {}, so they switch nothing off: {cause}; delete the file, and run `sidewire doctor --live`",
        path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "the failed live checks in {} are from a newer sidewire, so they switch nothing off; upgrade, or delete the file",
        path.display()
    )]
    Newer { path: PathBuf },
    #[error(transparent)]
    Home(#[from] HomeError),
}

/// What every format has.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    checks: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    feature: Feature,
    route: String,
    model: String,
    /// Since the last pass.
    failures: u32,
    reason: String,
    time: Timestamp,
}

pub fn path(home: &Home) -> PathBuf {
    home.state_file(FILE)
}

/// The features that are off. A missing file has none.
pub fn load(home: &Home) -> Result<FailedChecks, StoreError> {
    let off = read(home)?.into_iter().filter(|entry| entry.failures >= OFF_AFTER);
    let check = |Entry { feature, route, model, reason, time, .. }| {
        let command = ["sidewire", "doctor", "--live", "--route", &route, "--model", &model];
        let command = shlex::try_join(command).unwrap_or_else(|_| "sidewire doctor --live".into());
        FailedCheck { feature, route, model, reason, time, command }
    };
    Ok(FailedChecks(off.map(check).collect()))
}

/// Returns whether the feature is now off there. The reason is stored, so it must hold no credential or handle.
pub fn record_failure(
    home: &Home,
    feature: Feature,
    route: &str,
    model: &str,
    reason: &str,
) -> Result<bool, StoreError> {
    Ok(replace(home, feature, route, model, Some(reason))?.saturating_add(1) >= OFF_AFTER)
}

/// Returns whether the feature was off there.
pub fn record_pass(home: &Home, feature: Feature, route: &str, model: &str) -> Result<bool, StoreError> {
    Ok(replace(home, feature, route, model, None)? >= OFF_AFTER)
}

/// Returns how many failures there were before. A file that cannot be read is left as it is.
fn replace(
    home: &Home,
    feature: Feature,
    route: &str,
    model: &str,
    failure: Option<&str>,
) -> Result<u32, StoreError> {
    let held = home.open_private(LOCK)?;
    lock::take(&held).map_err(|cause| HomeError::File { path: home.state_file(LOCK), cause })?;
    let mut entries = read(home)?;
    let is_it =
        |it: &mut Entry| it.feature == feature && is_same(&it.route, route) && is_same(&it.model, model);
    let before = entries.extract_if(.., is_it).map(|entry| entry.failures).max().unwrap_or(0);
    entries.extend(failure.map(|reason| Entry {
        feature,
        route: route.trim().into(),
        model: model.trim().into(),
        failures: before.saturating_add(1),
        reason: reason.into(),
        time: Timestamp::now(),
    }));
    let json = serde_json::to_vec_pretty(&Stored { format: FORMAT, checks: entries });
    home.write_private(FILE, &json.expect("it holds only strings and numbers"))?;
    Ok(before)
}

fn read(home: &Home) -> Result<Vec<Entry>, StoreError> {
    let damaged = |cause: &dyn ToString| StoreError::Damaged { path: path(home), cause: cause.to_string() };
    let text = match fs::read_to_string(path(home)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.map_err(|error| damaged(&error))?,
    };
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str(text).map_err(|error| damaged(&error))? {
        Version { format: ..=FORMAT } => {
            serde_json::from_str(text).map(|stored: Stored| stored.checks).map_err(|error| damaged(&error))
        }
        _ => Err(StoreError::Newer { path: path(home) }),
    }
}
