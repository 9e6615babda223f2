//! Locks between processes. One lasts while its file is open, so a process that is killed leaves none behind.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// Waits for an exclusive lock.
pub fn take(file: &File) -> io::Result<()> {
    file.lock()
}

/// Takes an exclusive lock. False if there is one already, of either kind.
pub fn try_take(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether the file or folder has a lock of either kind. Two that ask at once may see each other.
pub fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

pub fn is_held_exclusively(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// A lock on a folder that several processes can hold at once.
pub struct Shared(File);

impl Shared {
    pub fn take(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
        folder.lock_shared()?;
        Ok(Self(folder))
    }

    pub fn release(&self) {
        let _ = self.0.unlock();
    }
}
