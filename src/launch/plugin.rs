//! The plug-ins that the binary carries, written out where a host can load them.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use sidewire_api::Home;
use sidewire_core::wire::digest::Digest;

use super::Plan;
use crate::background;

const FOLDER: &str = concat!("plugins/", env!("CARGO_PKG_VERSION"));
static SHARED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/shared");

/// Saves one plug-in and the shared code, and gives their folder. It is named for its content, so that an agent which
/// reloads its plug-in after an upgrade never gets files of two builds.
pub fn unpack(home: &Home, name: &str, plugin: &Dir<'_>) -> Result<PathBuf> {
    unpack_with(home, name, plugin, &[])
}

/// Also saves `manifests` by their paths in that folder, for a host that looks there for what to load.
pub fn unpack_with(home: &Home, name: &str, plugin: &Dir<'_>, manifests: &[(&str, &str)]) -> Result<PathBuf> {
    let more = Vec::from_iter(manifests.iter().map(|&(path, content)| (path.to_owned(), content.as_bytes())));
    let files = [files_in(name, plugin), files_in("shared", &SHARED), more].concat();
    let digest = Digest::of_parts(files.iter().flat_map(|(path, content)| [path.as_bytes(), content]));
    let folder = format!("{name}-{}", digest.hex(6));
    // Node would otherwise follow whichever package.json lies above the state folder.
    save(home, "package.json", r#"{"type":"module"}"#)?;
    for (path, content) in &files {
        save(home, &format!("{folder}/{path}"), content)?;
    }
    Ok(std::path::absolute(home.state_file(FOLDER).join(folder))?)
}

fn files_in<'a>(name: &str, folder: &'a Dir<'_>) -> Vec<(String, &'a [u8])> {
    let files = folder.files().map(|file| (format!("{name}/{}", file.path().display()), file.contents()));
    files.chain(folder.dirs().flat_map(|inner| files_in(name, inner))).collect()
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

#[cfg(test)]
mod tests {
    use include_dir::{DirEntry, File};

    use super::*;

    #[test]
    fn another_build_leaves_the_files_of_a_running_agent_alone() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let [old, new] = [b"old", b"new"].map(|source| {
            let files = [DirEntry::File(File::new("sidewire.ts", source))];
            unpack(&home, "pi", &Dir::new("", &files)).unwrap().join("pi/sidewire.ts")
        });
        assert_eq!([old, new].map(|file| std::fs::read(file).unwrap()), [b"old", b"new"]);
    }
}
