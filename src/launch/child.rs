//! Starts the agent: in our place, or as a child where there is something to do afterwards.

use std::io::{self, ErrorKind};
use std::process::Command;

use sidewire_os::child::{self, Ending};

use crate::output;

/// Returns only if the command cannot be started.
pub fn exec(mut command: Command) -> Ending {
    let error = child::exec(&mut command);
    not_started(&command, &error)
}

/// Runs the command to its end, and gives `started` its process id. Blocks.
pub fn supervise(mut command: Command, started: impl FnOnce(u32)) -> io::Result<Ending> {
    match child::spawn(&mut command) {
        Ok(agent) => {
            started(agent.id());
            child::supervise(agent)
        }
        Err(error) => Ok(not_started(&command, &error)),
    }
}

fn not_started(command: &Command, error: &io::Error) -> Ending {
    let program = command.get_program().display();
    if error.kind() == ErrorKind::NotFound {
        output::note(format_args!("sidewire: cannot run {program}: not found; install it or give its path"));
        return Ending::with_code(127);
    }
    output::note(format_args!("sidewire: cannot run {program}: {error}"));
    Ending::with_code(126)
}
