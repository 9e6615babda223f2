//! Continuation.

pub mod chain;
