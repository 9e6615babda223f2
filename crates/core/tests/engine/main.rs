//! Whole conversations through the engine, on a simulated clock and with no socket.

mod asides;
mod checkpoints;
mod continuation;
mod conversations;
mod memory;
mod misses;
mod quota;
mod restarts;
mod skipping;
mod warm;
mod world;
