//! The time that the engine is given.

use std::sync::LazyLock;
use std::time::Instant;

use jiff::Timestamp;
use sidewire_core::time::Time;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn now() -> Time {
    Time { wall: Timestamp::now(), uptime: START.elapsed() }
}
