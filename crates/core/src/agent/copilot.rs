//! GitHub Copilot CLI. It labels its requests at every provider, and names its session in a header only at GitHub's.

use http::HeaderMap;

use super::profile::{DirectoryLabel, Profile, Signs, Thread};
use super::tools::{Parameter, Report, Tool};
use super::{Purpose, header, helper};
use crate::dialect::request::Request;

/// Its subagents send the same.
const SESSION: &str = "x-client-session-id";
const INTERACTION: &str = "x-interaction-type";
/// Stands before a path that ends in the session's id, and after the project's instruction files.
const SESSION_FOLDER: &str = "\nSession folder: ";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["copilot/"], are_imitated: false },
    is_known_by_launch: true,
    thread: Some(|headers, request| {
        let session = label(headers, request, SESSION).or_else(|| session_in_prompt(request));
        Thread::shared_by(session, purpose(headers, request) == Purpose::Subagent)
    }),
    purpose,
    directory_label: DirectoryLabel::in_system("* Current working directory: "),
    single_use_headers: &["x-interaction-id", "x-agent-task-id"],
    conversation_headers: &[SESSION, "x-interaction-id", "x-agent-task-id", "x-parent-agent-id"],
    headers_in_body,
    tools: &[
        ("view", Tool::Read),
        ("grep", Tool::Grep(Report::Files)),
        ("rg", Tool::Grep(Report::Files)),
        ("glob", Tool::Find),
    ],
    parameters: &[(Parameter::Lines, "view_range"), (Parameter::Folder, "paths")],
    forks: true,
    fork_would_ask: true,
    ..Profile::PLAIN
};

fn purpose(headers: &HeaderMap, request: &Request) -> Purpose {
    match label(headers, request, INTERACTION).as_deref() {
        Some("conversation-user") => Purpose::Main,
        Some("conversation-subagent") => Purpose::Subagent,
        Some("conversation-compaction") => Purpose::Compaction,
        // The rest of a tool loop has the same label as its `/ask`, which has no tools.
        Some("conversation-agent") | None if request.declares_tools() => Purpose::Main,
        _ => Purpose::Auxiliary,
    }
}

/// A socket's own headers are those of the first request on it.
fn label(headers: &HeaderMap, request: &Request, name: &str) -> Option<String> {
    let in_body = headers_in_body(request).into_iter().find(|(known, _)| known == name);
    in_body.map(|(_, value)| value).or_else(|| header(headers, name).map(str::to_owned))
}

fn headers_in_body(request: &Request) -> Vec<(String, String)> {
    let headers = request.fields.object("headers");
    let all = headers
        .members()
        .filter_map(|(name, value)| Some((name.text()?.to_lowercase(), value.text()?.into())));
    all.filter(|(name, _)| [SESSION, INTERACTION].contains(&name.as_str())).collect()
}

fn session_in_prompt(request: &Request) -> Option<String> {
    let prompt = helper::system(request).filter(|item| item.mentions(SESSION_FOLDER.trim())).last()?.words();
    let folder = prompt.rsplit_once(SESSION_FOLDER)?.1.lines().next()?;
    folder.rsplit(['/', '\\']).next().filter(|id| !id.is_empty()).map(str::to_owned)
}
