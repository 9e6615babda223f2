//! The conversations in memory, and which of them go when there is no room.

use hashlink::LinkedHashMap;
use jiff::Timestamp;

use super::{Conversation, Origin};
use crate::id::ConversationId;

/// Bounds the work of matching a request, where tiny conversations would never fill the memory budget.
const MAX_CONVERSATIONS: usize = 1000;

pub(super) struct Store {
    /// Least recently used first.
    all: LinkedHashMap<ConversationId, Conversation>,
    /// The ids of conversations without a trusted session follow from this, which differs in each process.
    last_unstable_id: ConversationId,
}

impl Store {
    pub fn new(seed: &[u8]) -> Self {
        Self { all: LinkedHashMap::new(), last_unstable_id: ConversationId::of_parts([seed]) }
    }

    /// Least recently used first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Conversation> {
        self.all.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.all.values_mut()
    }

    pub fn get(&self, id: ConversationId) -> Option<&Conversation> {
        self.all.get(&id)
    }

    pub fn get_mut(&mut self, id: ConversationId) -> Option<&mut Conversation> {
        self.all.get_mut(&id)
    }

    /// Makes it the most recently used.
    pub fn touch(&mut self, id: ConversationId) -> Option<&mut Conversation> {
        self.all.to_back(&id)
    }

    pub fn create(&mut self, now: Timestamp, origin: &Origin<'_>) -> ConversationId {
        let mut id = origin.stable_id().unwrap_or_else(|| {
            self.last_unstable_id = self.last_unstable_id.next();
            self.last_unstable_id
        });
        while self.all.contains_key(&id) {
            id = id.next();
        }
        self.all.insert(id, Conversation::new(now, id, origin));
        id
    }

    /// Frees memory until the rest fits, and returns the conversations that are forgotten for it. One with an open
    /// turn stays as it is.
    ///
    /// A conversation that takes more than half of `budget` has only the room that the others leave: it loses its
    /// requests before any of them is forgotten. Of the others, the least recently used go first.
    pub fn evict(&mut self, budget: usize) -> Vec<ConversationId> {
        let mut held: usize = self.iter().map(|conversation| conversation.size).sum();
        let mut count = self.all.len();
        if held <= budget && count <= MAX_CONVERSATIONS {
            return Vec::new();
        }
        let is_large = |conversation: &Conversation| conversation.size > budget / 2;
        for large in self.iter_mut().filter(|conversation| is_large(conversation)) {
            if held > budget {
                held -= large.size;
                if large.open.is_empty() && large.released.is_none() {
                    large.release();
                    held += if is_large(large) { 0 } else { large.size };
                }
            }
        }
        let mut forgotten = Vec::new();
        self.all.retain_with_order(|&id, conversation| {
            let is_large = is_large(conversation);
            // What is too large even without its requests has nothing else to give up.
            let is_hopeless = is_large && conversation.released.is_some();
            let is_in_the_way = count > MAX_CONVERSATIONS || (held > budget && !is_large);
            let goes = (is_hopeless || is_in_the_way) && conversation.open.is_empty();
            if goes {
                held -= if is_large { 0 } else { conversation.size };
                count -= 1;
                forgotten.push(id);
            }
            !goes
        });
        forgotten
    }
}
