//! The conversations in memory, and which of them go when there is no room.

use std::time::Duration;

use hashlink::LinkedHashMap;
use jiff::Timestamp;

use super::{Conversation, Origin};
use crate::budget::{Budget, HEADROOM};
use crate::dialect::allowance::MAX_ENTRIES;
use crate::id::{ConversationId, SessionId};
use crate::time::Time;

/// Bounds the work of matching a request, where tiny conversations would never fill the memory budget.
const MAX_CONVERSATIONS: usize = 1000;
/// A conversation without a turn for this long is no longer in use. Most caches have gone cold by then.
const IN_USE: Duration = Duration::from_hours(1);
/// The index of a history of tiny entries outweighs its text. So entries have a limit too, which rises with the budget.
const MIN_ENTRIES: usize = 300_000;
const BYTES_PER_ENTRY: usize = 900;
/// A request takes up to this many times its size while it is read or rewritten.
const UNDER_WAY: usize = 4;

pub(super) struct Store {
    /// Least recently used first.
    all: LinkedHashMap<ConversationId, Conversation>,
    /// The ids of conversations without a trusted session follow from this, which differs in each process.
    seed: Vec<u8>,
    created: u64,
    budget: Budget,
    most_entries: usize,
    /// The largest request that has found no room since the last eviction.
    wanted: usize,
}

impl Store {
    pub fn new(seed: &[u8], budget: &Budget) -> Self {
        let (all, seed, budget) = (LinkedHashMap::new(), seed.to_vec(), budget.clone());
        Self { all, seed, created: 0, budget, most_entries: MIN_ENTRIES, wanted: 0 }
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
        self.created += 1;
        let random = || ConversationId::of_parts([&self.seed[..], &self.created.to_le_bytes()]);
        let mut id = origin.stable_id().unwrap_or_else(random);
        while self.all.contains_key(&id) {
            id = id.next();
        }
        self.all.insert(
            id,
            Conversation {
                root: self.root(origin),
                ..Conversation::new(now, id, origin, self.budget.hold())
            },
        );
        id
    }

    /// A subagent may have been started by another.
    fn root(&self, Origin { identity, parent, .. }: &Origin<'_>) -> Option<SessionId> {
        let is_parent = |it: &&Conversation| parent.is_some() && it.identity.session == *parent;
        let inherited = self.iter().rfind(is_parent).and_then(|parent| parent.root.as_ref());
        inherited.or(parent.as_ref()).or(identity.session.as_ref()).filter(|_| identity.is_trusted).cloned()
    }

    pub fn make_room_for(&mut self, size: usize) {
        self.wanted = self.wanted.max(size);
    }

    /// How many entries a new request may have, beside those here and those `under_way`.
    pub fn room_for_entries(&self, under_way: usize) -> usize {
        (self.most_entries + MAX_ENTRIES).saturating_sub(self.entries() + under_way)
    }

    /// Frees memory until the rest fits, and returns the conversations that are forgotten for it. The least recently
    /// used go first, and one with an open turn stays as it is.
    ///
    /// A conversation that takes more than half of `budget` has only the room that those in use leave: it loses its
    /// requests before any of them is forgotten. One that could never fit takes no room from anyone.
    pub fn evict(&mut self, now: Time, budget: usize) -> Vec<ConversationId> {
        let room = budget - self.needed_elsewhere(budget / 2);
        self.most_entries = MIN_ENTRIES.max(budget / BYTES_PER_ENTRY);
        let mut entries = self.entries();
        if self.held(usize::MAX) <= room
            && self.all.len() <= MAX_CONVERSATIONS
            && entries <= self.most_entries
        {
            return Vec::new();
        }
        for conversation in self.all.values_mut() {
            if entries > self.most_entries {
                entries -= conversation.entries;
                conversation.parents.keep_newest();
                conversation.measure();
                entries += conversation.entries;
            }
        }
        let mut forgotten = self.forget_past(room, budget, |it| now.wall_since(it.updated) >= IN_USE);
        let mut held = self.held(usize::MAX);
        for large in self.iter_mut().filter(|it| it.size > budget / 2 && it.open.is_empty()) {
            if held > budget && large.released.is_none() {
                held -= large.size;
                large.release();
                held += large.size;
            }
        }
        // What is large even without its requests has nothing else to give up.
        forgotten
            .extend(self.forget_past(budget, usize::MAX, |it| it.released.is_some() && it.size > budget / 2));
        forgotten.extend(self.forget_past(room, budget / 2, |_| true));
        forgotten
    }

    /// What requests need beyond the headroom, up to `most`: those under way, and the next one.
    fn needed_elsewhere(&mut self, most: usize) -> usize {
        let sizes = self.all.values().map(|it| it.size).chain([std::mem::take(&mut self.wanted)]);
        let next = (UNDER_WAY * sizes.filter(|&size| size <= most).max().unwrap_or(0)).max(HEADROOM / 2);
        let under_way = self.budget.used().saturating_sub(self.held(usize::MAX));
        (under_way + next).saturating_sub(HEADROOM).min(most)
    }

    fn entries(&self) -> usize {
        self.iter().map(|conversation| conversation.entries).sum()
    }

    /// What the conversations of at most `largest` bytes hold.
    fn held(&self, largest: usize) -> usize {
        self.iter().map(|conversation| conversation.size).filter(|&size| size <= largest).sum()
    }

    /// Forgets those that `may_go` until the conversations of at most `largest` bytes fit.
    fn forget_past(
        &mut self,
        budget: usize,
        largest: usize,
        may_go: impl Fn(&Conversation) -> bool,
    ) -> Vec<ConversationId> {
        let (mut held, count, mut forgotten) = (self.held(largest), self.all.len(), Vec::new());
        let mut entries = self.entries();
        self.all.retain_with_order(|&id, conversation| {
            let is_over =
                held > budget || entries > self.most_entries || count - forgotten.len() > MAX_CONVERSATIONS;
            let goes = is_over
                && conversation.size <= largest
                && conversation.open.is_empty()
                && may_go(conversation);
            if goes {
                (held, entries) = (held - conversation.size, entries - conversation.entries);
                forgotten.push(id);
            }
            !goes
        });
        forgotten
    }
}
