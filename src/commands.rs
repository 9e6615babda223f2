//! A module for each command, or for a few that belong together.

pub mod asides;
pub mod ask;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod eject;
pub mod hook;
pub mod install;
pub mod internal;
pub mod lifecycle;
pub mod log;
pub mod overview;
mod pane;
pub mod prices;
pub mod quota;
pub mod report;
pub mod run;
mod scratch;
pub mod search;
pub mod serve;
pub mod status;
pub mod switch;
pub mod warm;
pub mod why;

/// The working directory, by which the gateway prefers a conversation.
fn directory() -> Option<String> {
    std::env::current_dir().ok().map(|directory| directory.to_string_lossy().into_owned())
}

/// A line about work in progress, which goes on if nobody listens.
fn say(message: String) {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "{}", sidewire_api::display::inert(&message));
}

/// A view has restored the terminal after a signal, and the program now dies of it.
fn after_view(error: sidewire_tui::Error) -> anyhow::Result<()> {
    match error {
        sidewire_tui::Error::Signal(signal) => Ok(signal.die()?),
        error => Err(error.into()),
    }
}
