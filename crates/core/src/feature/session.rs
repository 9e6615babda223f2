//! The sessions that an aside can be about. One that an agent's launch has run is remembered past the gateway's end,
//! so that the agent can fork it. Nothing that is kept here is prompt text.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sidewire_api::{Launch, Session};

use crate::agent::Purpose;
use crate::conversation::{Exchange, View};
use crate::destination::Destination;
use crate::id::{ConversationId, LaunchId};
use crate::record::Record;

/// How many are remembered without their conversation.
const SESSIONS: usize = 300;

/// The ledger stores this as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Known {
    pub session: Session,
    /// Of its last request.
    pub(crate) destination: Destination,
    /// The start of its last aside, which has renewed its cache entry.
    #[serde(skip)]
    pub(crate) asked: Option<Timestamp>,
    /// Its launch has opened another session since.
    #[serde(default)]
    is_left: bool,
    /// Its id is a launched agent's own.
    #[serde(skip)]
    is_lasting: bool,
}

#[derive(Default)]
pub(crate) struct Sessions {
    known: HashMap<ConversationId, Known>,
    attached: HashSet<LaunchId>,
}

impl Sessions {
    pub fn set_attached(&mut self, launch: LaunchId, is_attached: bool) {
        _ = if is_attached { self.attached.insert(launch) } else { self.attached.remove(&launch) };
    }

    /// Takes note of a turn that has begun.
    pub fn begin(&mut self, view: View<'_>, exchange: &Exchange) -> Option<()> {
        let turn = exchange.request.as_ref().filter(|request| request.purpose.is_turn())?;
        let (conversation, head, request) =
            (view.conversation(turn.conversation)?, &turn.context.head, &turn.context.request);
        let (agent, owner, fields) =
            (conversation.identity.agent, conversation.owner(), request.api.conventions().fields);
        let session = Session {
            conversation: conversation.id.to_string(),
            id: conversation.identity.session.clone().map(|session| session.0),
            name: None,
            agent: owner.agent,
            directory: owner.directory,
            launch: head.launch.as_deref().cloned(),
            live: false,
            batch: head.launch.as_ref().is_some_and(|launch| launch.batch)
                || agent.is_some_and(|agent| agent.is_batch(&head.headers)),
            subagent: turn.purpose == Purpose::Subagent,
            answered: self.known.get(&conversation.id).is_some_and(|known| known.session.answered),
            active: view.now.wall,
            model: request
                .model()
                .map(|model| agent.iter().fold(model, |model, it| it.model(&head.headers, request, model))),
            effort: fields.effort(&request.fields),
            service_tier: fields.service_tier(&request.fields),
            reasoning_summary: fields.reasoning_summary(&request.fields),
            live_search: fields.live_search(request),
        };
        let is_lasting =
            agent.is_some() && session.id.is_some() && session.launch.is_some() && !session.subagent;
        let destination = Destination::of(agent, head, request);
        self.known
            .insert(conversation.id, Known { session, destination, asked: None, is_left: false, is_lasting });
        Some(())
    }

    /// As [`Input::Opened`](crate::engine::Input::Opened) says. Returns what is to be stored.
    pub fn open(&mut self, launch: &Launch, named: &[String], is_certain: bool) -> Vec<Known> {
        let is_its = |known: &Known| known.session.launch.as_ref().is_some_and(|it| it.id == launch.id);
        if !is_certain && self.known.values().any(is_its) {
            return Vec::new();
        }
        let mut changed = Vec::new();
        for known in self.known.values_mut().filter(|known| known.is_lasting) {
            let is_named = known.session.id.as_ref().is_some_and(|id| named.contains(id))
                && known.session.agent.as_ref() == Some(&launch.agent);
            if is_named || is_its(known) {
                known.is_left = !is_named;
                known.session.launch = Some(launch.clone());
                changed.push(known.clone());
            }
        }
        changed
    }

    /// Takes note of a request that is over, and returns what is to be stored.
    pub fn count(&mut self, now: Timestamp, record: &Record) -> Option<Known> {
        let known = self.known.get_mut(&record.owner.conversation?)?;
        if record.purpose == Purpose::Aside && record.usage.is_some() {
            known.asked = Some(record.started.wall);
        }
        record.purpose.is_turn().then_some(())?;
        known.session.active = now;
        known.session.answered |= record.status.is_some_and(|status| status < 300);
        (known.is_lasting && known.session.answered).then(|| known.clone())
    }

    pub fn restore(&mut self, known: Known) {
        let id = ConversationId::parse(&known.session.conversation);
        self.known.extend(id.map(|id| (id, Known { is_lasting: true, ..known })));
    }

    /// The conversation has left the memory.
    pub fn forget(&mut self, view: View<'_>, conversation: ConversationId) {
        if self.known.get(&conversation).is_some_and(|known| !known.is_lasting) {
            self.known.remove(&conversation);
            return;
        }
        let mut absent =
            Vec::from_iter(self.known.iter().filter(|(id, _)| view.conversation(**id).is_none()));
        absent.sort_unstable_by_key(|(_, known)| Reverse(known.session.active));
        let oldest = Vec::from_iter(absent.into_iter().skip(SESSIONS).map(|(id, _)| *id));
        oldest.iter().for_each(|id| drop(self.known.remove(id)));
    }

    pub fn get(&self, conversation: ConversationId) -> Option<&Known> {
        self.known.get(&conversation)
    }

    /// `prefix` is as a user typed it.
    pub fn by_prefix(&self, prefix: &str) -> Option<&Known> {
        let mut fitting = self.known.iter().filter(|(id, _)| id.starts_with(prefix));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(_, known)| known)
    }

    /// Newest first. A session that has changed its route is listed with its last conversation.
    pub fn list(&self, view: View<'_>) -> Vec<Session> {
        let mut all = Vec::from_iter(&self.known);
        all.sort_unstable_by_key(|(_, known)| Reverse(known.session.active));
        let (mut seen, mut occupied) = (HashSet::new(), HashSet::new());
        all.retain(|(_, Known { session, is_lasting, .. })| {
            !is_lasting || seen.insert((&session.agent, &session.id))
        });
        let current = |(id, Known { session, is_left, .. }): (&ConversationId, &Known)| {
            let launch = session.launch.as_ref().map(LaunchId::from).filter(|id| self.attached.contains(id));
            // A worker that a hook has started shares the launch of its session.
            let live = !session.subagent
                && !is_left
                && launch.is_some_and(|id| occupied.insert((id, session.batch)));
            let is_open = view.conversation(*id).is_some_and(|it| it.open_turns().next().is_some());
            let active = if is_open { view.now.wall } else { session.active };
            Session { live, active, answered: session.answered || is_open, ..session.clone() }
        };
        all.into_iter().map(current).collect()
    }
}
