//! Kimi Code. All requests of a session have one id and no label, so their frame tells what they are for.

use http::HeaderMap;

use super::profile::{DirectoryLabel, Instructions, Profile, Signs, Thread};
use super::tools::{Parameter, Report, Tool};
use super::{Purpose, helper};
use crate::dialect::request::Request;

const REMINDER: &str = "<system-reminder>\n";
const SIDE_QUESTION: &str = "This is a side-channel conversation with the user.";
const SUMMARY: &str =
    "You are about to run out of context. Create a handoff summary for the\nmodel that will resume";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["kimi-code-cli/"], are_imitated: false },
    is_known_by_launch: true,
    thread: Some(thread),
    purpose,
    directory_label: DirectoryLabel::in_system("The current working directory is `"),
    instructions: Instructions { files: &[], after_name: &[" -->"], after_content: &["\n```````\n\n"] },
    tools: &[
        ("Read", Tool::Read),
        ("Grep", Tool::Grep(Report::Files)),
        ("Glob", Tool::Find),
        ("Bash", Tool::ShellLine("command")),
    ],
    parameters: &[(Parameter::FirstLine, "line_offset"), (Parameter::Limit, "n_lines")],
    ..Profile::PLAIN
};

fn thread(_: &HeaderMap, request: &Request) -> Thread {
    let fields = request.api.conventions().fields;
    let key = fields.cache_keys().iter().find_map(|(name, _)| request.fields.string(name));
    let session = key.or_else(|| fields.user(&request.fields));
    Thread::shared_by(session, is_subagent(request))
}

fn purpose(_: &HeaderMap, request: &Request) -> Purpose {
    let asks_for_summary =
        |text: String| text.starts_with(SUMMARY) && text.contains("--- This message is a direct task");
    if helper::last_text(request).is_some_and(asks_for_summary) {
        return Purpose::Compaction;
    }
    if helper::texts_from(request, SIDE_QUESTION).any(|texts| frames_question(&texts)) {
        return Purpose::Auxiliary;
    }
    let turn = if is_subagent(request) { Purpose::Subagent } else { Purpose::Main };
    helper::purpose(request, |_| false).unwrap_or(turn)
}

/// Its `/btw` puts a reminder before the question. What follows a prompt of the user's can only be a reminder.
fn frames_question(texts: &[String]) -> bool {
    let is_frame = texts[0].strip_prefix(REMINDER).is_some_and(|text| text.starts_with(SIDE_QUESTION));
    is_frame && texts[1..].iter().any(|text| !text.starts_with(REMINDER))
}

/// One that the user has defined has a prompt of its own, but none of the tools that lead a session.
fn is_subagent(request: &Request) -> bool {
    let leads = ["Agent", "AskUserQuestion", "CreateGoal"].iter().any(|name| helper::declares(request, name));
    request.declares_tools() && !leads
}
