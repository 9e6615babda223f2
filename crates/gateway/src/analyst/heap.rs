//! Trims the heap after a burst. Ordinary turns leave it alone, since the next would have to fault its pages in again.

use std::time::Duration;

use sidewire_core::budget::Budget;
use sidewire_os::memory;

/// How long after traffic the heap is looked at.
const DELAY: Duration = Duration::from_millis(500);
/// Beyond the least that it has had since it was last trimmed.
const SLACK: usize = 16 << 20;

#[derive(Default)]
pub struct Heap {
    /// In uptime.
    pub next_look: Option<Duration>,
    /// Of what is resident and not charged to the budget.
    least: usize,
}

impl Heap {
    pub fn tend(&mut self, now: Duration, had_traffic: bool, budget: &Budget) {
        if self.next_look.take_if(|next| *next <= now).is_some() {
            let uncharged =
                || memory::resident().map_or(0, |resident| resident.saturating_sub(budget.used()));
            let found = uncharged();
            self.least = self.least.min(found);
            if found > self.least + SLACK {
                memory::trim();
                self.least = uncharged();
                // The connections of a burst may close only after its last row.
                self.next_look = Some(now + 2 * DELAY);
            }
        }
        self.next_look = self.next_look.or(had_traffic.then_some(now + DELAY));
    }
}
