//! Pi: loads the embedded extension, which starts the gateway, attaches and redirects by itself.
//!
//! Pi shapes its requests by the model's URL, so no URL is changed here.

use std::ffi::OsString;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use sidewire_api::Home;

use super::Plan;
use super::plugin;

pub const MANAGEMENT: &[&str] =
    &["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"];

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/pi");

pub fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    let extension = plugin::unpack(home, "pi", &FILES)?.join("pi/sidewire.ts");
    plugin::plan([&["-e".into(), extension.into()], args].concat())
}
