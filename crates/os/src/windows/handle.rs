//! What the other modules share of Windows' calls.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Threading::OpenProcess;

/// For a call that gives zero when it fails.
pub fn check(outcome: i32) -> io::Result<()> {
    if outcome == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Takes what a call has just returned.
///
/// # Safety
///
/// If it is a handle, nothing else may close it.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is valid, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// With a zero at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The text from a call that takes a buffer and its length, and gives the length that it needs if that is more.
pub fn text(call: impl Fn(*mut u16, u32) -> u32) -> Option<String> {
    let mut buffer = vec![0; call(std::ptr::null_mut(), 0) as usize];
    call(buffer.as_mut_ptr(), buffer.len() as u32);
    String::from_utf16(buffer.split(|unit| *unit == 0).next()?).ok().filter(|text| !text.is_empty())
}

pub fn process(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: it takes no pointer, and gives a new handle.
    unsafe { owned(OpenProcess(access, 0, pid)) }
}
