//! The control API of a sidewire gateway: its types, where to find the gateway, and a client.
//!
//! The API lives under [`PREFIX`] on the gateway's own listener and needs the bearer token from [`Home`].
//! Its JSON is a released interface: fields are added, never renamed or removed. What it reports holds no
//! credential and no handle.

mod aside;
mod cache;
#[cfg(feature = "client")]
mod client;
mod compaction;
mod context;
mod discussion;
pub mod display;
pub mod failed_checks;
mod forward;
#[cfg(feature = "client")]
mod home;
mod launch;
#[cfg(feature = "client")]
pub mod mailbox;
mod prices;
#[cfg(feature = "client")]
pub mod proof;
mod quota;
mod refusal;
mod row;
#[cfg(feature = "client")]
pub mod saved;
mod search;
mod session;
mod settings;
mod status;
#[cfg(feature = "client")]
pub mod unseen;
mod usage;
mod views;

pub use aside::*;
pub use cache::*;
#[cfg(feature = "client")]
pub use client::{Client, Connection, Error, Events};
pub use compaction::*;
pub use context::*;
pub use discussion::{Discussion, Part, Round, RoundState, with_input};
pub use forward::*;
#[cfg(feature = "client")]
pub use home::{Endpoint, Home, HomeError, random_id};
pub use launch::*;
pub use prices::*;
pub use quota::*;
pub use refusal::*;
pub use row::*;
pub use search::*;
pub use session::*;
pub use settings::*;
pub use status::*;
pub use usage::*;
pub use views::*;

/// The path under which the control API is served. No route can have this name.
pub const PREFIX: &str = "/_sidewire/v1";
