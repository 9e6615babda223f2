//! Checkpoints.

pub mod compaction;
