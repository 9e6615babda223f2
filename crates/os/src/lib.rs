//! All that sidewire does differently on another operating system.
//!
//! No other crate names a platform, and nothing public here has a platform's type, so a port changes this crate alone.

pub mod channel;
pub mod child;
pub mod daemon;
pub mod file;
pub mod handover;
pub mod lock;
pub mod network;
pub mod process;
pub mod program;
pub mod signal;
