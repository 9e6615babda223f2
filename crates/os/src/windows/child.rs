//! No process can take another's place, so the program is always a child. It shares our console, from which it gets
//! Ctrl+C by itself, and it ends if we are killed.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitCode};
use std::ptr::null;

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GetConsoleCP, SetConsoleCtrlHandler};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, PROCESS_SET_QUOTA, PROCESS_TERMINATE};

use super::handle::{self, check};
use super::signal::Signal;

pub struct Ending(i32);

impl Ending {
    pub fn with_code(code: u8) -> Self {
        Self(code.into())
    }

    pub fn is_success(&self) -> bool {
        self.0 == 0
    }

    /// A code has 32 bits, and one of them stands for Ctrl+C.
    pub fn repeat(self) -> ExitCode {
        u8::try_from(self.0).map_or_else(|_| std::process::exit(self.0), ExitCode::from)
    }
}

/// For one of npm's batch files it runs what that would, since `cmd` passes on no line break and no long argument.
pub fn command(file: &OsStr, _name: &OsStr) -> Command {
    let mut command =
        super::npm::Shim::read(file.as_ref()).map_or_else(|| Command::new(file), |it| it.command());
    // SAFETY: it takes no argument.
    if unsafe { GetConsoleCP() } == 0 {
        // The child of a process without a console would get a window.
        command.creation_flags(CREATE_NO_WINDOW);
    }
    command
}

pub fn exec(command: &mut Command) -> io::Error {
    match spawn(command).and_then(supervise) {
        Ok(Ending(code)) => std::process::exit(code),
        Err(error) => error,
    }
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    extern "system" fn leave_to_child(event: u32) -> i32 {
        // After any other, as for a closed window, Windows ends us once this returns. The child needs its few seconds.
        if event > CTRL_BREAK_EVENT {
            loop {
                std::thread::park();
            }
        }
        1
    }
    // SAFETY: the handler is a plain function. Unlike ignoring Ctrl+C, it is not inherited.
    check(unsafe { SetConsoleCtrlHandler(Some(leave_to_child), 1) })?;
    command.spawn()
}

pub fn supervise(mut child: Child) -> io::Result<Ending> {
    // What the child starts stays outside, and may outlive both. In a job that allows no other, the child runs without.
    let _job =
        job(child.as_handle(), JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK);
    Ok(Ending(child.wait()?.code().unwrap_or(1)))
}

/// Any child can lead a [`Group`].
pub fn lead_group(_: &mut Command) {}

pub struct Group(OwnedHandle);

impl Group {
    pub fn led_by(pid: u32) -> io::Result<Self> {
        let leader = handle::process(pid, PROCESS_SET_QUOTA | PROCESS_TERMINATE)?;
        job(leader.as_handle(), JOB_OBJECT_LIMIT_BREAKAWAY_OK).map(Self)
    }

    /// Each ends it at once.
    pub fn send(&self, _: Signal) {
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

fn job(process: BorrowedHandle<'_>, flags: u32) -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the job is new, the process is open, and the limits are of the kind and size that are named.
    unsafe {
        let job = handle::owned(CreateJobObjectW(null(), null()))?;
        check(SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size))?;
        check(AssignProcessToJobObject(job.as_raw_handle(), process.as_raw_handle()))?;
        Ok(job)
    }
}
