//! One JSON document, gathered from pieces: whole while there is room, and otherwise abridged as it passes.

use bytes::Bytes;

use super::json::{Abridger, Fault, Tape};
use crate::budget::{Budget, Buffer, Excess};

/// Of a request's body or a socket's message, decoded.
pub const MAX_BODY: usize = 128 << 20;
/// Of an event, a reply that is not streamed, or the content of one that is.
pub const MAX_EVENT: usize = 32 << 20;
/// Keys and values in an event, or in one entry of a request. Reading them takes memory for each.
pub(crate) const MAX_VALUES: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub bytes: Bytes,
    /// As it came.
    pub size: usize,
    /// Why `bytes` are abridged, if they are. Then they hold names and counts, and no content that can be relied on.
    pub excess: Option<Excess>,
}

impl From<Bytes> for Document {
    fn from(bytes: Bytes) -> Self {
        Self { size: bytes.len(), bytes, excess: None }
    }
}

impl Document {
    /// Nothing is left of it.
    pub fn lost(excess: Excess) -> Self {
        Self { bytes: Bytes::new(), size: 0, excess: Some(excess) }
    }

    pub(crate) fn abridged(&self, excess: Excess) -> Self {
        Self {
            bytes: Abridger::of(&self.bytes).finish(),
            size: self.size,
            excess: self.excess.or(Some(excess)),
        }
    }

    /// Abridged, if it has too many parts to be read as one.
    pub(crate) fn bounded(self) -> Self {
        // Each takes two bytes at least.
        let has_too_many = self.bytes.len() > 2 * MAX_VALUES
            && Tape::default().read(&self.bytes, MAX_VALUES).is_err_and(|fault| fault == Fault::TooMany);
        if has_too_many { self.abridged(Excess::Values(MAX_VALUES)) } else { self }
    }
}

pub struct Collector {
    state: State,
    size: usize,
    most: usize,
}

enum State {
    Whole(Buffer),
    Abridged(Abridger, Excess),
}

impl Collector {
    /// For a document of at `most` this many bytes.
    pub fn new(budget: &Budget, most: usize) -> Self {
        Self { state: State::Whole(Buffer::new(budget)), size: 0, most }
    }

    /// Says that it will have `size` bytes. Of many that arrive at once, some are then whole, and not each in part.
    pub fn expecting(mut self, size: usize) -> Self {
        self.grow(size, |buffer| buffer.reserve(size));
        self
    }

    pub fn push(&mut self, piece: &[u8]) {
        self.size += piece.len();
        self.grow(self.size, |buffer| buffer.push(piece));
        if let State::Abridged(abridger, _) = &mut self.state {
            abridger.push(piece);
        }
    }

    /// What it has so far, unless that is abridged.
    pub fn whole(&self) -> Option<&[u8]> {
        if let State::Whole(buffer) = &self.state { Some(buffer.as_ref()) } else { None }
    }

    pub fn finish(self) -> Document {
        match self.state {
            State::Whole(buffer) => buffer.freeze().into(),
            State::Abridged(abridger, excess) => {
                Document { bytes: abridger.finish(), size: self.size, excess: Some(excess) }
            }
        }
    }

    fn grow(&mut self, size: usize, grow: impl Fn(&mut Buffer) -> Result<(), Excess>) {
        let State::Whole(buffer) = &mut self.state else { return };
        if let Err(excess) = if size > self.most { Err(Excess::Size(self.most >> 20)) } else { grow(buffer) }
        {
            self.state = State::Abridged(Abridger::of(buffer.as_ref()), excess);
        }
    }
}
