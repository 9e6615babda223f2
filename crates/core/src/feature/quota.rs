//! The newest that is known of each subscription's quota, and what has used it.

mod fit;
mod rises;
mod shares;

use std::collections::VecDeque;

use jiff::Timestamp;
use sidewire_api::{Quota, Window};

pub use self::shares::{Share, Shares, shares};
use crate::endpoint::quota::MOST_WINDOWS;
use crate::recent::push_bounded;

/// A relay that pools accounts may report a new one with each reply.
const MOST_ACCOUNTS: usize = 8;

#[derive(Default)]
pub struct Quotas(VecDeque<Quota>);

impl Quotas {
    /// A window that a reading leaves out, as one that only some models count towards, stays until it resets.
    pub fn add(&mut self, reading: Quota) {
        let known = self.0.iter().position(|known| known.is_of_same_account(&reading));
        let mut newer = reading;
        if let Some(mut older) = known.and_then(|at| self.0.remove(at)) {
            if older.observed > newer.observed {
                std::mem::swap(&mut older, &mut newer);
            }
            older.windows.retain(|window| {
                window.resets > Some(newer.observed) && newer.windows.iter().all(|it| it.name != window.name)
            });
            newer
                .windows
                .extend(older.windows.into_iter().take(MOST_WINDOWS.saturating_sub(newer.windows.len())));
            newer.windows.sort_by(Window::by_length);
        }
        push_bounded(&mut self.0, newer, MOST_ACCOUNTS);
    }

    /// Those with a window that has not reset, in an order that traffic does not change.
    pub fn current(&self, now: Timestamp) -> Vec<Quota> {
        let is_current = |quota: &&Quota| quota.windows.iter().any(|window| !quota.has_reset(window, now));
        let mut all: Vec<Quota> = self.0.iter().filter(is_current).cloned().collect();
        all.sort_by(|a, b| (&a.subscription, &a.account).cmp(&(&b.subscription, &b.account)));
        all
    }

    /// Another conversation may have brought a newer reading than `known`.
    pub(crate) fn renew(&self, known: &mut Quota) {
        if let Some(newest) = self.0.iter().find(|it| it.is_of_same_account(known)) {
            known.clone_from(newest);
        }
    }
}
