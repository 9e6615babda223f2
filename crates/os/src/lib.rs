//! All that sidewire does differently on another operating system.
//!
//! No other crate has code for one platform, and nothing public here has a platform's type. What a launcher knows of its
//! agent on a platform, such as the shell that it runs, stays in that launcher.

pub mod channel;
pub mod child;
pub mod daemon;
pub mod file;
pub mod handover;
pub mod lock;
pub mod memory;
pub mod network;
pub mod process;
pub mod program;
pub mod signal;
pub mod terminal;
