//! sidewire's listener, relay, conversation registry and ledger.
//!
//! The relay moves bytes and hands copies to the analyst, a thread that owns everything known about conversations.
//! Nothing that the analyst or the ledger does can fail a relay, and only a request that may be rewritten waits for
//! the analyst.

mod analyst;
mod call;
mod checkpoints;
mod compaction;
pub mod config;
mod connection;
mod control;
mod errands;
mod exchange;
mod feature;
mod guard;
mod handover;
mod launches;
mod loans;
mod probe;
mod reading;
mod registry;
mod relay;
mod routes;
mod search;
mod server;
pub mod sink;
mod spare;
mod state;
mod upstream;
mod warm;
pub mod why;

pub use server::{Options, Server, StartError};
