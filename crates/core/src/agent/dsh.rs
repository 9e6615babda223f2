//! DSH, DeepSeek's harness.

use http::HeaderMap;

use super::profile::{Profile, Signs};
use super::tools::{Report, Tool};
use super::{Purpose, helper};
use crate::dialect::request::Request;

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["deepseek-harness/"], are_imitated: false },
    session_header: Some("x-deepseek-harness-session-id"),
    purpose,
    conversation_headers: &["x-deepseek-harness-"],
    tools: &[("read", Tool::Read), ("grep", Tool::Grep(Report::Lines)), ("glob", Tool::Find)],
    takes_launch_events: true,
    judges_reads: true,
    // The plug-in leaves out thinking that is bound to portable history, which would otherwise be needed for good.
    mended_refusal: Some("bound to a different conversation"),
    ..Profile::PLAIN
};

fn purpose(headers: &HeaderMap, request: &Request) -> Purpose {
    if headers.contains_key("x-deepseek-harness-compact") {
        return Purpose::Compaction;
    }
    helper::purpose(request, |_| false).unwrap_or(Purpose::Main)
}
