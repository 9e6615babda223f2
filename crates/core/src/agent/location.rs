//! What an agent says about where it works.

use std::path::Path;

use http::HeaderMap;
use memchr::memmem;

use super::profile::EnvironmentBlock;
use super::{Agent, profiles, prompt};
use crate::dialect::request::{Item, Request};
use crate::wire::json::Json;

/// A larger item is not searched for an environment block.
const LARGEST_BLOCK: usize = 256 << 10;
/// How many history entries may come before the first such block.
const OPENING: usize = 12;

/// The roots of the repositories that the turn works in. They are outside any prompt text, but a root is not the
/// working directory, and outside a repository there is none.
pub fn workspaces(agent: Option<Agent>, headers: &HeaderMap, request: &Request) -> Vec<String> {
    agent.map(|agent| (agent.profile().workspaces)(headers, request)).unwrap_or_default()
}

/// The working directory in the agent's newest environment block. Only a text that the block opens counts: the agent
/// puts a heading of its own before whatever it takes from a project's files.
pub fn environment(agent: Option<Agent>, request: &Request) -> Option<String> {
    let EnvironmentBlock { kind, opening, label, closing, path } = agent?.profile().environment.as_ref()?;
    let items = request.history.iter().rev().filter(|item| item.kind == *kind);
    let mut searched = items.map(|item| item.json.bytes()).filter(|bytes| bytes.len() <= LARGEST_BLOCK);
    let stated = searched.find_map(|bytes| {
        // Inside a string a quote is escaped.
        let mut starts = memmem::rfind_iter(bytes, opening).filter(|&at| !bytes[..at].ends_with(b"\\"));
        starts.find_map(|at| {
            let text = &bytes[at + 1..];
            let end = memchr::memchr_iter(b'"', text).find(|&end| !text[..end].ends_with(b"\\"))?;
            let block = &text[..memmem::find(&text[..end], closing.as_bytes()).unwrap_or(end)];
            path_at(&block[memmem::find(block, label.as_bytes())? + label.len()..], label)
        })
    });
    stated.map(path)
}

/// The working directory in the agent's own environment block. It may name a project, and is never a root for tools:
/// a project's files can influence any text.
pub fn directory(request: &Request) -> Option<String> {
    opening(request).find_map(stated)
}

/// The items in which an agent first says where it is.
pub(super) fn opening(request: &Request) -> impl Iterator<Item = &Item> {
    let items = request.system.iter().chain(request.history.iter().take(OPENING));
    items.filter(|item| item.json.bytes().len() <= LARGEST_BLOCK)
}

/// The working directory that `item` states in any agent's words.
pub(super) fn stated(item: &Item) -> Option<String> {
    let labels = profiles().filter_map(|profile| profile.directory_label.as_ref());
    labels
        .filter(|label| label.kind == item.kind && label.beside.is_none_or(|text| item.mentions(text)))
        .find_map(|label| labelled_path(item.json.bytes(), label.text))
}

fn labelled_path(bytes: &[u8], label: &str) -> Option<String> {
    let mut paths = memmem::find_iter(bytes, label.as_bytes())
        .filter_map(|at| Some((at, path_at(&bytes[at + label.len()..], label)?)));
    // Some agents put the project's instruction files before their block, and others after it.
    let first = paths.next();
    let mut candidates = [paths.last(), first].into_iter().flatten();
    candidates.find(|&(at, _)| !prompt::ends_in_instruction_file(&bytes[..at])).map(|(_, path)| path)
}

/// The absolute path at the start of `escaped`, the rest of a JSON string. It ends before another `label`, or a text
/// full of labels would be read once for each.
fn path_at(escaped: &[u8], label: &str) -> Option<String> {
    let escaped = escaped.strip_prefix(br"\n").unwrap_or(escaped);
    let (closing, mut end) = (if label.ends_with('`') { "`" } else { label }, 0);
    while !matches!(escaped.get(end..)?, [b'"', ..] | [b'\\', b'n' | b'r', ..] | [b'<', b'/', ..] | [])
        && !escaped[end..].starts_with(closing.as_bytes())
    {
        end += if escaped[end] == b'\\' { 2 } else { 1 };
    }
    let path = Json::from_escaped(&escaped[..end]).text()?.into_owned();
    (Path::new(&path).is_absolute() && path.len() <= 4096).then_some(path)
}
