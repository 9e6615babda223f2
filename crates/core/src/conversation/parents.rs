//! The replies of a conversation that its agent may continue by handle, each with the whole request before it.

use std::collections::VecDeque;

use super::Turn;
use crate::recent::push_bounded;

/// Agents continue their newest reply. The others are for lanes, retries and branches.
const KEPT: usize = 16;

#[derive(Default)]
pub(super) struct Parents(VecDeque<Turn>);

impl Parents {
    pub fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.0.iter()
    }

    pub fn find(&self, handle: &str) -> Option<&Turn> {
        self.0.iter().rfind(|turn| turn.reply.progress.handle.as_deref() == Some(handle))
    }

    pub fn keep_newest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(1));
    }

    pub fn add(&mut self, turn: Turn, is_delta: bool) {
        // An agent that sent a history again in full has no use for the handle that stood for it.
        let is_resent = |old: &Turn| {
            let (old, new) = (&old.context.request, &turn.context.request);
            !is_delta
                && (1..new.history.len()).contains(&old.history.len())
                && old.shared_history(new) == old.history.len()
        };
        self.0.retain(|old| old.id != turn.id && !is_resent(old));
        push_bounded(&mut self.0, turn, KEPT);
    }
}
