//! A module for each command, or for a few that belong together.

pub mod ask;
pub mod doctor;
pub mod log;
pub mod serve;
pub mod status;
