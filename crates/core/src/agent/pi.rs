//! Pi.

use super::profile::{DirectoryLabel, Instructions, Profile, Signs};
use super::tools::{Parameter, Report, Tool};
use super::{Purpose, helper};
use crate::cause::Cause;
use crate::dialect::request::Request;

const DIRECTORY: &str = "<cwd>";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["pi/", "pi ("], are_imitated: true },
    purpose: |_, request| helper::purpose(request, is_summary).unwrap_or(Purpose::Main),
    directory_label: DirectoryLabel::in_system(DIRECTORY),
    instructions: Instructions {
        files: &[],
        after_name: &["\">"],
        after_content: &["</project_instructions>", DIRECTORY],
    },
    tools: &[
        ("read", Tool::Read),
        ("grep", Tool::Grep(Report::Lines)),
        ("find", Tool::Find),
        ("ls", Tool::List),
        ("bash", Tool::ShellLine("command")),
    ],
    // It names a file by `path`, and is the one agent that shows it without line numbers.
    parameters: &[
        (Parameter::IgnoreCase, "ignoreCase"),
        (Parameter::Context, "context"),
        (Parameter::Glob, "glob"),
        (Parameter::Limit, "limit"),
    ],
    remedies: &[(&[Cause::Expiry], "Set PI_CACHE_RETENTION=long, or compact before a long break.")],
    resend_history: Some("use /aside in Pi, or `sidewire ask`"),
    takes_launch_events: true,
    judges_reads: true,
    warms_itself: true,
    forks: true,
    ..Profile::PLAIN
};

/// An extension may bring a system prompt of its own. The one text then still opens with the flattened history, whose
/// turns are written as `[User]: …`.
fn is_summary(request: &Request) -> bool {
    helper::system_opens_with(request, "You are a context summarization assistant.")
        || helper::sole_text(request).is_some_and(|text| text.starts_with("<conversation>\n["))
}
