//! Real agents, started by `sidewire run`, against the simulated provider. `.ci/run agents` runs these.

mod claude;
mod codex;
#[path = "../common/mod.rs"]
mod common;
mod opencode;
mod pi;
mod pi_session;
mod proof;
mod user;
