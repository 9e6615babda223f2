//! Qwen Code. It labels its requests only at Alibaba's hosts; elsewhere their frame tells.

use http::HeaderMap;

use super::profile::{DirectoryLabel, Instructions, Profile, Signs, Thread};
use super::tools::{Parameter, Tool};
use super::{Purpose, helper};
use crate::dialect::request::{Kind, Request};

/// Stands between the session and the number of the prompt, in the id of a turn.
const OF_TURN: &str = "########";
const SUMMARISER: &str =
    "You are the component that summarizes a conversation when its context window is about to overflow.";
const SUGGESTION: &str = "[SUGGESTION MODE: Suggest what the user might naturally type next.]\n\nFIRST: ";
const FORK: &str = "<fork-boilerplate>\nSTOP. READ THIS FIRST.";
/// The system prompts of the agents that keep its memory and skills.
const KEEPERS: [&str; 4] = [
    "You are now acting as the managed memory",
    "You are performing a managed memory",
    "You are saving one explicit durable memory",
    "You are reviewing this conversation to extract reusable skills",
];

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["QwenCode/"], are_imitated: false },
    is_known_by_launch: true,
    thread: Some(thread),
    purpose,
    directory_label: Some(DirectoryLabel {
        text: "I'm currently working in the directory: ",
        kind: Kind::User,
        beside: Some("This is the Qwen Code."),
    }),
    instructions: Instructions {
        files: &["QWEN.md"],
        after_name: &[" ---\n"],
        after_content: &[".md ---\n\n"],
    },
    tools: &[
        ("read_file", Tool::ReadAfter),
        ("grep_search", Tool::GrepAnyCase),
        ("glob", Tool::Find),
        ("list_directory", Tool::List),
        ("run_shell_command", Tool::ShellLine("command")),
    ],
    parameters: &[
        (Parameter::NumberedFile, "file_path"),
        (Parameter::Glob, "glob"),
        (Parameter::Limit, "limit"),
    ],
    ..Profile::PLAIN
};

fn thread(_: &HeaderMap, request: &Request) -> Thread {
    let labels = helper::labels(request);
    let session = labels.string("sessionId");
    match labels.string("promptId") {
        Some(id) => Thread { session, subagent: subagent(&id).map(str::to_owned), is_shared: false },
        None => Thread::shared_by(session, is_subagent(request) && !is_helper(request)),
    }
}

/// From `SESSION#AGENT#NUMBER`. Those that keep its memory work for the conversation itself.
fn subagent(prompt_id: &str) -> Option<&str> {
    prompt_id.split('#').nth(1).filter(|agent| !agent.is_empty() && !agent.starts_with("managed-"))
}

fn purpose(_: &HeaderMap, request: &Request) -> Purpose {
    // A compaction that a turn sets off has that turn's id.
    let asks_for_summary = |text: String| text.starts_with(SUMMARISER) && text.contains("<state_snapshot>");
    if helper::system_opens_with(request, SUMMARISER)
        || helper::last_text(request).is_some_and(asks_for_summary)
    {
        return Purpose::Compaction;
    }
    match helper::labels(request).text("promptId") {
        Some(id) if id.starts_with("compress-") => Purpose::Compaction,
        Some(id) if subagent(&id).is_some() => Purpose::Subagent,
        Some(id) if id.contains(OF_TURN) => Purpose::Main,
        Some(id) if id.contains("#managed-") || ["forked_query", "speculation"].contains(&&*id) => {
            Purpose::Auxiliary
        }
        _ if is_helper(request) => Purpose::Auxiliary,
        _ if is_subagent(request) => Purpose::Subagent,
        _ => Purpose::Main,
    }
}

/// Its `/btw` and its titles have no tools, and its classifiers only the one that takes their answer.
fn is_helper(request: &Request) -> bool {
    !request.declares_tools()
        || helper::declares(request, "respond_in_schema")
        || helper::system_text(request).is_some_and(|text| KEEPERS.iter().any(|it| text.starts_with(it)))
        || helper::last_text(request).is_some_and(|text| text.starts_with(SUGGESTION))
}

/// The user can replace the main agent's prompt, or take away its tools, but seldom both.
fn is_subagent(request: &Request) -> bool {
    let is_main =
        ["list_agents", "ask_user_question", "get_goal"].iter().any(|it| helper::declares(request, it))
            || helper::system_opens_with(request, "You are Qwen Code");
    !is_main || helper::texts_from(request, "<fork-boilerplate>").any(|texts| texts[0].starts_with(FORK))
}
