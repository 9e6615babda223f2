//! What sidewire does with the conversations that it sees.
//!
//! Each feature owns its state, reads the shared values through a [`View`](crate::conversation::View), and imports no
//! other feature. Only the [`Engine`](crate::engine::Engine) knows them all.

pub mod aside;
pub mod checkpoint;
pub mod continuation;
pub mod miss;
pub mod search;
pub(crate) mod warm;
