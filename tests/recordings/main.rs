//! Recorded traffic of real agents and providers, from the folder that `SIDEWIRE_RECORDINGS` names.

#[path = "../common/mod.rs"]
mod common;

mod assembly;
mod data;
mod forks;
mod meaning;
mod misses;
mod providers;
mod purposes;
mod relay;
mod search;
mod stage;
mod usage;
