//! The requests that an agent makes for itself, such as titles and flattened summaries.
//!
//! They quote the user, so they are told by their frame, and never by what a prompt mentions.

use super::{Purpose, location};
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::json::Object;

/// How many entries are read from each that holds some words. A history may be nothing but such entries.
const FOLLOWING: usize = 16;

/// The purpose of a helper, which has a system prompt of its own, with no tools and no working directory. `None` for a
/// turn.
pub fn purpose(request: &Request, is_summary: fn(&Request) -> bool) -> Option<Purpose> {
    let is_turn = request.declares_tools()
        || request.parent().is_some()
        || request.has_reply_after(0)
        || system(request).any(|item| location::stated(item).is_some());
    (!is_turn).then(|| if is_summary(request) { Purpose::Compaction } else { Purpose::Auxiliary })
}

pub fn system(request: &Request) -> impl Iterator<Item = &Item> {
    location::opening(request).filter(|item| item.kind == Kind::System)
}

pub fn system_opens_with(request: &Request, start: &str) -> bool {
    system(request).any(|item| item.words().starts_with(start))
}

/// The text of a request whose dialogue is one text. A request for a title has the user's prompt as a second.
pub fn sole_text(request: &Request) -> Option<String> {
    let mut texts = request.history.iter().filter(|item| item.kind.is_dialogue()).flat_map(Item::texts);
    texts.next().filter(|_| texts.next().is_none())
}

/// The first text of the system prompt.
pub fn system_text(request: &Request) -> Option<String> {
    system(request).next().map(Item::words)
}

/// The last text of the request, if that is in the user's role.
pub fn last_text(request: &Request) -> Option<String> {
    request.history.last().filter(|item| is_spoken(item))?.texts().pop()
}

/// Some APIs put words of the user's role into one message with tools' results.
fn is_spoken(item: &Item) -> bool {
    item.kind == Kind::User || (item.kind == Kind::ToolResult && item.mentions(r#""role":"user""#))
}

/// For each text in the user's role that holds `words`: that text, and those between it and the model's next reply.
pub fn texts_from<'a>(request: &'a Request, words: &'a str) -> impl Iterator<Item = Vec<String>> {
    let holding = request.history.iter().enumerate().filter(|(_, it)| is_spoken(it) && it.mentions(words));
    holding.filter_map(move |(at, _)| {
        let texts = request.history[at..]
            .iter()
            .take(FOLLOWING)
            .take_while(|item| is_spoken(item))
            .flat_map(Item::texts);
        Some(Vec::from_iter(texts.skip_while(|text| !text.contains(words)))).filter(|it| !it.is_empty())
    })
}

/// Whether it declares a tool of this name. No declaration is parsed: inside a text, a quote would be escaped.
pub fn declares(request: &Request, name: &str) -> bool {
    let quoted = format!(r#":"{name}""#);
    let finder = memchr::memmem::Finder::new(&quoted);
    request.tools.iter().any(|tool| finder.find(tool.json.bytes()).is_some())
}

/// What the agent tells its maker about the request.
pub fn labels(request: &Request) -> Object {
    request.fields.object("metadata")
}
