//! Pi: loads the embedded extension, which starts the gateway, attaches and redirects by itself.
//!
//! Pi shapes its requests by the model's URL, so no URL is changed here.

use std::ffi::OsString;

use anyhow::Result;
use sidewire_api::Home;

use super::Plan;
use super::plugin::{self, Sources, embedded};

pub const MANAGEMENT: &[&str] =
    &["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"];

const FILES: Sources = &embedded![
    "pi/aside.ts",
    "pi/asides.ts",
    "pi/branch.ts",
    "pi/checkpoint.ts",
    "pi/compaction.ts",
    "pi/context.ts",
    "pi/direct.ts",
    "pi/hooks.ts",
    "pi/loan.ts",
    "pi/overlay.ts",
    "pi/purpose.ts",
    "pi/question-mark.ts",
    "pi/redirect.ts",
    "pi/search.ts",
    "pi/sidewire.ts",
    "pi/usage.ts"
];

pub fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    let extension = plugin::unpack(home, FILES)?.join("pi/sidewire.ts");
    plugin::plan([&["-e".into(), extension.into()], args].concat())
}
