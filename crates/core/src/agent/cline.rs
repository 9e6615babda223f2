//! Cline. Only on its own service does it name itself and its session.

use http::HeaderMap;

use super::profile::{DirectoryLabel, Instructions, Profile, Signs, Thread};
use super::tools::{Parameter, Tool};
use super::{Purpose, header, helper};
use crate::dialect::request::{Kind, Request};

/// Its subagents and teammates send the same.
const SESSION: &str = "x-task-id";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["Cline/"], are_imitated: false },
    is_known_by_launch: true,
    thread: Some(|headers, request| {
        Thread::shared_by(header(headers, SESSION).map(str::to_owned), is_subagent(request))
    }),
    purpose,
    directory_label: Some(DirectoryLabel {
        text: ". Working Directory: ",
        kind: Kind::System,
        beside: Some("<env>"),
    }),
    instructions: Instructions { files: &[".clinerules"], after_name: &[], after_content: &[] },
    conversation_headers: &[SESSION],
    tools: &[
        ("read_files", Tool::ReadEach("files")),
        ("search_codebase", Tool::GrepEach("queries")),
        ("run_commands", Tool::ShellLines("commands")),
    ],
    parameters: &[(Parameter::FirstLine, "start_line"), (Parameter::LastLine, "end_line")],
    ..Profile::PLAIN
};

fn purpose(_: &HeaderMap, request: &Request) -> Purpose {
    let is_summary =
        |request: &Request| helper::system_opens_with(request, "Summarize the provided coding session");
    let turn = if is_subagent(request) { Purpose::Subagent } else { Purpose::Main };
    helper::purpose(request, is_summary).unwrap_or(turn)
}

/// A teammate has a team's tools but cannot add to it. A subagent has the system prompt that the model wrote for it.
fn is_subagent(request: &Request) -> bool {
    let leads = ["team_spawn_teammate", "submit_and_exit"].iter().any(|name| helper::declares(request, name));
    let is_led =
        || helper::declares(request, "team_task") || !helper::system_opens_with(request, "You are Cline");
    request.declares_tools() && !leads && is_led()
}
