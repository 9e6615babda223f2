//! Decides which conversation a request belongs to.
//!
//! A known agent's id is trusted: whatever it sends under that id is one conversation, rewinds and edits included.
//! Without such an id, content decides among the conversations of the same route, session header and directory.

use sidewire_api::random_id;
use sidewire_core::agent::{self, Purpose, Sender, place};
use sidewire_core::dialect::request::Request;
use sidewire_core::wire::digest::Digest;

use super::Place;
use super::conversation::{Conversation, Turn};
use crate::exchange::Head;

/// How many entries are compared to tell an edited history from another conversation's.
const SAMPLES: usize = 16;

/// Who sent a request, and from where.
pub struct Origin<'a> {
    pub head: &'a Head,
    pub sender: Sender,
    /// As the prompt states it.
    pub directory: Option<String>,
    pub place: Place,
}

impl<'a> Origin<'a> {
    /// `reported` is the directory that the host's prompt hook gave.
    pub fn new(head: &'a Head, sender: Sender, request: &Request, reported: Option<String>) -> Self {
        let place = Place {
            launch: head.launch.as_ref().map(|launch| launch.directory.clone()),
            reported,
            workspaces: place::workspaces(sender.agent, &head.headers, request),
            environment: place::environment(sender.agent, request),
        };
        Self { head, sender, directory: agent::directory(request), place }
    }

    pub fn agent_name(&self) -> Option<String> {
        let launched = self.head.launch.as_ref().map(|launch| launch.agent.clone());
        self.sender.agent.map(|agent| agent.name().to_owned()).or(launched)
    }

    /// An agent's conversation keeps its id when it is resumed under another gateway process.
    pub fn conversation_id(&self) -> String {
        match self.trusted_session() {
            Some(session) => Digest::of_parts([self.head.route.as_str(), session]).hex(5),
            None => random_id(5),
        }
    }

    fn trusted_session(&self) -> Option<&str> {
        self.sender.agent.and(self.sender.session.as_deref())
    }
}

/// The request that `body` most likely repeats, judged before it is parsed. A wrong guess only costs time.
pub fn predecessor<'a>(
    all: &'a [Conversation],
    route: &str,
    sender: &Sender,
    body: &[u8],
) -> Option<&'a Request> {
    let own = all.iter().filter(|conversation| conversation.sender == *sender && conversation.route == route);
    own.filter_map(|conversation| conversation.latest.as_deref())
        .max_by_key(|request| request.resemblance(body))
}

/// The turn that a delta continues, and the index of its conversation.
pub fn parent<'a>(all: &'a [Conversation], route: &str, request: &Request) -> Option<(usize, &'a Turn)> {
    by_handle(all, route, &request.parent()?)
}

pub fn by_handle<'a>(all: &'a [Conversation], route: &str, handle: &str) -> Option<(usize, &'a Turn)> {
    let mut on_route = all.iter().enumerate().rev().filter(|(_, conversation)| conversation.route == route);
    on_route.find_map(|(index, conversation)| Some((index, conversation.parents.find(handle)?)))
}

/// `parent` is the conversation whose reply the request continues, if any.
pub fn find(
    all: &[Conversation],
    origin: &Origin<'_>,
    purpose: Purpose,
    request: &Request,
    parent: Option<usize>,
) -> Option<usize> {
    let own = all.iter().enumerate().filter(|(_, conversation)| {
        conversation.route == origin.head.route && conversation.sender == origin.sender
    });
    if origin.trusted_session().is_some() {
        return own.map(|(index, _)| index).next_back();
    }
    if let Some(index) = parent.filter(|&index| all[index].sender == origin.sender) {
        return Some(index);
    }
    if request.parent().is_some() {
        return None;
    }
    let agree = |a: Option<&str>, b: Option<&str>| a.zip(b).is_none_or(|(a, b)| a == b);
    let mut here = own.filter(|(_, conversation)| {
        agree(conversation.stated_directory.as_deref(), origin.directory.as_deref())
            && agree(conversation.place.launch.as_deref(), origin.place.launch.as_deref())
    });
    let new = Outline::of(request);
    let by_content = here.clone().filter_map(|(index, conversation)| {
        let latest = conversation.latest.as_deref().filter(|latest| latest.api == request.api)?;
        Some((kinship(conversation.outline.get_or_init(|| Outline::of(latest)), &new)?, index))
    });
    // A title or a flattened summary shares nothing with the history that it serves.
    let shares_nothing = !purpose.is_turn() && !request.only_warms();
    by_content
        .max()
        .map(|(_, index)| index)
        .or_else(|| here.next_back().filter(|_| shares_nothing).map(|(index, _)| index))
}

/// How strongly `new` looks like a successor of `old`, or `None` if it is another conversation.
fn kinship(old: &Outline, new: &Outline) -> Option<(bool, usize)> {
    let common = old.entries.len().min(new.entries.len());
    // The same first prompt as a conversation that has moved on is a new start, not a rewind.
    if common == 0 || (new.is_opening && !old.is_opening) {
        return None;
    }
    let samples = common.min(SAMPLES);
    let equal = (0..samples)
        .map(|sample| sample * common / samples)
        .filter(|&at| old.entries[at] == new.entries[at])
        .count();
    if equal * 2 < samples + usize::from(old.is_opening) {
        return None;
    }
    let shared = old.entries.iter().zip(&new.entries).take_while(|(a, b)| a == b).count();
    Some((shared == old.entries.len(), shared))
}

/// A history without instructions and options, which an agent's conversations share and a model switch changes.
pub struct Outline {
    entries: Vec<Digest>,
    /// The model has not spoken yet.
    is_opening: bool,
}

impl Outline {
    fn of(request: &Request) -> Self {
        let dialogue = request.history.iter().filter(|item| item.kind.is_dialogue());
        Self { entries: dialogue.map(|item| item.digest).collect(), is_opening: !request.has_reply_after(0) }
    }
}
