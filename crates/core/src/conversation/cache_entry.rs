//! What a conversation has left in the provider's cache.

use std::time::Duration;

use jiff::Timestamp;

use super::{Context, Exchange};
use crate::agent::Purpose;
use crate::dialect::caching::Count;
use crate::dialect::request::Request;
use crate::id::ExchangeId;
use crate::model::{cacheable, shortfall};
use crate::record::Record;
use crate::settings::Settings;
use crate::usage::Usage;

/// Of the newest turn that reported its usage, whether or not its reply was finished.
#[derive(Clone)]
pub(crate) struct CacheEntry {
    pub exchange: ExchangeId,
    pub context: Context,
    /// Where hosted tools blurred the turn's, that of the turn that it extends, or none.
    pub usage: Usage,
    pub answered_by: Option<String>,
    /// The start of the last request that used the entry.
    pub used: Timestamp,
    /// The history has been compacted since, so the next turn is a cold start.
    pub is_replaced: bool,
    is_summed: bool,
}

/// What a request could have read, as things stood when it was sent.
pub(crate) struct Baseline {
    pub(super) entry: Option<CacheEntry>,
    /// An earlier turn whose reply had not begun.
    pub writer: Option<Context>,
}

impl Baseline {
    /// The entry to compare `later` with. Of a delta whose history was never seen, nothing can be said.
    pub fn before(&self, later: &CacheEntry) -> Option<&CacheEntry> {
        self.entry.as_ref().filter(|before| before.is_whole() && later.is_whole())
    }

    fn extended_by(&self, later: &CacheEntry) -> Option<&CacheEntry> {
        self.before(later).filter(|before| !before.is_replaced && before.leads_to(later))
    }

    pub fn is_repeated_by(&self, later: &CacheEntry) -> bool {
        self.extended_by(later).is_some_and(|before| later.leads_to(before))
    }
}

impl CacheEntry {
    pub fn left_by(exchange: &Exchange) -> Option<Self> {
        let reply = exchange.reply()?;
        let usage = reply.progress.usage.clone().filter(|usage| usage.last().prompt() > 0)?;
        let count = reply.count();
        Some(Self {
            exchange: exchange.id,
            context: exchange.request.as_ref()?.context.clone(),
            usage,
            answered_by: reply.progress.model.clone(),
            used: exchange.record.started.wall,
            is_replaced: count == Count::Compacted,
            is_summed: count == Count::Summed,
        })
    }

    /// A sum over a hosted tool's passes says nothing of the prompt. What the turn extended and read is still there.
    pub(super) fn without_sums(mut self, baseline: &Baseline, has_missed: bool) -> Self {
        if self.is_summed {
            let floor = baseline.extended_by(&self).filter(|_| !has_missed);
            self.usage = floor.map(|before| before.usage.clone()).unwrap_or_default();
        }
        self
    }

    pub fn request(&self) -> &Request {
        &self.context.request
    }

    pub fn model(&self) -> String {
        self.request().model().unwrap_or_default()
    }

    pub fn tokens(&self) -> u64 {
        cacheable(&self.model(), self.usage.last())
    }

    /// Whether a request that is no turn has read it, which renews it. A search reads an entry of its own.
    pub fn is_read_by(&self, record: &Record) -> bool {
        let read = record.usage.map_or(0, |usage| usage.cache_read);
        record.purpose != Purpose::Search && read > 0 && shortfall(self.tokens(), read).is_none()
    }

    /// [`Duration::MAX`] where entries last forever.
    pub fn lifetime(&self, settings: &Settings) -> Option<Duration> {
        let route = settings.routes.get(self.context.head.route.as_str());
        let configured = route.and_then(|route| route.cache_lifetime);
        configured.map(|period| period.0.unwrap_or(Duration::MAX)).or_else(|| self.request().cache_lifetime())
    }

    pub fn expires(&self, settings: &Settings) -> Option<Timestamp> {
        self.used.checked_add(self.lifetime(settings)?).ok()
    }

    pub fn cold_usd(&self, settings: &Settings) -> Option<f64> {
        self.usage.calls.last()?;
        let long =
            self.request().cache_lifetime().is_some_and(|lifetime| lifetime >= Duration::from_hours(1));
        settings.prices.going_cold(&self.context.head.route, &self.model(), &self.usage, self.tokens(), long)
    }

    /// Whether `request` is a fork of this one's conversation, and has moved on from its last message.
    pub(super) fn is_forked_by(&self, request: &Request) -> bool {
        let history = &self.request().history;
        let last = history.iter().rposition(|item| item.kind.is_dialogue());
        last.is_some_and(|at| request.history.get(at).is_some_and(|item| item.digest == history[at].digest))
            && request.has_reply_after(history.len())
    }

    fn is_whole(&self) -> bool {
        self.request().parent().is_none() && !self.request().uses_provider_conversation()
    }

    /// Whether `later` is for the same model, and starts with this one's history.
    fn leads_to(&self, later: &Self) -> bool {
        let (earlier, later) = (self.request(), later.request());
        earlier.model() == later.model() && earlier.shared_history(later) == earlier.history.len()
    }
}
