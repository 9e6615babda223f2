//! The I/O halves of the features.

pub mod aside;
