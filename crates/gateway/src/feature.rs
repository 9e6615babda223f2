//! The I/O half of each feature, and its routes in the control API. Continuation needs neither: the relay asks for
//! its plans, and its probes are effects.

pub mod aside;
pub mod checkpoint;
pub mod miss;
pub mod search;
pub mod warm;
