//! A terminal that nobody looks at, and one that does not show what is typed.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::process::Command;

use rustix::fs::{Mode, OFlags, open};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, OptionalActions, Termios, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

pub struct Terminal {
    /// Gives what it shows. A program stops when this is not read.
    pub screen: File,
    pub keyboard: File,
}

/// Makes a new one the command's input and output. For one command of a process that has no terminal of its own.
pub fn attach(command: &mut Command) -> io::Result<Terminal> {
    let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    grantpt(&ours)?;
    unlockpt(&ours)?;
    let its = open(ptsname(&ours, [])?, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    tcsetwinsize(&its, Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 })?;
    command.stdin(its.try_clone()?).stdout(its);
    Ok(Terminal { screen: ours.try_clone()?.into(), keyboard: ours.into() })
}

/// Whether the attached program would get the marks around a paste, and so could tell it from keys.
pub fn passes_pastes() -> bool {
    true
}

/// The user's terminal echoes again when this is dropped.
pub struct Hidden(File, Termios);

pub fn hide_typing() -> io::Result<Hidden> {
    let terminal = match io::stdin() {
        input if input.is_terminal() => input.as_fd().try_clone_to_owned()?.into(),
        _ => super::file::terminal()?,
    };
    let before = tcgetattr(&terminal)?;
    let mut hidden = before.clone();
    hidden.local_modes.remove(LocalModes::ECHO);
    tcsetattr(&terminal, OptionalActions::Now, &hidden)?;
    Ok(Hidden(terminal, before))
}

impl Drop for Hidden {
    fn drop(&mut self) {
        // Half a secret must not reach the shell.
        let _ = tcsetattr(&self.0, OptionalActions::Flush, &self.1);
    }
}
