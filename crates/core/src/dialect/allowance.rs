//! How much of a request is read before it is given up as too large.

use super::request::{Item, ParseError};
use crate::budget::{Budget, Excess, Held};
use crate::wire::document::MAX_VALUES;
use crate::wire::json::{Cursor, Json, Tape, Value};

/// Messages, tools, system blocks and top-level fields, together.
pub(crate) const MAX_ENTRIES: usize = 200_000;
/// A smaller entry, or a smaller index, is read without asking for room.
const SMALL: usize = 1 << 20;
/// Reading an entry's words, or the form in which it is compared, makes this many copies of it at once.
const COPIES: usize = 3;

pub(crate) struct Allowance {
    /// How many entries there is room for now.
    room: usize,
    most_entries: usize,
    most_values: usize,
    entries: usize,
    largest: usize,
    /// The size of the items that are no slices of the body.
    pub copied: usize,
    held: Held,
}

impl Allowance {
    /// What it has charged to `budget` stays so until it is dropped.
    pub fn new(budget: &Budget, room: usize) -> Self {
        let held = budget.hold();
        Self {
            room,
            most_entries: MAX_ENTRIES,
            most_values: MAX_VALUES,
            entries: 0,
            largest: 0,
            copied: 0,
            held,
        }
    }

    pub fn unlimited() -> Self {
        Self {
            most_entries: usize::MAX,
            most_values: usize::MAX,
            ..Self::new(&Budget::default(), usize::MAX)
        }
    }

    /// Whether a request may have this many entries.
    pub fn admits(&self, entries: usize) -> Result<(), Excess> {
        match entries {
            _ if entries > self.most_entries => Err(Excess::Entries(self.most_entries)),
            _ if entries > self.room => Err(Excess::Memory),
            _ => Ok(()),
        }
    }

    /// Counts an entry of `size` bytes.
    pub(super) fn count(&mut self, size: usize) -> Result<(), Excess> {
        (self.entries, self.largest) = (self.entries + 1, self.largest.max(size));
        self.admits(self.entries)?;
        let needed = COPIES * self.largest + self.entries * size_of::<Item>() + self.copied;
        self.held.reserve(needed / SMALL * SMALL)
    }

    /// Reads the next value as an entry.
    pub(super) fn value<'t, 'c: 't>(
        &mut self,
        cursor: &mut Cursor<'c>,
        tape: &'t mut Tape,
    ) -> Result<(Json, Value<'t>), ParseError> {
        let (json, value) = cursor.taped(tape, self.most_values)?.ok_or(Excess::Values(self.most_values))?;
        self.count(json.bytes().len())?;
        Ok((json, value))
    }
}
