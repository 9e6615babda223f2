//! What an aside needs to know of several features: its session, and how that session's cache stands.

use sidewire_api::Session;

use super::Engine;
use crate::conversation::Selector;
use crate::dialect::request::Request;
use crate::feature::aside::{AgentFork, Cache, Cold};
use crate::feature::session::Known;
use crate::fork;
use crate::id::ConversationId;
use crate::time::Time;

impl Engine {
    /// Newest first.
    pub fn sessions(&self, now: Time) -> Vec<Session> {
        self.sessions.list(self.view(now))
    }

    /// Also one whose conversation is no longer in memory.
    pub fn session(&self, now: Time, selector: &Selector) -> Option<Known> {
        let known = match selector {
            Selector::Id(id) => self.sessions.get(*id),
            Selector::Prefix(prefix) => self.sessions.by_prefix(prefix),
            Selector::Session(session) => {
                let listed = self.sessions(now).into_iter().find(|it| it.id.as_ref() == Some(&session.0))?;
                self.sessions.by_prefix(&listed.conversation)
            }
            Selector::Newest { .. } => self.sessions.get(self.view(now).select(selector).ok()?.id),
        };
        known.cloned()
    }

    /// `None` unless the agent's own process has to ask about this session, and can.
    pub fn agent_fork(&self, now: Time, known: &Known) -> Option<AgentFork> {
        AgentFork::where_needed(self.view(now), &known.session, &known.destination)
    }

    /// What an aside on the conversation can expect. `request` is its first, if the gateway has not made that itself.
    pub fn cache(&self, now: Time, id: ConversationId, request: Option<&Request>) -> Option<Cache> {
        let (conversation, last_turn) = (self.view(now).conversation(id), self.misses.last_turn(id));
        let entry = conversation.and_then(|it| it.cache_entry.as_ref());
        let compared = last_turn.zip(request.filter(|request| request.parent().is_none()));
        let is_compacted = entry.is_some_and(|entry| entry.is_replaced)
            || compared.is_some_and(|(last_turn, request)| last_turn.is_twice_as_long_as(request));
        let state =
            entry.map(|entry| &entry.state).or(last_turn.map(|it| &it.state)).filter(|_| !is_compacted)?;
        let open = conversation.and_then(|it| self.view(now).exchange(it.open_turns().next()?));
        let tokens = match open {
            Some(turn) => turn
                .reply()
                .zip(turn.request.as_ref())
                .and_then(|(reply, sent)| reply.cacheable(&sent.context.request)),
            None => Some(state.cacheable),
        };
        let renewed =
            if open.is_some() { Some(now.wall) } else { self.sessions.get(id).and_then(|it| it.asked) };
        // The agent's fork cannot put the question into a tool's result.
        let drops_reasoning = request.and(entry).is_some_and(|entry| fork::needs_open_call(entry.request()));
        let obstacle = compared.and_then(|(last_turn, request)| last_turn.obstacle(request));
        let obstacle = obstacle.or(drops_reasoning.then_some("last turn, whose reasoning this model drops"));
        Some(Cache { tokens, cold: Cold::of(self.view(now), state, renewed, obstacle) })
    }
}
