//! The plug-ins that the binary carries, written out where a host can load them.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use sidewire_api::Home;

use super::Plan;
use crate::os;

/// Each file's path under `plugins`, and its text. Files that hold only types are never loaded, and are left out.
pub type Sources = &'static [(&'static str, &'static str)];

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../plugins/", $path)))),*] };
}
pub(super) use embedded;

const FOLDER: &str = concat!("plugins/", env!("CARGO_PKG_VERSION"));
const SHARED: Sources = &embedded![
    "shared/compaction.ts",
    "shared/connection.ts",
    "shared/control.ts",
    "shared/discussion.ts",
    "shared/display.ts",
    "shared/gateway.ts",
    "shared/loan.ts",
    "shared/portable.ts",
    "shared/redirect.ts",
    "shared/search.ts",
    "shared/transport.ts"
];

/// Saves one plug-in and the shared code, and gives their folder.
pub fn unpack(home: &Home, own: Sources) -> Result<PathBuf> {
    // Node would otherwise follow whichever package.json lies above the state folder.
    save(home, "package.json", r#"{"type":"module"}"#)?;
    for (path, source) in own.iter().chain(SHARED) {
        save(home, path, source)?;
    }
    Ok(std::path::absolute(home.state_file(FOLDER))?)
}

pub fn save(home: &Home, path: &str, content: &str) -> Result<PathBuf> {
    let name = format!("{FOLDER}/{path}");
    if !std::fs::read(home.state_file(&name)).is_ok_and(|saved| saved == content.as_bytes()) {
        home.write_private(&name, content.as_bytes())?;
    }
    Ok(home.state_file(&name))
}

/// A plug-in finds the gateway through this binary.
pub fn plan(args: Vec<OsString>) -> Result<Plan> {
    Ok(Plan { args, env: vec![("SIDEWIRE_BIN".into(), os::executable()?.into())], listener: None })
}
