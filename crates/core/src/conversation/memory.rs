//! The bytes that a conversation keeps alive, each counted once.
//!
//! A request is slices of its body, so it keeps all of that body. The requests that are expanded from an agent's
//! deltas share the history of the last one that was sent whole, which is their root.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Context, Turn};
use crate::dialect::request::{Item, Request};
use crate::id::ExchangeId;

#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    root: ExchangeId,
    /// The root's body.
    body: usize,
    /// The entries that have joined it since.
    shared: usize,
    /// A delta's body. A successor that inherits its tools keeps it too, and is not charged for that.
    private: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub bytes: usize,
    /// The part of them that is bodies, which are charged to the budget by themselves.
    pub bodies: usize,
    pub entries: usize,
}

impl Footprint {
    pub fn of_body(id: ExchangeId, body: usize, copied: usize) -> Self {
        Self { root: id, body, shared: copied, private: 0 }
    }

    /// Of `whole`, which a delta of `body_size` bytes has made of `parent`.
    pub fn extended(self, parent: &Request, whole: &Request, body_size: usize) -> Self {
        let added = size(whole.history.iter().skip(parent.history.len()));
        Self { shared: self.shared + added, private: body_size, ..self }
    }

    pub fn rewritten(self, old: &Request, new: &Request) -> Self {
        let address = |item: &Item| item.json.bytes().as_ptr();
        let counted: HashSet<_> = old.history.iter().map(address).collect();
        let added = size(new.history.iter().filter(|item| !counted.contains(&address(item))));
        Self { shared: self.shared + added, ..self }
    }
}

fn size<'a>(items: impl Iterator<Item = &'a Item>) -> usize {
    items.map(|item| item.json.bytes().len()).sum()
}

pub(super) fn total<'a>(
    turns: impl Iterator<Item = &'a Turn>,
    others: impl Iterator<Item = &'a Context>,
) -> Size {
    let mut turns: Vec<&Turn> = turns.collect();
    turns.sort_by_key(|turn| turn.id);
    turns.dedup_by_key(|turn| turn.id);
    let replies: usize = turns.iter().map(|turn| turn.reply.footprint()).sum();

    let mut contexts: Vec<&Context> = turns.iter().map(|turn| &turn.context).chain(others).collect();
    contexts.sort_by_key(|context| (context.footprint.root, Arc::as_ptr(&context.request)));
    contexts.dedup_by_key(|context| Arc::as_ptr(&context.request));
    let entries: usize = contexts.iter().map(|context| context.request.entries()).sum();
    let by_root = || contexts.chunk_by(|a, b| a.footprint.root == b.footprint.root);
    let shared: usize = by_root().filter_map(|same| same.iter().map(|it| it.footprint.shared).max()).sum();
    let bodies = by_root()
        .map(|same| same[0].footprint.body)
        .chain(contexts.iter().map(|it| it.footprint.private))
        .sum();
    Size { bytes: replies + entries * size_of::<Item>() + shared + bodies, bodies, entries }
}
