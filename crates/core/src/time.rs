//! The time of an input. The core reads no clock.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Debug, Clone, Copy, Default)]
pub struct Time {
    /// It goes on while a laptop sleeps, as a provider's cache ages, but it can be set back.
    pub wall: Timestamp,
    /// From any fixed start. It never goes back, and timers run on it.
    pub uptime: Duration,
}

impl Time {
    pub(crate) fn since(self, earlier: Self) -> Duration {
        self.uptime.saturating_sub(earlier.uptime)
    }

    /// Zero if the clock has been set back past `earlier`.
    pub(crate) fn wall_since(self, earlier: Timestamp) -> Duration {
        self.wall.duration_since(earlier).try_into().unwrap_or_default()
    }
}
