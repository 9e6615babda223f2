//! Hands a discussion to the agent through its host, so that it enters the host's history. The wire is never edited
//! for it, and no turn is started.

use hashlink::{LinkedHashMap, LruCache};
use sidewire_api::display::inert;
use sidewire_api::{AskEvent, Discussion};

use crate::id::{AsideId, SessionId};

const SESSIONS: usize = 1000;
/// The letters of our frame's name, and of the one that Claude Code puts around it.
const TAGS: [&str; 2] = ["sideconversation", "systemreminder"];
const FRAME: &str = "The user discussed this in a side conversation and brings it back as context. It is no new task by itself.";

/// The texts that wait for the next prompt of each session whose host has a prompt hook, by their asides' ids.
pub struct Mailboxes(LruCache<SessionId, LinkedHashMap<AsideId, String>>);

impl Default for Mailboxes {
    fn default() -> Self {
        Self(LruCache::new(SESSIONS))
    }
}

impl Mailboxes {
    /// Empties a session's mailbox. A session has one from its hook's first call on.
    pub fn collect(&mut self, session: SessionId) -> Vec<String> {
        self.0.insert(session, LinkedHashMap::new()).into_iter().flatten().map(|(_, text)| text).collect()
    }

    /// False if the session has no mailbox. An aside that is sent back twice arrives once, in its later form.
    pub fn post(&mut self, session: &SessionId, aside: &AsideId, text: &str) -> bool {
        self.0.peek_mut(session).map(|waiting| waiting.insert(aside.clone(), text.into())).is_some()
    }
}

/// The discussion as the agent gets it.
pub fn framed(log: &[AskEvent]) -> String {
    let mut discussion = Discussion::default();
    log.iter().for_each(|event| discussion.apply(event.clone()));
    // Made inert first, or a host that does so later would join the halves of a tag.
    let text = without_frame_tags(&inert(&discussion.markdown()));
    format!("<side-conversation>\n{FRAME}\n\n{text}</side-conversation>")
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
