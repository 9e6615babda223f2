//! What each conversation has left in the provider's cache, and the verdict on each request against that.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sidewire_api::{Excerpt, Miss, Row};
use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::{Purpose, Sender};
use sidewire_core::dialect::caching::Count;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::miss::verdict::{self as miss, Circumstances, Sent};
use sidewire_core::model::cacheable;
use sidewire_core::usage::Usage;

use super::conversation::Conversation;
use super::{Asked, ExchangeId, Registry};
use crate::exchange::{Head, is_code};
use crate::why;
use sidewire_core::settings::Settings;

/// The newest turn that reported its usage, whether or not its reply was finished.
#[derive(Clone)]
pub struct Cached {
    pub id: ExchangeId,
    pub request: Arc<Request>,
    pub head: Arc<Head>,
    /// Where hosted tools blurred its own, that of the turn that it extends, or none.
    pub usage: Usage,
    answered_by: Option<String>,
    session: Option<String>,
    /// The start of the last request that used the entry. It is wall time, which goes on while a laptop sleeps.
    pub used: Timestamp,
    /// The history has been compacted since, so the next turn is a cold start.
    pub is_replaced: bool,
}

/// What a request is judged against, as things stood when it was sent.
#[derive(Default)]
pub struct Baseline {
    cached: Option<Cached>,
    /// An earlier turn whose reply had not begun.
    writer: Option<Arc<Request>>,
}

impl Cached {
    fn sent(&self) -> Sent<'_> {
        Sent {
            request: &self.request,
            tokens: self.usage.last(),
            counts_cache: self.usage.counts_cache,
            answered_by: self.answered_by.as_deref(),
            account: Credential::of(&self.head.headers).account(),
            session: self.session.as_deref(),
        }
    }

    pub fn model(&self) -> String {
        self.request.model().unwrap_or_default()
    }

    pub fn tokens(&self) -> u64 {
        cacheable(&self.model(), self.usage.last())
    }

    /// Whether `later` is for the same model, and starts with this one's history.
    fn leads_to(&self, later: &Request) -> bool {
        self.request.model() == later.model()
            && self.request.shared_history(later) == self.request.history.len()
    }

    /// [`Duration::MAX`] where entries last forever.
    pub fn lifetime(&self, settings: &Settings) -> Option<Duration> {
        let configured = settings.routes.get(self.head.route.as_str()).and_then(|route| route.cache_lifetime);
        configured.map(|period| period.0.unwrap_or(Duration::MAX)).or_else(|| self.request.cache_lifetime())
    }

    pub fn expires(&self, settings: &Settings) -> Option<Timestamp> {
        self.used.checked_add(self.lifetime(settings)?).ok()
    }

    pub fn cold_usd(&self, settings: &Settings) -> Option<f64> {
        self.usage.calls.last()?;
        let long = self.request.cache_lifetime().is_some_and(|lifetime| lifetime >= Duration::from_hours(1));
        settings.prices.going_cold(&self.head.route, &self.model(), &self.usage, self.tokens(), long)
    }
}

impl Registry {
    /// `own` has been taken out of the list. A session may come from another route, and a fork from another session.
    pub(super) fn baseline(&self, own: &Conversation, request: &Request) -> Baseline {
        let is_same_session = |other: &Conversation| {
            own.sender.session.is_some() && own.sender.agent.is_some() && other.sender == own.sender
        };
        let is_forked = |other: &Conversation, cached: &Cached| {
            let history = &cached.request.history;
            let last = || history.iter().rposition(|item| item.kind.is_dialogue());
            own.cached.is_none()
                && other.route == own.route
                && last().is_some_and(|at| {
                    request.history.get(at).is_some_and(|item| item.digest == history[at].digest)
                })
                && request.has_reply_after(history.len())
        };
        let others = self.conversations.iter().filter_map(|other| {
            other.cached.as_ref().filter(|cached| is_same_session(other) || is_forked(other, cached))
        });
        let pending =
            own.pending.and_then(|id| self.exchanges.get(&id)).filter(|exchange| !exchange.stage().0);
        Baseline {
            cached: others.chain(&own.cached).max_by_key(|cached| cached.id).cloned(),
            writer: pending.and_then(|exchange| Some(exchange.asked.as_ref()?.request.clone())),
        }
    }

    /// Notes what a finished exchange left in the cache, and sets its row's miss.
    pub(super) fn judge(
        &mut self,
        id: ExchangeId,
        head: Arc<Head>,
        asked: Asked,
        reply: &Reply,
        row: &mut Row,
        settings: &Settings,
    ) -> Option<Excerpt> {
        let Asked { purpose, request, baseline: Baseline { cached: before, writer }, .. } = asked;
        let (progress, count) = (&reply.progress, reply.count());
        let mut now = Cached {
            id,
            request,
            usage: progress.usage.clone().filter(|usage| usage.last().prompt() > 0)?,
            answered_by: progress.model.clone(),
            session: Sender::of(&head.headers, None).session,
            head,
            used: row.time,
            is_replaced: count == Count::Compacted,
        };
        let (route, model) = (&row.route, now.model());
        let circumstances = |before: &Cached| Circumstances {
            gap: now.used.duration_since(before.used).try_into().unwrap_or_default(),
            lifetime: before.lifetime(settings),
            minimum: settings.prices.min_cacheable(route, &before.model()),
            is_login: Credential::of(&now.head.headers).is_login(route),
        };
        // Of a delta whose history was never seen, nothing can be said.
        let is_whole =
            |it: &Cached| it.request.parent().is_none() && !it.request.uses_provider_conversation();
        let before = before.as_ref().filter(|before| is_whole(before) && is_whole(&now));
        let verdict = match purpose {
            Purpose::Compaction => before
                .and_then(|before| miss::judge_summary(before.sent(), now.sent(), circumstances(before))),
            _ if purpose.is_turn() && !now.is_replaced => before
                .filter(|before| !before.is_replaced)
                .and_then(|before| miss::judge(before.sent(), now.sent(), circumstances(before)))
                .or_else(|| miss::judge_race(writer.as_ref()?, now.sent())),
            _ => None,
        };
        let excerpt = verdict.and_then(|miss::Miss { finding, lost_tokens }| {
            let (finding, excerpt) = why::shown(finding);
            let mut models = now.answered_by.iter().chain([&model]);
            let lost_usd =
                models.find_map(|model| settings.prices.loss(route, model, &now.usage, lost_tokens));
            let diagnosis = progress.diagnosis.clone().filter(|reason| is_code(reason));
            row.miss = Some(Miss { finding, diagnosis, lost_tokens, lost_usd });
            excerpt
        });
        let extended = before.filter(|before| !before.is_replaced && before.leads_to(&now.request));
        if count == Count::Summed {
            let floor = extended.filter(|_| row.miss.is_none());
            now.usage = floor.map(|before| before.usage.clone()).unwrap_or_default();
        }
        let is_repeat = extended.is_some_and(|before| now.leads_to(&before.request));
        if let Some(own) =
            self.conversations.iter_mut().rfind(|own| Some(&own.id) == row.conversation.as_ref())
        {
            own.warming.is_by_agent |= purpose == Purpose::Warm && is_repeat;
            if purpose.is_turn() && own.cached.as_ref().is_none_or(|old| old.id < id) {
                own.cached = Some(now);
            }
        }
        excerpt
    }
}
