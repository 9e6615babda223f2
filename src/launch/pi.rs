//! Pi: loads the embedded extension, which starts the gateway, attaches and redirects by itself.
//!
//! Pi shapes its requests by the model's URL, so no URL is changed here.

use std::ffi::OsString;

use anyhow::Result;
use sidewire_api::Home;

use super::{Plan, daemon};

pub const MANAGEMENT: &[&str] =
    &["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"];

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../plugins/", $path)))),*] };
}

const ENTRY: &str = "pi/sidewire.ts";
const FILES: &[(&str, &str)] = &embedded![
    "pi/aside.ts",
    "pi/asides.ts",
    "pi/branch.ts",
    "pi/checkpoint.ts",
    "pi/compaction.ts",
    "pi/context.ts",
    "pi/direct.ts",
    "pi/loan.ts",
    "pi/overlay.ts",
    "pi/purpose.ts",
    "pi/question-mark.ts",
    "pi/redirect.ts",
    "pi/search.ts",
    "pi/sidewire.ts",
    "pi/usage.ts",
    "shared/compaction.ts",
    "shared/control.ts",
    "shared/search.ts",
    "shared/portable.ts",
    "shared/discussion.ts",
    "shared/display.ts",
    "shared/gateway.ts"
];

pub fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    let folder = concat!("plugins/", env!("CARGO_PKG_VERSION"));
    for (path, source) in FILES {
        let name = format!("{folder}/{path}");
        if !std::fs::read(home.state_file(&name)).is_ok_and(|saved| saved == source.as_bytes()) {
            home.write_private(&name, source.as_bytes())?;
        }
    }
    let extension = home.state_file(&format!("{folder}/{ENTRY}"));
    Ok(Plan {
        args: [&["-e".into(), extension.into()], args].concat(),
        env: vec![("SIDEWIRE_BIN", daemon::executable()?.into())],
        settings: None,
    })
}
