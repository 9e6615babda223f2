//! The built binary in tmux, against the simulator. `.ci/run terminal` runs these.

#[path = "../common/mod.rs"]
mod common;

mod panel;
mod restoring;
mod resuming;
mod tmux;
mod top;
