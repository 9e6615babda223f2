//! Linux and macOS.

pub mod channel;
pub mod child;
pub mod daemon;
pub mod file;
pub mod handover;
pub mod lock;
pub mod program;
pub mod signal;
pub mod stored_path;
pub mod terminal;
