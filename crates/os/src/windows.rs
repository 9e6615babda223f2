//! Windows 10 from version 1809, which brought pseudo-consoles.

pub mod channel;
pub mod child;
pub mod daemon;
pub mod file;
mod handle;
pub mod handover;
pub mod lock;
mod npm;
mod private;
pub mod program;
pub mod signal;
mod socket;
pub mod stored_path;
pub mod terminal;
