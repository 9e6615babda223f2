//! The plug-ins that the binary carries, written out where a host can load them.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use sidewire_api::Home;

use super::Plan;
use crate::background;

const FOLDER: &str = concat!("plugins/", env!("CARGO_PKG_VERSION"));
static SHARED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/shared");

/// Saves one plug-in and the shared code, and gives their folder.
pub fn unpack(home: &Home, name: &str, files: &Dir<'_>) -> Result<PathBuf> {
    // Node would otherwise follow whichever package.json lies above the state folder.
    save(home, "package.json", r#"{"type":"module"}"#)?;
    save_all(home, name, files)?;
    save_all(home, "shared", &SHARED)?;
    Ok(std::path::absolute(home.state_file(FOLDER))?)
}

fn save_all(home: &Home, name: &str, folder: &Dir<'_>) -> Result<()> {
    for file in folder.files() {
        save(home, &format!("{name}/{}", file.path().display()), file.contents())?;
    }
    folder.dirs().try_for_each(|inner| save_all(home, name, inner))
}

pub fn save(home: &Home, path: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
    let name = format!("{FOLDER}/{path}");
    if !std::fs::read(home.state_file(&name)).is_ok_and(|saved| saved == content.as_ref()) {
        home.write_private(&name, content.as_ref())?;
    }
    Ok(home.state_file(&name))
}

/// A plug-in finds the gateway through this binary.
pub fn plan(args: Vec<OsString>) -> Result<Plan> {
    Ok(Plan { args, env: vec![("SIDEWIRE_BIN".into(), background::executable()?.into())], listener: None })
}
