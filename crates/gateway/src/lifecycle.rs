//! Whether the gateway is in use, and how far it has come in stopping.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::sync::lock;

#[derive(Clone)]
pub struct Lifecycle {
    /// Open exchanges, which a stop waits for.
    pub work: TaskTracker,
    /// Connections that may still bring a first request, which a stop waits for too.
    pub newcomers: TaskTracker,
    /// The gateway takes no new work.
    pub closing: CancellationToken,
    /// It closes because the user said so, and launchers must not bring it back.
    pub stopped_by_user: CancellationToken,
    /// Open streams are not waited for.
    pub cutting: CancellationToken,
    pub drained: CancellationToken,
    last_used: Arc<Mutex<Instant>>,
}

impl Lifecycle {
    pub fn start() -> Self {
        let (work, newcomers, closing, stopped_by_user, cutting, drained) = Default::default();
        let last_used = Arc::new(Mutex::new(Instant::now()));
        Self { work, newcomers, closing, stopped_by_user, cutting, drained, last_used }
    }

    pub fn touch(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub fn unused_for(&self) -> Duration {
        lock(&self.last_used).elapsed()
    }
}
