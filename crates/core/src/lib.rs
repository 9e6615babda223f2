//! Every decision sidewire makes about the wire, with no async, files, clock or randomness.
//!
//! An agent's content is held as slices of the bytes it sent ([`wire::json::Json`]), so whatever is sent on
//! keeps its key order, number text and escapes. Provider field names live in [`dialect`], and what is particular
//! to one agent in [`agent`].

pub mod agent;
pub mod budget;
pub mod call;
pub mod cause;
pub mod conversation;
mod destination;
pub mod dialect;
pub mod effect;
pub mod endpoint;
pub mod engine;
pub mod expectation;
pub mod feature;
pub mod fork;
pub mod head;
pub mod id;
pub mod model;
pub mod pricing;
pub mod reader;
pub mod recent;
pub mod record;
pub mod settings;
pub mod socket;
pub mod time;
pub mod usage;
pub mod wire;
