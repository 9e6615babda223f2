//! DSH: adds a patch that loads the embedded plug-in, which starts the gateway, attaches and redirects by itself.

pub(super) mod logs;

use std::ffi::OsString;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use serde_json::json;
use sidewire_api::Home;
use sidewire_core::agent::Agent;

use super::{Attachment, Launcher};
use crate::launch::{Plan, plugin};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Dsh,
    management: &["plugin", "-V"],
    attachment: Attachment::Plugin { plan },
    forking: None,
    tested_version: "0.1.0-rc.8",
    losses: "Bedrock's Converse and unknown APIs go direct.",
};

const MANIFEST: &str = include_str!("../../plugins/package.json");
static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/dsh");

fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    if args.iter().any(|arg| arg == "--dump-default-config") {
        return Ok(Plan::as_typed(args));
    }
    let folder = plugin::unpack_with(home, "dsh", &FILES, &[("package.json", MANIFEST)])?;
    // JSON is YAML, and quotes any path.
    let rows = json!([{ "insert": [{ "id": "sidewire", "name": folder.join("dsh/sidewire.ts").to_string_lossy() }] }]);
    // An installed bundle sees this name among DSH's arguments, and stays off.
    let patch = plugin::save(home, "dsh/sidewire-run.yml", rows.to_string())?;
    plugin::plan(with_patch(args, patch.into()))
}

/// DSH takes the flag only after a profile's name, as in `dsh web`, and before any argument of the profile's own.
fn with_patch(args: &[OsString], patch: OsString) -> Vec<OsString> {
    let is_named = args.first().is_some_and(|first| !first.as_encoded_bytes().starts_with(b"-"));
    let (profile, rest) = args.split_at(usize::from(is_named));
    [profile, &["--patch".into(), patch], rest].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patch_follows_a_leading_profile_and_precedes_all_else() {
        for (typed, started) in [
            ("web --port 0", "web --patch P --port 0"),
            ("headless task", "headless --patch P task"),
            ("--profile=web --port 0", "--patch P --profile=web --port 0"),
            ("--profile headless web", "--patch P --profile headless web"),
        ] {
            let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
            assert_eq!(with_patch(&words(typed), "P".into()), words(started));
        }
    }
}
