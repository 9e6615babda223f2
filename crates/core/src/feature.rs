//! What sidewire does with the conversations that it sees.
//!
//! Each feature owns its state, reads the shared values through a [`View`](crate::conversation::View), and imports no
//! other feature. Those that follow the traffic are fields of the [`Engine`](crate::engine::Engine). An aside, a search
//! or a compaction is a job: it is built from a view, names its calls, and judges their outcomes.

pub mod aside;
pub mod checkpoint;
pub mod continuation;
pub mod miss;
pub mod quota;
pub mod search;
pub mod session;
pub(crate) mod warm;
