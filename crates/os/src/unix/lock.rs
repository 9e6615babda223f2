//! The locks that can be passed on, or lie on a folder.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// Opens a private file with an exclusive lock that a [handover](super::handover) passes on. `None` if it has one.
pub fn claim(path: &Path) -> io::Result<Option<File>> {
    let file = super::file::open_private(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A claim that is made in the same instant fails.
pub fn is_claimed(path: &Path) -> bool {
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

    /// Two that ask at once may see each other.
    pub fn is_held(folder: &Path) -> bool {
        File::open(folder).is_ok_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
    }

    pub fn release(&self) {
        let _ = self.0.unlock();
    }
}

/// A lock on a folder that one process holds at a time.
pub struct Turn {
    _folder: File,
}

impl Turn {
    pub fn wait(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
        folder.lock()?;
        Ok(Self { _folder: folder })
    }
}
