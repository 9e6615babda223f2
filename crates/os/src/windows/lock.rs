//! A file's lock belongs to the process that took it, and a folder can have none. So a claim is a handle that shares
//! no right to write, which lasts as long as any copy of it, and a folder's lock is a mutex that is named for it.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null;
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::Foundation::{ERROR_SHARING_VIOLATION, WAIT_FAILED};
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ};
use windows_sys::Win32::System::Threading::{
    CreateMutexW, INFINITE, OpenMutexW, ReleaseMutex, SYNCHRONIZATION_SYNCHRONIZE, WaitForSingleObject,
};

use super::file::Identity;
use super::handle::{self, check, wide};

pub fn claim(path: &Path) -> io::Result<Option<File>> {
    super::private::create_file(path)?;
    unless_written(path, true)
}

pub fn is_claimed(path: &Path) -> bool {
    matches!(unless_written(path, false), Ok(None))
}

fn unless_written(path: &Path, writes: bool) -> io::Result<Option<File>> {
    match File::options().read(true).write(writes).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path)
    {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed()) => Ok(None),
        opened => opened.map(Some),
    }
}

/// The mutex exists while any process has it open.
pub struct Shared(Mutex<Option<OwnedHandle>>);

impl Shared {
    pub fn take(folder: &Path) -> io::Result<Self> {
        Ok(Self(Some(mutex("shared", folder)?).into()))
    }

    pub fn is_held(folder: &Path) -> bool {
        // SAFETY: the name ends in a zero, and the handle is new.
        let open = |name: Vec<u16>| unsafe {
            handle::owned(OpenMutexW(SYNCHRONIZATION_SYNCHRONIZE, 0, name.as_ptr()))
        };
        // That of a process which runs as an administrator may be closed to us.
        name("shared", folder)
            .and_then(open)
            .err()
            .is_none_or(|it| it.kind() == io::ErrorKind::PermissionDenied)
    }

    pub fn release(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// It must be dropped by the thread that has waited for it.
pub struct Turn(OwnedHandle);

impl Turn {
    pub fn wait(folder: &Path) -> io::Result<Self> {
        let mutex = mutex("turn", folder)?;
        // SAFETY: the mutex is open.
        check((unsafe { WaitForSingleObject(mutex.as_raw_handle(), INFINITE) } != WAIT_FAILED).into())?;
        Ok(Self(mutex))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // SAFETY: the mutex is open.
        unsafe { ReleaseMutex(self.0.as_raw_handle()) };
    }
}

fn mutex(kind: &str, folder: &Path) -> io::Result<OwnedHandle> {
    let name = name(kind, folder)?;
    // SAFETY: the name ends in a zero, and the handle is new.
    unsafe { handle::owned(CreateMutexW(null(), 0, name.as_ptr())) }
}

fn name(kind: &str, folder: &Path) -> io::Result<Vec<u16>> {
    let Identity(volume, index) = Identity::of(folder)?;
    Ok(wide(format!(r"Global\sidewire-{kind}-{volume}-{index}")))
}
