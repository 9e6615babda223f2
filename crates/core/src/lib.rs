//! Every decision sidewire makes about the wire, with no async, files, clock or randomness.
//!
//! An agent's content is held as slices of the bytes it sent ([`json::Json`]), so whatever is sent on
//! keeps its key order, number text and escapes. Provider field names live in [`dialect`], and what is particular
//! to one agent in [`agent`].

pub mod agent;
pub mod cache;
pub mod compaction;
pub mod continuation;
pub mod dialect;
pub mod digest;
pub mod fork;
pub mod json;
pub mod miss;
pub mod pricing;
pub mod reply;
pub mod request;
pub mod sse;
pub mod usage;
