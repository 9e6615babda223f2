//! The control API of a sidewire gateway: its types, where to find the gateway, and a client.
//!
//! The API lives under [`PREFIX`] on the gateway's own listener and needs the bearer token from [`Home`].
//! Its JSON is a released interface: fields are added, never renamed or removed.

mod aside;
mod cache;
mod client;
mod compaction;
mod context;
mod discussion;
pub mod display;
mod forward;
mod home;
pub mod proof;
mod search;
mod types;

pub use aside::*;
pub use cache::*;
pub use client::{Client, Connection, Error, Events};
pub use compaction::*;
pub use context::*;
pub use discussion::{Discussion, Part, Round, RoundState};
pub use forward::*;
pub use home::{Endpoint, Home, HomeError, random_id};
pub use search::*;
pub use types::*;

/// The path under which the control API is served. No route can have this name.
pub const PREFIX: &str = "/_sidewire/v1";
