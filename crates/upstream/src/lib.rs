//! Reaches a provider as one agent would: through its proxy, with its exceptions and its roots.
//!
//! Nothing here reads this process's proxy or CA variables. Each request brings an [`Egress`](sidewire_api::Egress),
//! so one gateway can serve agents that reach the network in different ways.

mod dial;
mod flushed;
mod gathered;
pub mod headers;
mod link;
mod no_proxy;
mod pool;
mod replay;
pub mod roots;
mod rules;

pub use dial::{DialError, Dialer, Io, Stream, Target, password};
pub use flushed::Flushed;
pub use gathered::Gathered;
pub use pool::{Failure, Pool};
pub use replay::{Recall, Replay};
pub use rules::system_proxy;

/// An error and its sources. None of them holds a URL, whose path or query may hold a key.
fn cause(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
