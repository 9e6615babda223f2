//! The standard library cannot start a command on a pseudo-console, but a child inherits its parent's. So this process
//! joins one, which it can do only by way of a process that is on it.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use winapi_util::console::{mode, set_mode};
use windows_sys::Win32::System::Console::{
    AttachConsole, COORD, CreatePseudoConsole, ENABLE_ECHO_INPUT, ENABLE_VIRTUAL_TERMINAL_INPUT,
    FlushConsoleInputBuffer, FreeConsole, HPCON,
};
use windows_sys::Win32::System::Threading::{
    CreateProcessW, DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT,
    InitializeProcThreadAttributeList, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_INFORMATION,
    STARTF_USESTDHANDLES, STARTUPINFOEXW, TerminateProcess, UpdateProcThreadAttribute,
};

use super::file::terminal;
use super::handle::{self, check, wide};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Terminal {
    pub screen: File,
    pub keyboard: File,
}

/// The pseudo-console lasts as long as this process.
pub fn attach(command: &mut Command) -> io::Result<Terminal> {
    let ((input, keyboard), (screen, output), mut console) = (io::pipe()?, io::pipe()?, 0);
    let size = COORD { X: 200, Y: 50 };
    // SAFETY: the pipes are open, and it makes its own copies of them.
    match unsafe { CreatePseudoConsole(size, input.as_raw_handle(), output.as_raw_handle(), 0, &mut console) }
    {
        0.. => join(console)?,
        code => return Err(io::Error::from_raw_os_error(code)),
    }
    command
        .creation_flags(0)
        .stdin(terminal()?)
        .stdout(File::options().read(true).write(true).open("CONOUT$")?);
    Ok(Terminal { screen: OwnedHandle::from(screen).into(), keyboard: OwnedHandle::from(keyboard).into() })
}

fn join(console: HPCON) -> io::Result<()> {
    let ((pid, placeholder), deadline) = (start_placeholder(console)?, Instant::now() + PATIENCE);
    // SAFETY: these take no pointer, and the process is open.
    unsafe {
        FreeConsole();
        // It is on the console only once it has begun to run.
        let mut joined = check(AttachConsole(pid));
        while joined.is_err() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
            joined = check(AttachConsole(pid));
        }
        TerminateProcess(placeholder.as_raw_handle(), 0);
        joined
    }
}

/// A shell that does nothing but wait for a key.
fn start_placeholder(console: HPCON) -> io::Result<(u32, OwnedHandle)> {
    let system = std::env::var("SystemRoot").unwrap_or_else(|_| r"C:\Windows".into());
    let (program, mut line) = (wide(format!(r"{system}\System32\cmd.exe")), wide("cmd /d /c pause"));
    let (mut start, mut started, mut size) = (STARTUPINFOEXW::default(), PROCESS_INFORMATION::default(), 0);
    start.StartupInfo.cb = size_of_val(&start) as u32;
    // With none given, it gets the console's and not ours.
    start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    // SAFETY: the list has the size that the first call asks for and outlasts its use, both texts end in a zero, and
    // the two handles are new.
    unsafe {
        InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut size);
        let mut room = vec![0usize; size.div_ceil(size_of::<usize>())];
        let (list, kind) = (room.as_mut_ptr().cast(), PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE as usize);
        check(InitializeProcThreadAttributeList(list, 1, 0, &mut size))?;
        check(UpdateProcThreadAttribute(
            list,
            0,
            kind,
            console as _,
            size_of::<HPCON>(),
            null_mut(),
            null(),
        ))?;
        start.lpAttributeList = list;
        let (line, flags, start) =
            (line.as_mut_ptr(), EXTENDED_STARTUPINFO_PRESENT, (&raw const start).cast());
        let created = check(CreateProcessW(
            program.as_ptr(),
            line,
            null(),
            null(),
            0,
            flags,
            null(),
            null(),
            start,
            &mut started,
        ));
        DeleteProcThreadAttributeList(list);
        created?;
        drop(handle::owned(started.hThread));
        Ok((started.dwProcessId, handle::owned(started.hProcess)?))
    }
}

/// A console drops the marks unless its program has asked for escape sequences.
pub fn passes_pastes() -> bool {
    terminal().and_then(mode).is_ok_and(|mode| mode & ENABLE_VIRTUAL_TERMINAL_INPUT != 0)
}

pub struct Hidden(File, u32);

pub fn hide_typing() -> io::Result<Hidden> {
    let terminal = terminal()?;
    let before = mode(&terminal)?;
    set_mode(&terminal, before & !ENABLE_ECHO_INPUT)?;
    Ok(Hidden(terminal, before))
}

impl Drop for Hidden {
    fn drop(&mut self) {
        // SAFETY: the console is open.
        unsafe { FlushConsoleInputBuffer(self.0.as_raw_handle()) };
        let _ = set_mode(&self.0, self.1);
    }
}
