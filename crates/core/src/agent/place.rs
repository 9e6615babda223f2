//! What Claude Code and Codex say about where they work, since both can leave the folder that they were started in.

use http::HeaderMap;
use memchr::memmem;

use super::{Agent, LARGEST_BLOCK, codex_metadata, path_at};
use crate::dialect::request::{Kind, Request};

/// The roots of the repositories that Codex's turn works in. They are outside any prompt text, but a root is not the
/// working directory, and outside a repository there is none.
pub fn workspaces(agent: Option<Agent>, headers: &HeaderMap, request: &Request) -> Vec<String> {
    if agent != Some(Agent::Codex) {
        return Vec::new();
    }
    let workspaces = codex_metadata(headers, request).object("workspaces");
    workspaces.members().filter_map(|(path, _)| Some(path.text()?.into_owned())).collect()
}

/// The working directory in the agent's newest environment block. Only a text that the block opens counts: the agent
/// puts a heading of its own before whatever it takes from a project's files.
pub fn environment(agent: Option<Agent>, request: &Request) -> Option<String> {
    let (kind, opening, label, closing) = match agent? {
        Agent::Codex => (Kind::User, "\"<environment_context>", "<cwd>", "</environment_context>"),
        Agent::Claude => (Kind::System, "\"# Environment", "Primary working directory: ", r"\n\n"),
        Agent::Pi | Agent::OpenCode | Agent::Dsh => return None,
    };
    let items = request.history.iter().rev().filter(|item| item.kind == kind);
    let path = items.map(|item| item.json.bytes()).filter(|bytes| bytes.len() <= LARGEST_BLOCK).find_map(
        |bytes| {
            // Inside a string a quote is escaped.
            let mut starts = memmem::rfind_iter(bytes, opening).filter(|&at| !bytes[..at].ends_with(b"\\"));
            starts.find_map(|at| {
                let text = &bytes[at + 1..];
                let end = memchr::memchr_iter(b'"', text).find(|&end| !text[..end].ends_with(b"\\"))?;
                let block = &text[..memmem::find(&text[..end], closing.as_bytes()).unwrap_or(end)];
                path_at(&block[memmem::find(block, label.as_bytes())? + label.len()..], label)
            })
        },
    )?;
    Some(match kind {
        Kind::System => path.rsplit_once(" (was /").map_or(&*path, |(now, _)| now).to_owned(),
        _ => [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")]
            .into_iter()
            .fold(path, |path, (entity, plain)| path.replace(entity, plain)),
    })
}
