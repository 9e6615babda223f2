//! Decides which conversation a request belongs to.
//!
//! A known agent's id is trusted, and so is any client's `x-sidewire-session`: whatever is sent under such an id is
//! one conversation, rewinds and edits included. Without one, content decides among the conversations of the same
//! route, session header and directory. Where a launch is one agent's alone, another launch's conversation is only
//! ever resumed whole: two sessions in one folder begin alike.

use super::store::Store;
use super::{Conversation, Location, Turn};
use crate::agent::{Agent, Purpose, Sender, location};
use crate::dialect::request::Request;
use crate::head::Head;
use crate::id::{ConversationId, SessionId};
use crate::wire::digest::Digest;

/// How many entries are compared to tell an edited history from another conversation's.
const SAMPLES: usize = 16;

/// What all requests of one conversation have in common.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Identity {
    pub agent: Option<Agent>,
    pub session: Option<SessionId>,
    /// The session names one conversation. An unknown client may share another kind of id between several.
    pub(super) is_trusted: bool,
}

impl From<&Sender> for Identity {
    fn from(sender: &Sender) -> Self {
        let session = sender.session.clone();
        Self { agent: sender.agent, session, is_trusted: sender.conversation_key().is_some() }
    }
}

/// Who sent a request, and from where.
pub(super) struct Origin<'a> {
    pub head: &'a Head,
    pub identity: Identity,
    /// The session that started it, if it is a subagent.
    pub parent: Option<SessionId>,
    /// As the prompt states it.
    pub directory: Option<String>,
    pub location: Location,
}

impl<'a> Origin<'a> {
    /// `reported` is the directory that the host's prompt hook gave.
    pub fn new(head: &'a Head, sender: &Sender, request: &Request, reported: Option<String>) -> Self {
        let (identity, parent) = (Identity::from(sender), sender.parent.clone());
        let directory = location::directory(request);
        let stated = || directory.clone().filter(|_| identity.agent.is_some_and(Agent::is_known_by_launch));
        let location = Location {
            launch_id: head.launch_id(),
            launch: head.launch.as_ref().map(|launch| launch.directory.clone()),
            reported,
            workspaces: location::workspaces(identity.agent, &head.headers, request),
            environment: location::environment(identity.agent, request).or_else(stated),
        };
        Self { head, identity, parent, directory, location }
    }

    pub fn agent_name(&self) -> Option<String> {
        let launched = self.head.launch.as_ref().map(|launch| launch.agent.clone());
        self.identity.agent.map(|agent| agent.name().to_owned()).or(launched)
    }

    /// The id that its conversation keeps when it is resumed under another gateway process.
    pub fn stable_id(&self) -> Option<ConversationId> {
        let Identity { agent, session: Some(SessionId(session)), is_trusted: true } = &self.identity else {
            return None;
        };
        // A script that borrows an agent's session id must not take that agent's conversation id.
        let unknown = agent.is_none().then_some("unknown client");
        Some(ConversationId::of_parts([self.head.route.as_str(), session].into_iter().chain(unknown)))
    }
}

fn of_sender<'a>(
    store: &'a Store,
    route: &str,
    identity: &Identity,
) -> impl DoubleEndedIterator<Item = &'a Conversation> {
    store.iter().filter(move |conversation| conversation.identity == *identity && conversation.route == route)
}

/// The request that `body` most likely repeats, judged before it is parsed. A wrong guess only costs time.
pub(super) fn predecessor<'a>(
    store: &'a Store,
    route: &str,
    identity: &Identity,
    body: &[u8],
) -> Option<&'a Request> {
    let is_any_session = identity.agent.is_some_and(Agent::names_thread_in_body);
    let may_be_its = |it: &Identity| if is_any_session { it.agent == identity.agent } else { it == identity };
    let candidates = store.iter().filter(|it| may_be_its(&it.identity) && it.route == route);
    let latest = candidates.filter_map(|conversation| conversation.latest.as_ref());
    latest.map(|latest| &*latest.request).max_by_key(|request| request.resemblance(body))
}

/// The turn whose reply has this handle, and its conversation.
pub(super) fn by_handle<'a>(
    store: &'a Store,
    route: &str,
    handle: &str,
) -> Option<(&'a Conversation, &'a Turn)> {
    let mut on_route = store.iter().rev().filter(|conversation| conversation.route == route);
    on_route.find_map(|conversation| Some((conversation, conversation.parents.find(handle)?)))
}

/// `parent` is the conversation whose reply the request continues, if any.
pub(super) fn find<'a>(
    store: &'a Store,
    origin: &Origin<'_>,
    purpose: Purpose,
    request: &Request,
    parent: Option<&'a Conversation>,
) -> Option<&'a Conversation> {
    let candidates = || of_sender(store, &origin.head.route, &origin.identity);
    if origin.identity.is_trusted {
        return candidates().next_back();
    }
    let parent = parent.filter(|parent| parent.identity == origin.identity);
    if parent.is_some() || request.parent().is_some() {
        return parent;
    }
    if let Some(summarised) = summarised(store, origin).filter(|_| purpose == Purpose::Compaction) {
        return Some(summarised);
    }
    let agree = |a: Option<&str>, b: Option<&str>| a.zip(b).is_none_or(|(a, b)| a == b);
    let here = || {
        candidates().filter(|conversation| {
            agree(conversation.stated_directory.as_deref(), origin.directory.as_deref())
                && agree(conversation.location.launch.as_deref(), origin.location.launch.as_deref())
        })
    };
    let has_own_launch = origin.identity.agent.is_some_and(Agent::is_known_by_launch);
    let is_own = |it: &Conversation| !has_own_launch || it.location.launch_id == origin.location.launch_id;
    let new = Outline::of(request);
    let by_content = here()
        .filter(|conversation| conversation.newest.as_ref().is_some_and(|newest| newest.api == request.api))
        .filter_map(|conversation| {
            let (old, is_own) = (conversation.outline()?, is_own(conversation));
            let kinship @ (is_whole, _) = kinship(old, &new)?;
            (is_own || (is_whole && !new.is_opening)).then_some(((is_own, kinship), conversation))
        })
        .max_by_key(|(rank, _)| *rank);
    // A title or a flattened summary shares nothing with the history that it serves.
    let shares_nothing = !purpose.is_turn() && !request.only_warms();
    // A helper that came before the first turn has opened its conversation.
    let is_served =
        |it: &&Conversation| is_own(it) && (shares_nothing || (has_own_launch && it.newest.is_none()));
    by_content.map(|(_, conversation)| conversation).or_else(|| here().rfind(is_served))
}

/// Every conversation that a request may belong to, if its content is not known.
pub(super) fn possible<'a>(
    store: &'a Store,
    Origin { head, identity, .. }: &'a Origin<'_>,
) -> impl Iterator<Item = ConversationId> {
    let is_any_session =
        identity.agent.is_some_and(Agent::names_thread_in_body) && identity.session.is_none();
    let may_be_its = move |it: &&Conversation| match identity.is_trusted {
        // A session may come from another route.
        true => it.identity == *identity,
        false => {
            let is_its_sender =
                it.identity == *identity || (is_any_session && it.identity.agent == identity.agent);
            let directories = it.location.launch.as_ref().zip(head.launch.as_ref());
            is_its_sender
                && it.route == head.route
                && directories.is_none_or(|(old, new)| *old == new.directory)
        }
    };
    store.iter().filter(may_be_its).map(|conversation| conversation.id)
}

/// The latest session of the launch, for an agent that leaves the session's id out when it asks for a summary.
fn summarised<'a>(store: &'a Store, Origin { head, identity, .. }: &Origin<'_>) -> Option<&'a Conversation> {
    let is_nameless = identity.session.is_none() && identity.agent.is_some_and(Agent::is_known_by_launch);
    let launch = head.launch_id().filter(|_| is_nameless)?;
    store.iter().rev().filter(|it| it.identity.is_trusted && it.route == head.route).find(|conversation| {
        conversation.latest.as_ref().is_some_and(|latest| latest.head.launch_id().as_ref() == Some(&launch))
    })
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
pub(super) struct Outline {
    entries: Vec<Digest>,
    /// The model has not spoken yet.
    is_opening: bool,
}

impl Outline {
    pub fn size(&self) -> usize {
        size_of_val(&self.entries[..])
    }

    pub fn of(request: &Request) -> Self {
        let dialogue = request.history.iter().filter(|item| item.kind.is_dialogue());
        Self { entries: dialogue.map(|item| item.digest).collect(), is_opening: !request.has_reply_after(0) }
    }
}
