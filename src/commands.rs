//! A module for each command, or for a few that belong together.

pub mod asides;
pub mod ask;
pub mod doctor;
pub mod hook;
pub mod log;
pub mod search;
pub mod serve;
pub mod status;
