//! The requests that an agent makes for itself, such as titles and flattened summaries.
//!
//! They quote the user, so they are told by their frame, and never by what a prompt mentions.

use super::{Purpose, location};
use crate::dialect::request::{Item, Kind, Request};

/// The purpose of a helper, which has a system prompt of its own, with no tools and no working directory. `None` for a
/// turn.
pub fn purpose(request: &Request, is_summary: fn(&Request) -> bool) -> Option<Purpose> {
    let is_turn = request.declares_tools()
        || request.parent().is_some()
        || request.has_reply_after(0)
        || system(request).any(|item| location::stated(item).is_some());
    (!is_turn).then(|| if is_summary(request) { Purpose::Compaction } else { Purpose::Auxiliary })
}

fn system(request: &Request) -> impl Iterator<Item = &Item> {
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
