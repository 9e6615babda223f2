//! Where every finished request is counted: in the ledger, the metrics and its conversation's account.

use std::collections::VecDeque;

use sidewire_api::{Account, Activity, Excerpt, LaunchEvent, Request, Row, Why};
use sidewire_core::agent::Purpose;
use sidewire_core::cause::Cause;

use super::Registry;
use super::conversation::Conversation;
use crate::errands::Errand;
use crate::why;
use sidewire_core::settings::Settings;

const RECENT_REQUESTS: usize = 60;
const RECENT_MISSES: usize = 500;

#[derive(Default)]
pub struct Books {
    account: Account,
    recent: VecDeque<Request>,
}

fn push_bounded<T>(list: &mut VecDeque<T>, value: T, limit: usize) {
    if list.len() == limit {
        list.pop_front();
    }
    list.push_back(value);
}

impl Registry {
    pub fn record(&mut self, row: Row, excerpt: Option<Excerpt>, settings: &Settings) {
        self.ledger.record(row.clone());
        self.metrics.count(&row, settings);
        let why = why::explain(&row, excerpt);
        why.iter().for_each(|why| push_bounded(&mut self.misses, why.clone(), RECENT_MISSES));
        let Some(conversation) =
            self.conversations.iter_mut().rfind(|own| Some(&own.id) == row.conversation.as_ref())
        else {
            return;
        };
        let is = |purpose: Purpose| row.purpose == purpose.name();
        let Books { account, recent } = &mut conversation.books;
        account.cost_usd += row.cost_usd.unwrap_or(0.0);
        account.unpriced += u64::from(row.usage.is_some() && row.cost_usd.is_none());
        account.misses += u64::from(why.is_some());
        if let Some(usage) = row.usage {
            if is(Purpose::Main) || is(Purpose::Subagent) {
                (account.usage, account.miss) = (row.usage, row.miss.clone());
            } else if let Some(cached) = conversation.cached.as_mut()
                && usage.cache_read >= cached.tokens().max(1)
                && !is(Purpose::Search)
            {
                // A read renews the entry. A search reads one of its own.
                cached.used = cached.used.max(row.time);
            }
        }
        let launch = conversation.cached.as_ref().and_then(|cached| cached.head.launch.as_ref());
        let is_news = |why: &&Why| is(Purpose::Main) && why.miss.finding.cause != Cause::BelowMinimum.name();
        if let Some((why, launch)) = why.as_ref().filter(is_news).zip(launch) {
            let text =
                format!("cache miss: {}; lost {}. `sidewire why` has more.", why.explanation, why.loss());
            let event = LaunchEvent::Miss { session: conversation.sender.session.clone(), text };
            let _ = self.errands.send(Errand::Tell { launch: launch.id.clone(), event });
        }
        let Row { time, purpose, usage, cost_usd, error, .. } = row;
        push_bounded(recent, Request { time, purpose, usage, cost_usd, error, why }, RECENT_REQUESTS);
    }

    pub fn misses(&self) -> Vec<Why> {
        self.misses.iter().cloned().collect()
    }

    pub fn metrics(&self) -> String {
        self.metrics.text()
    }

    pub fn activity(&self, settings: &Settings) -> Vec<Activity> {
        let activity = |own: &Conversation| {
            Some(Activity {
                conversation: self.summary(own, settings)?,
                requests: own.books.recent.iter().cloned().collect(),
            })
        };
        let mut all: Vec<_> = self.conversations.iter().filter_map(activity).collect();
        all.sort_by_key(|activity| std::cmp::Reverse(activity.conversation.updated));
        all
    }
}

impl Conversation {
    pub(super) fn account(&self, settings: &Settings) -> Account {
        let cached = self.cached.as_ref().filter(|cached| !cached.is_replaced);
        Account {
            expires: cached.and_then(|cached| cached.expires(settings)),
            cold_usd: cached.and_then(|cached| cached.cold_usd(settings)),
            warm: self.warming.state.clone(),
            ..self.books.account.clone()
        }
    }
}
