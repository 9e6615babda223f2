//! The built binary in tmux, against the simulator. `.ci/run terminal` runs these.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

#[path = "../gateway/launched.rs"]
#[allow(dead_code, reason = "each test binary uses its own part")]
mod launched;
mod panel;
mod permissions;
mod restoring;
mod resuming;
mod tmux;
mod top;
