//! Real agents, started by `sidewire run`, against the simulated provider. `.ci/run agents` runs these.

mod archive;
mod chain;
mod claude;
mod codex;
mod codex_socket;
#[path = "../common/mod.rs"]
mod common;
mod continuation;
mod dsh;
mod dsh_compaction;
mod dsh_desk;
mod dsh_web;
mod misses;
mod opencode;
mod pi;
mod pi_aside;
mod pi_checkpoint;
mod pi_compaction;
mod pi_cost;
mod pi_desk;
mod pi_modes;
mod pi_overlay;
mod pi_package;
mod pi_rebuilt;
mod pi_search;
mod pi_send_back;
mod pi_session;
mod pi_socket;
mod pi_threads;
mod pi_tree;
mod proof;
mod rpc;
mod send_back;
mod user;
