//! Claude Code.

use http::HeaderMap;

use super::profile::{Attribution, DirectoryLabel, EnvironmentBlock, Instructions, Profile, Signs};
use super::tools::{Parameter, Report, Tool};
use super::{Purpose, header, helper};
use crate::cause::Cause;
use crate::dialect::request::{Item, Kind, Request};
use crate::endpoint::BETAS;
use crate::wire::json::{Json, Object};

const SESSION: &str = "x-claude-code-session-id";
const SUBAGENT: &str = "x-claude-code-agent-id";
const DIRECTORY: &str = "Primary working directory: ";
const LONG_CONTEXT: &str = "context-1m";
/// Opens the reminder that stands before the question of a `/btw`.
const SIDE_QUESTION: &str = "This is a side question from the user";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[SESSION], clients: &[], are_imitated: true },
    session_header: Some(SESSION),
    subagent_header: Some(SUBAGENT),
    purpose,
    is_batch: |headers| header(headers, "user-agent").is_some_and(|client| client.contains(", sdk-")),
    model,
    account,
    directory_label: DirectoryLabel::in_system(DIRECTORY),
    environment: Some(EnvironmentBlock {
        kind: Kind::System,
        opening: "\"# Environment",
        label: DIRECTORY,
        closing: r"\n\n",
        path: |stated| stated.rsplit_once(" (was /").map_or(&*stated, |(now, _)| now).to_owned(),
    }),
    instructions: Instructions {
        files: &["CLAUDE.md", "CLAUDE.local.md"],
        after_name: &[" ("],
        after_content: &["</system-reminder>", "# currentDate"],
    },
    // It is for Anthropic's billing.
    attribution: Some(Attribution {
        name: "x-anthropic-billing-header",
        single_use: &["cch=", "cc_prev_req="],
        remedy: "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0 when Claude Code talks to a provider other than Anthropic.",
    }),
    single_use_headers: &["x-claude-code-context-compacted", "x-claude-code-prev-tool-durations"],
    conversation_headers: &["x-claude-code-"],
    tools: &[
        ("Read", Tool::Read),
        ("Grep", Tool::Grep(Report::Files)),
        ("Glob", Tool::Find),
        ("LS", Tool::List),
        ("Bash", Tool::ShellLine("command")),
    ],
    parameters: &[
        (Parameter::NumberedFile, "file_path"),
        (Parameter::IgnoreCase, "-i"),
        (Parameter::Context, "-C"),
        (Parameter::Glob, "glob"),
        (Parameter::Limit, "head_limit"),
    ],
    remedies: &[
        (
            &[Cause::ToolsAdded, Cause::ToolsRemoved, Cause::ToolsChanged],
            "Connect MCP servers before the first prompt, and set ENABLE_TOOL_SEARCH=true so that their tools are deferred.",
        ),
        (&[Cause::Expiry], "Set ENABLE_PROMPT_CACHING_1H=1, or run `sidewire warm` before a break."),
    ],
    forks: true,
    ..Profile::PLAIN
};

/// On InvokeModel the betas are in the body.
fn model(headers: &HeaderMap, request: &Request, on_wire: String) -> String {
    let is_long = header(headers, "anthropic-beta").is_some_and(|betas| betas.contains(LONG_CONTEXT))
        || request
            .fields
            .elements(BETAS)
            .iter()
            .filter_map(Json::text)
            .any(|beta| beta.starts_with(LONG_CONTEXT));
    if is_long { on_wire + "[1m]" } else { on_wire }
}

fn account(request: &Request) -> Option<String> {
    let user = request.api.conventions().fields.user(&request.fields)?;
    Object::parse(&user.into()).ok()?.string("account_uuid").filter(|id| !id.is_empty())
}

fn purpose(headers: &HeaderMap, request: &Request) -> Purpose {
    let is_subagent = || {
        headers.contains_key(SUBAGENT)
            || request.system.first().is_some_and(|block| block.mentions("cc_is_subagent=true"))
    };
    let hinted = header(headers, "x-claude-code-request-class").and_then(Purpose::claimed);
    hinted
        .or_else(|| beside_history(request))
        // It never flattens a history to compact it.
        .or_else(|| helper::purpose(request, |_| false))
        .unwrap_or_else(|| if is_subagent() { Purpose::Subagent } else { Purpose::Main })
}

/// A turn marks its newest message. `/btw` and compaction mark the history and leave their own message out.
fn beside_history(request: &Request) -> Option<Purpose> {
    let (last, earlier) = request.history.split_last()?;
    let is_beside =
        last.markers == 0 && last.kind != Kind::System && earlier.iter().any(|item| item.markers > 0);
    is_beside.then(|| if asks_for_summary(last) { Purpose::Compaction } else { Purpose::Auxiliary })
}

/// The instruction is the message's last text. Tool results and the user's prompt may stand before it, and in a side
/// question the last text is the user's.
fn asks_for_summary(message: &Item) -> bool {
    let texts = message.texts();
    let frames_question =
        |text: &String| text.trim_start_matches("<system-reminder>").trim_start().starts_with(SIDE_QUESTION);
    texts.last().is_some_and(|text| text.contains("<summary>"))
        && !texts.iter().rev().take(2).any(frames_question)
}
