//! Loads the plug-in that gives Claude Code `/aside`, and notices if it has not.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use sidewire_api::Home;
use sidewire_os::process::Variables;

use crate::agents::settings::variable;
use crate::background;
use crate::launch::plugin;

/// Versions that know no such plug-in ignore the variable, where `--plugin-dir` would show an error.
const FOLDERS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
/// The plug-in sets this once it has its command.
const LOADED: &str = "SIDEWIRE_PANE";
/// A module may import only from inside its plug-in, so that has to hold the shared folder too.
const MANIFESTS: [(&str, &str); 2] = [
    (
        ".claude-plugin/plugin.json",
        r#"{"name":"sidewire","description":"Side questions that the agent never sees, and notices of cache misses"}"#,
    ),
    ("hooks/hooks.json", r#"{"modules":["../claude/sidewire.ts"]}"#),
];

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/claude");

/// The variables that load it beside the user's own.
pub(super) fn variables(home: &Home, original: &Variables) -> Result<Variables> {
    let folder = plugin::unpack_with(home, "claude", &FILES, &MANIFESTS)?;
    let users = variable(original, FOLDERS).into_iter().flat_map(std::env::split_paths);
    let folders = std::env::join_paths(users.chain([folder]))?;
    Ok(Variables::from([
        (FOLDERS.into(), folders.to_string_lossy().into_owned()),
        ("SIDEWIRE_BIN".into(), background::executable()?.to_string_lossy().into_owned()),
    ]))
}

/// For a hook of a session that should have the plug-in: what to say if it has not.
pub fn absence() -> Option<String> {
    let text = "/aside is not available, since this Claude Code is too old or may not load the plug-in. `sidewire ask` in another terminal works.";
    std::env::var_os(LOADED).is_none().then(|| text.into())
}
