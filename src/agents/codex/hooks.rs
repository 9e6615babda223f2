//! sidewire's hooks, as a `-c` value. Codex adds them to those in the user's files.

use std::ffi::OsString;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sidewire_os::IS_WINDOWS;

use super::{OVERRIDE, overridden};
use crate::agents::arguments;
use crate::agents::claude::hook::{self, Shell};
use crate::agents::settings::merge;

/// What it calls the place of hooks that came as flags.
const SOURCE: &str =
    if IS_WINDOWS { r"C:\<session-flags>\config.toml" } else { "/<session-flags>/config.toml" };

/// It takes the place of any hooks among `args`, and so has them too. Only ours are marked as trusted.
pub(super) fn flag(args: &[OsString], is_interactive: bool) -> Result<String> {
    let mut flags = json!({"hooks": {}});
    arguments::values(args, OVERRIDE).into_iter().for_each(|flag| merge(&mut flags, overridden(flag)));
    let mut hooks = flags["hooks"].take();
    let stop = is_interactive.then_some(("Stop", "stop", "hook --hint key"));
    for (event, label, words) in [("UserPromptSubmit", "user_prompt_submit", "hook")].into_iter().chain(stop)
    {
        let ours = hook::optional(words, Shell::Users)?;
        let mut groups = hooks[event].as_array().cloned().unwrap_or_default();
        let key = format!("{SOURCE}:{label}:{}:0", groups.len());
        groups.push(ours.clone());
        merge(&mut hooks, json!({event: groups, "state": {key: {"trusted_hash": hash(label, &ours)}}}));
    }
    Ok(format!("hooks={}", toml::Value::try_from(hooks)?))
}

/// As Codex records a hook that the user has reviewed. Should that change, it asks the user to review ours.
fn hash(event: &str, group: &Value) -> String {
    let mut identity = group.clone();
    (identity["event_name"], identity["hooks"][0]["async"]) = (event.into(), false.into());
    identity.sort_all_objects();
    let digest = Sha256::digest(identity.to_string());
    digest.iter().fold("sha256:".into(), |hash, byte| format!("{hash}{byte:02x}"))
}
