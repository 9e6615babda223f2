//! `sidewire run`, with shell scripts in the agents' place.

mod claude;
mod codex;
#[path = "../common/mod.rs"]
mod common;
mod listener;
mod plugins;
mod process;
mod programs;
mod script;
#[path = "../agents/user.rs"]
mod user;
