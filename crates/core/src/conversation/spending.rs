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
        let Record { purpose, usage, cost_usd, .. } = *record;
        self.account.cost_usd += cost_usd.unwrap_or(0.0);
        self.account.unpriced += u64::from(usage.is_some() && cost_usd.is_none());
        self.account.misses += u64::from(why.is_some());
        if purpose.is_turn() && usage.is_some() {
            (self.account.usage, self.account.miss) = (usage, record.miss.clone());
        }
        let (time, error) = (record.started.wall, record.error.as_ref().map(|error| error.name().into()));
        let request = Request { time, purpose: purpose.name().into(), usage, cost_usd, error, why };
        push_bounded(&mut self.recent, request, RECENT);
    }
}
