//! sidewire's server: it relays requests, drives the engine, and serves the control API.
//!
//! The relay moves bytes and hands copies to the analyst, the thread that owns the engine. Nothing that the analyst
//! or a sink does can fail a relay, and the relay waits for the analyst only to plan a rewrite, or while that is far behind.

mod analyst;
pub mod catalogues;
mod clock;
mod config;
mod connection;
mod control;
mod effects;
mod feature;
mod forks;
mod guard;
mod handover;
mod host_requests;
mod launches;
mod lifecycle;
mod provider;
mod relay;
mod router;
pub mod routes;
mod server;
pub mod sink;
mod sockets;
mod sync;
mod upstream;

pub use config::Source;
pub use router::openapi;
pub use server::{Options, Server, StartError};
