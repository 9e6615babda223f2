//! Kilo, which is built on OpenCode.
//!
//! On OpenAI it has OpenCode's user agent, so its plug-in labels each request with the session.

use super::opencode;
use super::profile::{Profile, Signs};
use crate::cause::Cause;

const PARENT: &str = "x-parent-session-id";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &["x-kilocode-taskid"], clients: &["kilo/", "Kilo-Code/"], are_imitated: false },
    session_header: None,
    parent_header: Some(PARENT),
    purpose: |headers, request| opencode::purpose(request, headers.contains_key(PARENT)),
    conversation_headers: &["x-kilocode-taskid", "x-kilocode-parent-"],
    remedies: &[(&[Cause::Pruning], "Set compaction.prune to false in kilo.json.")],
    ..opencode::PROFILE
};
