//! The memory that copies of traffic and their analysis may take, shared by the threads that make and read them.
//!
//! Whatever is large is charged through a [`Held`] that lives exactly as long as the bytes do, so the count is right
//! whoever keeps them: a queue, a conversation or an aside.

mod buffer;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::buffer::Mapping;
pub use self::buffer::{Allocate, Block, Buffer, SMALL, from_heap};

/// What requests under way may take beyond what conversations may keep.
pub(crate) const HEADROOM: usize = 16 << 20;
/// Filling fresh pages costs more than all the rest of relaying, so a few buffers are kept for the next request.
const SPARE_BYTES: usize = 12 << 20;
const SPARE_BUFFERS: usize = 16;

/// Why something is not kept whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("`gateway.memory_mib` left no room for it")]
    Memory,
    #[error("it has more than {0} MiB")]
    Size(usize),
    #[error("it has more than {0} messages, tools and options")]
    Entries(usize),
    #[error("a part of it has more than {0} JSON keys and values")]
    Values(usize),
    #[error("its encoding cannot be read")]
    Encoding,
}

/// The default has no limit, and keeps no spare buffer.
#[derive(Clone, Default)]
pub struct Budget(Option<Arc<Shared>>);

struct Shared {
    allocate: Allocate,
    limit: AtomicUsize,
    /// With the spare buffers.
    used: AtomicUsize,
    /// Oldest first.
    spare: Mutex<Vec<Mapping>>,
}

impl Shared {
    fn spare(&self) -> MutexGuard<'_, Vec<Mapping>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, size: usize) -> bool {
        let fitting = |used: usize| used.checked_add(size).filter(|&sum| sum <= self.limit.load(Relaxed));
        while self.used.fetch_update(Relaxed, Relaxed, fitting).is_err() {
            let Some(spare) = self.spare().pop() else { return false };
            self.used.fetch_sub(spare.resident, Relaxed);
        }
        true
    }
}

impl Budget {
    pub fn new(limit: usize, allocate: Allocate) -> Self {
        Self(Some(Arc::new(Shared {
            allocate,
            limit: limit.into(),
            used: 0.into(),
            spare: Mutex::default(),
        })))
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        self.0.iter().for_each(|shared| shared.limit.store(limit, Relaxed));
    }

    /// Without the spare buffers, which give way to anything.
    pub fn used(&self) -> usize {
        self.0.as_ref().map_or(0, |shared| {
            let spare: usize = shared.spare().iter().map(|it| it.resident).sum();
            shared.used.load(Relaxed).saturating_sub(spare)
        })
    }

    /// Nothing yet.
    pub fn hold(&self) -> Held {
        Held { budget: self.clone(), size: 0 }
    }

    /// The newest spare buffer that `fits`, with its charge.
    fn reuse(&self, fits: impl Fn(&Mapping) -> bool) -> Option<(Mapping, Held)> {
        let mut spare = self.0.as_ref()?.spare();
        let at = spare.iter().rposition(fits)?;
        let held = Held { budget: self.clone(), size: spare[at].resident };
        Some((spare.remove(at), held))
    }
}

/// A charge, which ends when it is dropped.
#[derive(Default)]
pub struct Held {
    budget: Budget,
    size: usize,
}

impl Held {
    /// Raises it to at least `size`, if there is room.
    pub fn reserve(&mut self, size: usize) -> Result<(), Excess> {
        if size > self.size {
            let has_room = self.budget.0.as_ref().is_none_or(|shared| shared.take(size - self.size));
            self.size = has_room.then_some(size).ok_or(Excess::Memory)?;
        }
        Ok(())
    }

    /// For what is allocated already, whether or not there was room.
    pub fn set(&mut self, size: usize) {
        if let Some(shared) = self.budget.0.as_ref().filter(|_| size != self.size) {
            shared.used.fetch_add(size.wrapping_sub(self.size), Relaxed);
        }
        self.size = size;
    }

    /// Passes the charge for `mapping` to the spare buffers.
    fn recycle(&mut self, mapping: Mapping) {
        self.set(mapping.resident);
        let Some(shared) = self.budget.0.as_ref().filter(|_| mapping.resident <= SPARE_BYTES) else { return };
        self.size = 0;
        let mut spare = shared.spare();
        spare.push(mapping);
        while spare.len() > SPARE_BUFFERS || spare.iter().map(|it| it.resident).sum::<usize>() > SPARE_BYTES {
            shared.used.fetch_sub(spare.remove(0).resident, Relaxed);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.set(0);
    }
}
