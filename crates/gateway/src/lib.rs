//! sidewire's listener, relay, conversation registry and ledger.
//!
//! The relay moves bytes and hands copies to the analyst, a thread that owns everything known about conversations.
//! Nothing that the analyst or the ledger does can fail a relay, and only a request that may be rewritten waits for
//! the analyst.

mod analyst;
mod aside;
mod call;
mod checkpoints;
mod compaction;
mod connection;
mod control;
pub mod decode;
mod errands;
mod exchange;
pub mod frames;
mod guard;
mod handover;
mod launches;
pub mod ledger;
mod loans;
mod metrics;
mod probe;
mod reading;
mod registry;
mod relay;
mod routes;
mod search;
mod server;
pub mod settings;
mod spare;
mod state;
mod tools;
mod upstream;
mod warm;
pub mod why;

pub use server::{Options, Server, StartError};
