//! Locks between processes. One lasts while its file is open, so a process that is killed leaves none behind.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

pub use crate::system::lock::{Shared, Turn, claim, is_claimed};

/// Waits for an exclusive lock, on a file whose content nobody needs: Windows then lets no other process read it.
pub fn take(file: &File) -> io::Result<()> {
    file.lock()
}

pub fn is_held_exclusively(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
