//! The features.

pub mod checkpoint;
pub mod continuation;
pub mod miss;
