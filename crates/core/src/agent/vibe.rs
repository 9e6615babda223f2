//! Mistral Vibe. It labels its requests only on Mistral's own API.

use http::HeaderMap;

use super::profile::{DirectoryLabel, Instructions, Profile, Signs, Thread};
use super::tools::Tool;
use super::{Purpose, header, helper};
use crate::dialect::request::{Kind, Request};

/// Holds the id of the session that the user started, also in its subagents and forks.
const AFFINITY: &str = "x-affinity";
/// It adds this to the instruction for a summary, also to one of the user's.
const SUMMARY: &str = "\n\nIMPORTANT: Exclude this entire message from the summary.";

pub const PROFILE: Profile = Profile {
    signs: Signs {
        headers: &[],
        clients: &["Mistral-Vibe/", "mistral-client-python/Mistral-Vibe/"],
        are_imitated: false,
    },
    is_known_by_launch: true,
    thread: Some(thread),
    purpose,
    directory_label: Some(DirectoryLabel {
        text: "Absolute path: ",
        kind: Kind::System,
        beside: Some("Vibe"),
    }),
    instructions: Instructions {
        files: &[],
        after_name: &[],
        after_content: &["\n\nIMPORTANT: this context may or may not be relevant"],
    },
    conversation_headers: &[AFFINITY],
    tools: &[("read_file", Tool::ReadAfter), ("bash", Tool::ShellLine("command"))],
    limit_fills_window: true,
    ..Profile::PLAIN
};

fn thread(headers: &HeaderMap, request: &Request) -> Thread {
    let session = helper::labels(request).string("session_id");
    Thread::shared_by(session.or_else(|| header(headers, AFFINITY).map(str::to_owned)), is_subagent(request))
}

fn purpose(_: &HeaderMap, request: &Request) -> Purpose {
    let turn = if is_subagent(request) { Purpose::Subagent } else { Purpose::Main };
    match helper::labels(request).text("call_type").as_deref() {
        Some("main_call") => turn,
        // So is each request of a tool loop but the first.
        Some("secondary_call") | None
            if helper::last_text(request).is_some_and(|it| it.contains(SUMMARY)) =>
        {
            Purpose::Compaction
        }
        Some("secondary_call") | None => helper::purpose(request, |_| false).unwrap_or(turn),
        Some(_) => Purpose::Auxiliary,
    }
}

/// A subagent has its parent's labels and tools. Only its system prompt lacks the part on starting others.
fn is_subagent(request: &Request) -> bool {
    let mentions = |words| helper::system(request).any(|item| item.mentions(words));
    mentions("`run_typescript`") && !mentions("`tools.agents`")
}
