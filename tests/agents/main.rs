//! Real agents, started by `sidewire run`, against the simulated provider. `.ci/run agents` runs these.

#![cfg(unix)]

mod aside_reads;
mod chain;
mod claude;
mod codex;
mod codex_socket;
#[path = "../common/mod.rs"]
mod common;
mod continuation;
mod continuation_others;
mod continuation_upload;
mod dsh;
mod dsh_bundle;
mod dsh_compaction;
mod dsh_desk;
mod dsh_permissions;
mod dsh_stand_in;
mod dsh_web;
mod eject;
mod inside;
mod install;
mod installs;
mod misses;
mod opencode;
mod opencode_compaction;
mod own_process;
mod pi;
mod pi_aside;
mod pi_checkpoint;
mod pi_commands;
mod pi_compaction;
mod pi_cost;
mod pi_desk;
mod pi_hooks;
mod pi_modes;
mod pi_package;
mod pi_panel;
mod pi_rebuilt;
mod pi_search;
mod pi_send_back;
mod pi_session;
mod pi_socket;
mod pi_threads;
mod pi_tree;
mod prices;
mod proof;
mod rpc;
mod screen;
mod send_back;
mod user;
