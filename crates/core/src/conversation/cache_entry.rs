//! What a conversation has left in the provider's cache.

use jiff::Timestamp;

use super::{CacheState, Context, Exchange};
use crate::agent::Purpose;
use crate::dialect::caching::Count;
use crate::dialect::request::Request;
use crate::id::ExchangeId;
use crate::model::shortfall;
use crate::pricing::{Service, Tariff};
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
    pub state: CacheState,
    /// The history has been compacted since, so the next turn is a cold start.
    pub is_replaced: bool,
    /// A summary has been written from it, so a request for another holds only what that lacked.
    pub is_summarised: bool,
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

    /// Whether the exchange `skipped` may have changed the cache between this and `later`.
    pub fn is_outdated_by(&self, skipped: ExchangeId, later: &CacheEntry) -> bool {
        let before = self.entry.as_ref().map(|entry| entry.exchange).unwrap_or_default();
        before < skipped && skipped < later.exchange
    }

    /// Whether the conversation has no entry in memory, as after a restart.
    pub fn is_empty(&self) -> bool {
        self.entry.is_none()
    }

    fn extended_by(&self, later: &CacheEntry) -> Option<&CacheEntry> {
        self.before(later).filter(|before| !before.is_replaced && before.leads_to(later))
    }

    pub fn is_repeated_by(&self, later: &CacheEntry) -> bool {
        self.extended_by(later).is_some_and(|before| later.leads_to(before))
    }
}

impl CacheEntry {
    /// `exchange` is closed, and so is its record.
    pub fn left_by(exchange: &Exchange, settings: &Settings) -> Option<Self> {
        let (reply, request) = (exchange.reply()?, exchange.request.as_ref()?);
        reply.excess().is_none().then_some(())?;
        // A refusal that is not billed writes nothing either.
        let usage =
            reply.progress.usage.clone().filter(|usage| usage.last().prompt() > 0 && !usage.is_waived)?;
        // Nor does a prompt that was blocked.
        (reply.progress.producing || reply.failure().is_none()).then_some(())?;
        let (count, earlier) = (reply.count(), request.baseline.entry.as_ref().map(|entry| &entry.state));
        Some(Self {
            exchange: exchange.id,
            context: request.context.clone(),
            state: CacheState::new(
                &exchange.record,
                &request.context,
                (&reply.progress, &usage),
                earlier,
                settings,
            ),
            usage,
            is_replaced: count == Count::Compacted,
            is_summarised: false,
            is_summed: count == Count::Summed,
        })
    }

    /// A sum over a hosted tool's passes says nothing of the prompt. What the turn extended and read is still there.
    pub fn without_sums(mut self, baseline: &Baseline, has_missed: bool) -> Self {
        if self.is_summed {
            let floor = baseline.extended_by(&self).filter(|_| !has_missed);
            self.usage = floor.map(|before| before.usage.clone()).unwrap_or_default();
            self.state = self.state.with_counts_of(floor.map(|before| &before.state));
        }
        self
    }

    pub fn request(&self) -> &Request {
        &self.context.request
    }

    pub fn tokens(&self) -> u64 {
        self.state.cacheable
    }

    /// For a request that is sent at `time`.
    pub fn tariff<'a>(&'a self, settings: &'a Settings, time: Timestamp) -> Tariff<'a> {
        let CacheState { route, model, requested, .. } = &self.state;
        let (provider, region) = (self.context.head.provider(), self.context.head.region());
        settings.prices.of(Service { route, provider, region, model, requested: Some(requested), time })
    }

    /// Whether a request that is no turn has read it, which renews it. A search reads an entry of its own.
    pub fn is_read_by(&self, record: &Record) -> bool {
        let read = record.usage.map_or(0, |usage| usage.cache_read);
        record.purpose != Purpose::Search && read > 0 && shortfall(self.tokens(), read).is_none()
    }

    pub fn expires(&self, settings: &Settings) -> Option<Timestamp> {
        self.state.used.checked_add(self.state.lifetime(settings)?).ok()
    }

    pub fn cold_usd(&self, settings: &Settings, now: Timestamp) -> Option<f64> {
        self.usage.calls.last()?;
        self.tariff(settings, now).going_cold(&self.usage, self.tokens(), self.state.is_long())
    }

    /// Whether `request` is a fork of this one's conversation, and has moved on from its last message.
    pub(super) fn is_forked_by(&self, request: &Request) -> bool {
        let history = &self.request().history;
        let last = history.iter().rposition(|item| item.kind.is_dialogue());
        last.is_some_and(|at| request.history.get(at).is_some_and(|item| item.digest == history[at].digest))
            && request.has_reply_after(history.len())
    }

    /// False for a delta whose history was never seen.
    pub fn is_whole(&self) -> bool {
        self.request().parent().is_none() && !self.request().uses_provider_conversation()
    }

    /// Whether `later` is for the same model, and starts with this one's history.
    fn leads_to(&self, later: &Self) -> bool {
        let (earlier, later) = (self.request(), later.request());
        earlier.model() == later.model() && earlier.shared_history(later) == earlier.history.len()
    }
}
