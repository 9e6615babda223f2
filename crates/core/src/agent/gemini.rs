//! Gemini CLI. It labels no request, and names its session only to Code Assist.

use http::HeaderMap;

use super::profile::{DirectoryLabel, Instructions, Profile, Signs, Thread};
use super::tools::{Parameter, Tool};
use super::{Purpose, helper};
use crate::cause::Cause;
use crate::dialect::request::{Kind, Request};

const SUMMARISER: &str = "You are a specialized system component responsible for distilling chat history";
const CONTEXT: &str = "<session_context>\nThis is the Gemini CLI.";
const LEADERS: [&str; 3] =
    ["You are Gemini CLI", "You are an interactive CLI agent", "You are a non-interactive CLI agent"];

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["GeminiCLI"], are_imitated: false },
    is_known_by_launch: true,
    thread: Some(thread),
    purpose,
    directory_label: Some(DirectoryLabel {
        text: r"\n- **Workspace Directories:**\n  - ",
        kind: Kind::User,
        beside: Some("This is the Gemini CLI."),
    }),
    instructions: Instructions {
        files: &["GEMINI.md"],
        after_name: &[" ---\n"],
        after_content: &["</loaded_context>"],
    },
    tools: &[
        ("read_file", Tool::ReadAfter),
        ("grep_search", Tool::GrepAnyCase),
        ("glob", Tool::Find),
        ("list_directory", Tool::List),
    ],
    parameters: &[
        (Parameter::NumberedFile, "file_path"),
        (Parameter::FirstLine, "start_line"),
        (Parameter::LastLine, "end_line"),
        (Parameter::Folder, "dir_path"),
        (Parameter::Glob, "include_pattern"),
        (Parameter::Context, "context"),
        (Parameter::Limit, "total_max_matches"),
    ],
    remedies: &[(
        &[Cause::Model],
        "Choose one model with `/model` before the first prompt, since Auto picks one anew for each prompt.",
    )],
    forks: true,
    fork_would_ask: true,
    ..Profile::PLAIN
};

fn thread(_: &HeaderMap, request: &Request) -> Thread {
    Thread::shared_by(request.api.conventions().fields.user(&request.fields), is_subagent(request))
}

fn purpose(_: &HeaderMap, request: &Request) -> Purpose {
    if is_subagent(request) {
        Purpose::Subagent
    } else if is_turn(request) {
        Purpose::Main
    } else if helper::system_opens_with(request, SUMMARISER) {
        Purpose::Compaction
    } else {
        Purpose::Auxiliary
    }
}

/// Every subagent ends by calling this, also one that the user has defined.
fn is_subagent(request: &Request) -> bool {
    helper::declares(request, "complete_task")
}

/// Its helpers declare no function. Some have its system prompt, and others its history, but none has both.
fn is_turn(request: &Request) -> bool {
    let opens_session = || request.history.first().is_some_and(|item| item.words().starts_with(CONTEXT));
    match request.declares_tools() {
        true => request.tools.iter().any(|tool| tool.json.object().get("name").is_some()),
        false => LEADERS.iter().any(|it| helper::system_opens_with(request, it)) && opens_session(),
    }
}
