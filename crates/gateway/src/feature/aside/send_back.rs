//! Hands a discussion to the agent through its host, so that it enters the host's own history. The wire is never
//! edited for it, and no turn is started.

use std::collections::VecDeque;
use std::sync::Mutex;

use sidewire_api::display::inert;
use sidewire_api::{Discussion, LaunchEvent, SentBack};
use sidewire_core::agent::Agent;

use super::{Aside, Owner};
use crate::state::{State, lock};

const SESSIONS: usize = 1000;
/// The letters of our frame's name, and of the one that Claude Code puts around it.
const TAGS: [&str; 2] = ["sideconversation", "systemreminder"];
const FRAME: &str = "The user discussed this in a side conversation and brings it back as context. It is no new task by itself.";

/// What waits for the next prompt of each session whose host has a prompt hook. Least recently prompted first.
#[derive(Default)]
pub struct Mailboxes(Mutex<VecDeque<Mailbox>>);

struct Mailbox {
    session: String,
    /// Each text with its aside's id.
    waiting: Vec<(String, String)>,
}

impl Mailboxes {
    /// Empties a session's mailbox. A session has one from its hook's first call on.
    pub fn collect(&self, session: String) -> Vec<String> {
        let mut all = lock(&self.0);
        let old = all.iter().position(|mailbox| mailbox.session == session).and_then(|at| all.remove(at));
        if all.len() == SESSIONS {
            all.pop_front();
        }
        all.push_back(Mailbox { session, waiting: Vec::new() });
        old.into_iter().flat_map(|mailbox| mailbox.waiting).map(|(_, text)| text).collect()
    }

    /// An aside that is sent back twice arrives once, in its later form.
    fn post(&self, session: &str, aside: &str, text: &str) -> bool {
        let mut all = lock(&self.0);
        let Some(mailbox) = all.iter_mut().rfind(|mailbox| mailbox.session == session) else { return false };
        mailbox.waiting.retain(|(id, _)| id != aside);
        mailbox.waiting.push((aside.into(), text.into()));
        true
    }
}

/// The discussion as the agent gets it.
pub fn framed(aside: &Aside) -> String {
    let mut discussion = Discussion::default();
    aside.log.borrow().iter().for_each(|event| discussion.apply(event.clone()));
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

pub fn send_back(state: &State, aside: &Aside) -> SentBack {
    let text = framed(aside);
    let Owner { session, launch, .. } = lock(&aside.inner).owner.clone();
    let delivered = session.is_some_and(|session| {
        let plugged_in = launch.filter(|id| {
            state
                .launches
                .get(id)
                .is_some_and(|launch| Agent::named(&launch.agent).is_some_and(Agent::has_plugin))
        });
        match plugged_in {
            Some(id) => state.launches.tell(&id, LaunchEvent::SendBack { session, text: text.clone() }),
            None => state.mailboxes.post(&session, &aside.id, &text),
        }
    });
    SentBack { delivered, text }
}
