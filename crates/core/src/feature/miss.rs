//! Cache misses.

pub mod difference;
pub mod excerpt;
pub mod verdict;
