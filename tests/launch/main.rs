//! `sidewire run`, with shell scripts in the agents' place.

#[cfg(unix)]
mod account;
mod claude;
mod codex;
#[path = "../common/mod.rs"]
mod common;
#[cfg(unix)]
mod install;
mod listener;
mod plugins;
mod process;
mod programs;
mod proxied;
mod script;
#[cfg(unix)]
mod shells;
#[cfg(unix)]
mod signals;
#[path = "../agents/user.rs"]
mod user;
#[cfg(windows)]
mod windows;
