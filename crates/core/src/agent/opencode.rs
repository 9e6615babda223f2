//! OpenCode.

use super::profile::{DirectoryLabel, Instructions, Profile, Signs};
use super::tools::{Parameter, Report, Tool};
use super::{Purpose, helper};
use crate::cause::Cause;
use crate::dialect::request::Request;

const SESSION: &str = "x-opencode-session-id";
const PARENT: &str = "x-opencode-parent-session-id";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[SESSION], clients: &["opencode"], are_imitated: false },
    session_header: Some(SESSION),
    parent_header: Some(PARENT),
    purpose: |headers, request| purpose(request, headers.contains_key(PARENT)),
    directory_label: DirectoryLabel::in_system("Working directory: "),
    instructions: Instructions { files: &[], after_name: &[], after_content: &["<env>"] },
    conversation_headers: &["x-opencode-"],
    tools: &[
        ("read", Tool::Read),
        ("grep", Tool::Grep(Report::Lines)),
        ("glob", Tool::Find),
        ("list", Tool::List),
    ],
    parameters: &[
        (Parameter::NumberedFile, "filePath"),
        (Parameter::Glob, "include"),
        (Parameter::Limit, "limit"),
    ],
    remedies: &[(&[Cause::Pruning], "Set compaction.prune to false in opencode.json.")],
    takes_launch_events: true,
    forks: true,
    ..Profile::PLAIN
};

pub(super) fn purpose(request: &Request, is_subagent: bool) -> Purpose {
    helper::purpose(request, is_summary).unwrap_or(if is_subagent {
        Purpose::Subagent
    } else {
        Purpose::Main
    })
}

/// The user can replace the summariser's system prompt. Its one text is the flattened history, after at most a line
/// that introduces it.
fn is_summary(request: &Request) -> bool {
    let opens_with_history = |text: String| {
        text.lines().filter(|line| !line.is_empty()).take(2).any(|line| line.starts_with("<conversation>"))
    };
    helper::system_opens_with(request, "You are a context summarization agent.")
        || helper::sole_text(request).is_some_and(opens_with_history)
}
