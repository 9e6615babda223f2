//! All that sidewire does differently on another operating system.
//!
//! No other crate has code for one platform, and nothing public here has a platform's type. `unix` and `windows` have
//! the same modules with the same items: the first says what each is for, and the second what differs. What a launcher
//! knows of its agent on a platform, such as the shell that it runs, stays in that launcher.

pub mod lock;
pub mod memory;
pub mod network;
pub mod process;
mod signal_kind;
#[cfg(test)]
mod tests;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
#[allow(unsafe_code, reason = "no safe crate offers these calls")]
mod windows;

pub use self::system::{channel, child, daemon, file, handover, program, signal, stored_path, terminal};
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;

/// For what agents and shells do differently there.
pub const IS_WINDOWS: bool = cfg!(windows);
