//! What a conversation has cost since the gateway started, and its newest requests.

use std::collections::VecDeque;

use sidewire_api::{Account, Request, Why};

use crate::recent::push_bounded;
use crate::record::Record;

const RECENT: usize = 60;

#[derive(Default)]
pub(crate) struct Spending {
    pub account: Account,
    /// Oldest first.
    pub recent: VecDeque<Request>,
}

impl Spending {
    pub(super) fn add(&mut self, record: &Record, why: Option<Why>) {
        let Record { purpose, usage, cost_usd, estimated, .. } = *record;
        let (sum, left_out) = match record.subscription {
            Some(_) => {
                let subscribed = self.account.subscription.get_or_insert_default();
                subscribed.quota = record.quota.clone().or(subscribed.quota.take());
                (&mut subscribed.cost_usd, &mut subscribed.unpriced)
            }
            None => (&mut self.account.cost_usd, &mut self.account.unpriced),
        };
        *sum += cost_usd.unwrap_or(0.0);
        *left_out += u64::from(record.is_left_out());
        self.account.misses += u64::from(why.is_some());
        if purpose.is_turn() && usage.is_some() {
            (self.account.usage, self.account.miss) = (usage, record.miss.clone());
        }
        let (time, error) = (record.started.wall, record.error.as_ref().map(|error| error.name().into()));
        let request =
            Request { time, purpose: purpose.name().into(), usage, cost_usd, estimated, error, why };
        push_bounded(&mut self.recent, request, RECENT);
    }
}
