//! DSH: adds a patch that loads the embedded plug-in, which starts the gateway, attaches and redirects by itself.

use std::ffi::OsString;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use serde_json::json;
use sidewire_api::Home;
use sidewire_core::agent::Agent;

use super::{Attachment, DocsRow, Launcher};
use crate::launch::{Plan, plugin};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Dsh,
    management: &["plugin", "-V"],
    attachment: Attachment::Plugin { plan },
    forking: None,
    tested_version: "0.1.0-rc.8",
    losses: "Loses nothing: the plug-in leaves its URLs as they are. Models on other APIs than Messages, Responses and Chat Completions go direct.",
    docs: DocsRow { link: "dsh.md", attached_by: "A plug-in, loaded with `--patch`" },
};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/dsh");

fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    if args.iter().any(|arg| arg == "--dump-default-config") {
        return Ok(Plan::as_typed(args));
    }
    let folder = plugin::unpack(home, "dsh", &FILES)?;
    // JSON is YAML, and quotes any path.
    let rows = json!([{ "insert": [{ "id": "sidewire", "name": folder.join("dsh/sidewire.ts").to_string_lossy() }] }]);
    let patch = plugin::save(home, "dsh/patch.yml", rows.to_string())?;
    // DSH takes the flag only after `web`, and before any argument of the profile's own.
    let (command, rest) = args.split_at(usize::from(args.first().is_some_and(|first| first == "web")));
    plugin::plan([command, &["--patch".into(), patch.into()], rest].concat())
}
