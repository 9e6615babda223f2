//! Locks that a panic cannot spoil.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every lock here guards a value that is whole between any two statements, so poisoning says nothing about it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
