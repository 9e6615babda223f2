//! `sidewire run`, with shell scripts in the agents' place.

mod account;
mod claude;
mod codex;
#[path = "../common/mod.rs"]
mod common;
mod install;
mod listener;
mod plugins;
mod process;
mod programs;
mod proxied;
mod script;
mod shells;
#[path = "../agents/user.rs"]
mod user;
