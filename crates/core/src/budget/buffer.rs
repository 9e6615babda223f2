//! Bytes that are charged to a budget for as long as any slice of them lives.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::{Budget, Excess, Held};

/// Up to this size a buffer comes from the allocator, and is never refused.
pub const SMALL: usize = 32 << 10;

/// Zeros, of which only the pages that have been written are resident.
pub trait Block: Send + Sync {
    fn bytes(&self) -> &[u8];

    fn bytes_mut(&mut self) -> &mut [u8];

    /// Says that `range` is about to be written for the first time.
    fn prepare(&self, _range: Range<usize>) {}
}

/// Where the larger buffers come from.
pub type Allocate = fn(usize) -> io::Result<Box<dyn Block>>;

pub fn from_heap(size: usize) -> io::Result<Box<dyn Block>> {
    Ok(Box::new(vec![0; size]))
}

impl Block for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }
}

pub(super) struct Mapping {
    pages: Box<dyn Block>,
    /// How much of it has ever been written.
    pub resident: usize,
}

impl Mapping {
    fn capacity(&self) -> usize {
        self.pages.bytes().len()
    }

    fn is_snug_for(&self, size: usize) -> bool {
        self.capacity() >= size && self.resident <= size + size / 16 + SMALL
    }
}

pub struct Buffer {
    small: Vec<u8>,
    large: Option<Mapping>,
    length: usize,
    held: Held,
}

impl Buffer {
    pub fn new(budget: &Budget) -> Self {
        Self { small: Vec::new(), large: None, length: 0, held: budget.hold() }
    }

    /// Makes sure of room for `size` bytes in all, which is what it is expected to end with.
    pub fn reserve(&mut self, size: usize) -> Result<(), Excess> {
        match &self.large {
            None if size <= SMALL => self.small.reserve_exact(size.saturating_sub(self.length)),
            Some(large) if size <= large.capacity() => self.held.reserve(size)?,
            // A conversation's next request is a little larger, and pages that are not written cost nothing.
            _ => self.move_to(size, size + size / 8 + 2 * SMALL, |spare| spare.is_snug_for(size))?,
        }
        Ok(())
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Excess> {
        let end = self.length + bytes.len();
        if end > self.large.as_ref().map_or(SMALL, Mapping::capacity) {
            self.move_to(end, 2 * end, |spare| spare.capacity() >= end)?;
        }
        if let Some(large) = &mut self.large {
            self.held.reserve(end)?;
            if end > large.resident + SMALL {
                large.pages.prepare(large.resident..end);
            }
            large.resident = large.resident.max(end);
            large.pages.bytes_mut()[self.length..end].copy_from_slice(bytes);
        } else {
            self.small.extend_from_slice(bytes);
        }
        self.length = end;
        Ok(())
    }

    pub fn freeze(mut self) -> Bytes {
        let length = self.length;
        if self.large.as_ref().is_some_and(|large| !large.is_snug_for(length)) {
            // If there is no room for the move, the waste stays charged.
            let _ = self.move_to(length, length + 2 * SMALL, |spare| spare.is_snug_for(length));
        }
        self.held.set(self.large.as_ref().map_or(self.small.capacity(), |large| large.resident));
        Bytes::from_owner(self)
    }

    /// Into a spare buffer that `fits`, or else a new one of this `capacity`, with `size` bytes charged.
    fn move_to(
        &mut self,
        size: usize,
        capacity: usize,
        fits: impl Fn(&Mapping) -> bool,
    ) -> Result<(), Excess> {
        let mut larger = Self::new(&self.held.budget);
        if let Some((spare, held)) = self.held.budget.reuse(fits) {
            (larger.large, larger.held) = (Some(spare), held);
        }
        larger.held.reserve(size)?;
        if larger.large.is_none() {
            let allocate =
                self.held.budget.0.as_ref().map_or(from_heap as Allocate, |shared| shared.allocate);
            larger.large = Some(Mapping { pages: allocate(capacity).or(Err(Excess::Memory))?, resident: 0 });
        }
        larger.push(self.as_ref())?;
        *self = larger;
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self.large.as_ref().map_or(&self.small, |large| &large.pages.bytes()[..self.length])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.large.take().into_iter().for_each(|large| self.held.recycle(large));
    }
}
