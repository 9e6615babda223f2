//! The frame in which a discussion enters the host's history. The wire is never edited for it.

use sidewire_api::display::inert;

/// The letters of our frame's name, and of the one that Claude Code puts around it.
const TAGS: [&str; 2] = ["sideconversation", "systemreminder"];
const FRAME: &str = "The user discussed this in a side conversation and brings it back as context. It is no new task by itself.";

/// A discussion, or what the user has made of it, as the agent gets it.
pub fn framed(markdown: &str) -> String {
    // Made inert first, or a host that does so later would join the halves of a tag.
    let text = without_frame_tags(&inert(markdown.trim_end()));
    format!("<side-conversation>\n{FRAME}\n\n{text}\n</side-conversation>")
}

/// Escapes the bracket of whatever a model could read as one of the [`TAGS`], however it is spaced or cased.
fn without_frame_tags(text: &str) -> String {
    let mut pieces = text.split('<');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |escaped, piece| {
        let letters = || piece.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase());
        let is_tag = TAGS.iter().any(|tag| letters().take(tag.len()).eq(tag.chars()));
        escaped + if is_tag { "&lt;" } else { "<" } + piece
    })
}
