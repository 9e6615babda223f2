//! A process is detached as it starts, and so needs no first step.

use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

use windows_sys::Win32::Foundation::{
    GetHandleInformation, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, DETACHED_PROCESS, GetCurrentProcess, GetProcessHandleCount,
};

pub fn command(program: &Path, _first_step: &[&str]) -> tokio::process::Command {
    tokio::process::Command::new(program)
}

/// A child gets every handle that can be inherited, and whoever reads our output would wait until that child ends.
pub fn spawn(command: &mut tokio::process::Command) -> io::Result<tokio::process::Child> {
    let inheritable = inheritable();
    let mark = |flag| {
        for handle in &inheritable {
            // SAFETY: it only changes a flag, and fails for a handle that has been closed since.
            unsafe { SetHandleInformation(*handle, HANDLE_FLAG_INHERIT, flag) };
        }
    };
    mark(0);
    // A terminal's or an agent's job may end all its processes. Not every job lets one leave.
    let child = match command.creation_flags(DETACHED_PROCESS | CREATE_BREAKAWAY_FROM_JOB).spawn() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            command.creation_flags(DETACHED_PROCESS).spawn()
        }
        child => child,
    };
    mark(HANDLE_FLAG_INHERIT);
    child
}

/// Windows has no list of them. They are multiples of four, and one that was inherited keeps its parent's number.
fn inheritable() -> Vec<HANDLE> {
    let (mut all, mut left, mut flags) = (Vec::new(), 0, 0);
    // SAFETY: the pointer is to a number.
    unsafe { GetProcessHandleCount(GetCurrentProcess(), &mut left) };
    for index in 1..1usize << 18 {
        let handle = (index * 4) as HANDLE;
        // SAFETY: it fails for a number that is no handle, and the pointer is to a number.
        if unsafe { GetHandleInformation(handle, &mut flags) } != 0 {
            left = left.saturating_sub(1);
            all.extend((flags & HANDLE_FLAG_INHERIT != 0).then_some(handle));
        }
        // Other threads may have opened some since they were counted.
        if left == 0 && index > 512 {
            break;
        }
    }
    all
}

/// It gets a console of its own, which nobody sees.
pub fn detach(command: &mut Command) -> io::Error {
    super::child::exec(command.creation_flags(CREATE_NO_WINDOW))
}

/// Windows has no such limit.
pub fn raise_descriptor_limit() {}
