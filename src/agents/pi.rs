//! Pi: loads the embedded extension, which starts the gateway, attaches and redirects by itself.
//!
//! Pi shapes its requests by the model's URL, so no URL is changed here.

pub(super) mod logs;
mod session;

use std::ffi::OsString;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use sidewire_api::Home;
use sidewire_core::agent::Agent;

use super::{Attachment, Launcher};
use crate::launch::{Plan, plugin};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Pi,
    management: &["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"],
    attachment: Attachment::Plugin { plan },
    forking: Some(session::FORKING),
    tested_version: "1.10.0",
    losses: "It reaches Bedrock by HTTP/1.1. Gemini's Interactions and other unknown APIs go direct.",
};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/pi");

fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    let extension = plugin::unpack(home, "pi", &FILES)?.join("pi/sidewire.ts");
    plugin::plan([&["-e".into(), extension.into()], args].concat())
}
