//! Codex.

use http::HeaderMap;

use super::profile::{DirectoryLabel, EnvironmentBlock, Instructions, Profile, Signs};
use super::tools::Tool;
use super::{Purpose, header};
use crate::cause::Cause;
use crate::dialect::fields::client_notes;
use crate::dialect::request::{Kind, Request};
use crate::wire::json::{Json, Object};

const METADATA: &str = "x-codex-turn-metadata";
/// On a socket, the headers that vary by request are in the body, under this prefix.
const HEADER_IN_BODY: &str = "ws_request_header_";
const DIRECTORY: &str = "<cwd>";

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[METADATA], clients: &["codex"], are_imitated: true },
    // Subagents share `session-id` with their parent, but not this.
    session_header: Some("thread-id"),
    parent_header: Some("x-codex-parent-thread-id"),
    purpose,
    is_batch: |headers| {
        header(headers, "originator").is_some_and(|it| it == "codex_exec" || it.contains("sdk"))
    },
    directory_label: Some(DirectoryLabel {
        text: DIRECTORY,
        kind: Kind::User,
        beside: Some("<environment_context>"),
    }),
    environment: Some(EnvironmentBlock {
        kind: Kind::User,
        opening: "\"<environment_context>",
        label: DIRECTORY,
        closing: "</environment_context>",
        path: without_entities,
    }),
    workspaces,
    instructions: Instructions {
        files: &[],
        after_name: &[" instructions for "],
        after_content: &["</INSTRUCTIONS>"],
    },
    conversation_headers: &["x-codex-", "x-openai-subagent", "x-openai-internal-"],
    headers_in_body,
    tools: &[
        ("exec_command", Tool::ShellLine("cmd")),
        ("shell_command", Tool::ShellLine("command")),
        ("shell", Tool::ShellWords("command")),
        ("exec", Tool::Script),
    ],
    remedies: &[
        (&[Cause::Expiry], "Run /compact before a long break, or `sidewire warm` before a short one."),
        (
            &[Cause::UncachedSummary],
            "Start a new session with /new for a new task, so that fewer summaries are needed.",
        ),
    ],
    forks: true,
    ..Profile::PLAIN
};

fn metadata(headers: &HeaderMap, request: &Request) -> Object {
    // On a socket the header describes only the first request, so the body's copy comes first.
    let in_body = client_notes(request).string(METADATA);
    let text = in_body.or_else(|| header(headers, METADATA).map(str::to_owned)).unwrap_or_default();
    Object::parse(&text.into()).unwrap_or_default()
}

fn purpose(headers: &HeaderMap, request: &Request) -> Purpose {
    let metadata = metadata(headers, request);
    match (metadata.text("request_kind").as_deref(), metadata.text("thread_source").as_deref()) {
        (Some("prewarm"), _) => Purpose::Warm,
        (Some("compaction"), _) => Purpose::Compaction,
        (Some("turn") | None, Some("subagent")) => Purpose::Subagent,
        (Some("turn") | None, Some("user") | None) if headers.contains_key("x-openai-subagent") => {
            Purpose::Subagent
        }
        (Some("turn") | None, Some("user") | None) => Purpose::Main,
        _ => Purpose::Auxiliary,
    }
}

fn workspaces(headers: &HeaderMap, request: &Request) -> Vec<String> {
    let workspaces = metadata(headers, request).object("workspaces");
    workspaces.members().filter_map(|(path, _)| Some(path.text()?.into_owned())).collect()
}

fn without_entities(path: String) -> String {
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")]
        .into_iter()
        .fold(path, |path, (entity, plain)| path.replace(entity, plain))
}

fn headers_in_body(request: &Request) -> Vec<(String, String)> {
    let as_header = |(key, value): (&Json, &Json)| {
        let key = key.text()?;
        let name = key.strip_prefix(HEADER_IN_BODY).map(|name| name.replace('_', "-"));
        let name =
            name.or((key == METADATA).then(|| key.to_string())).filter(|name| name.starts_with("x-"))?;
        Some((name, value.text()?.into_owned()))
    };
    client_notes(request).members().filter_map(as_header).collect()
}
