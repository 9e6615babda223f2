//! The replies of a conversation that its agent may continue by handle, each with the whole request before it.

use std::collections::VecDeque;

use sidewire_core::dialect::request::Item;

use super::conversation::Turn;

/// Agents continue their newest reply. The others are for lanes, retries and branches.
const KEPT: usize = 16;

#[derive(Default)]
pub struct Parents(VecDeque<Parent>);

struct Parent {
    turn: Turn,
    /// An expanded delta shares its history with its successors, so it holds little of its own.
    is_delta: bool,
    size: usize,
}

impl Parents {
    pub fn find(&self, handle: &str) -> Option<&Turn> {
        self.0
            .iter()
            .map(|parent| &parent.turn)
            .rfind(|turn| turn.reply.progress.handle.as_deref() == Some(handle))
    }

    pub fn add(&mut self, turn: Turn, is_delta: bool) {
        // An agent that sent a history again in full has no use for the handle that stood for it.
        let resent = |old: &Turn| {
            !is_delta
                && (1..turn.request.history.len()).contains(&old.request.history.len())
                && old.request.shared_history(&turn.request) == old.request.history.len()
        };
        self.0.retain(|parent| parent.turn.id != turn.id && !resent(&parent.turn));
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        let size = turn.request.footprint() + turn.reply.footprint();
        self.0.push_back(Parent { turn, is_delta, size });
    }

    /// What they hold beyond `observation`.
    pub fn footprint(&self, observation: Option<&Turn>) -> usize {
        let newest = self.0.back().map(|parent| parent.turn.id);
        let own = |parent: &Parent| match parent.turn.id {
            id if observation.is_some_and(|turn| turn.id == id) => 0,
            id if parent.is_delta && Some(id) != newest => {
                parent.turn.request.history.len() * size_of::<Item>()
            }
            _ => parent.size,
        };
        self.0.iter().map(own).sum()
    }
}
