//! What a turn has left in the provider's cache, in counts and names. None of it is prompt text, so it may be stored.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::dialect::reply::Progress;
use crate::dialect::{caching, markers};
use crate::model::{self, Family, Lifetime};
use crate::record::Record;
use crate::settings::Settings;
use crate::usage::{Tokens, Usage};

const LONGEST_HOST: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CacheState {
    pub route: String,
    pub requested: String,
    /// The one that the reply names, or else the request.
    pub model: String,
    /// Where a relay sent it.
    pub host: Option<String>,
    /// A digest of the credential, too short to test a guess with.
    pub account: u16,
    pub tokens: Tokens,
    /// What its successor should read.
    pub cacheable: u64,
    /// The host is known to cache this model, and by which rules.
    pub is_certain: bool,
    /// The host has reported no write where the model's maker would have.
    pub hides_writes: bool,
    /// The request asked for nothing to be cached.
    pub is_unmarked: bool,
    /// The model's shortest cached prefix.
    pub minimum: u64,
    /// The start of the last request that used the entry.
    pub used: Timestamp,
    /// As the request asked for it, where that is published.
    asked_lifetime: Option<Duration>,
    /// As the newest reply that wrote anything gave it.
    written_lifetime: Option<Duration>,
    pub evidence: Evidence,
}

/// What all of a conversation's replies from one model at one host have shown of the cache there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// Some hosts leave out a count that is 0, so one count makes all later absences a 0.
    pub counts_cache: bool,
    pub has_cached: bool,
    reports_writes: bool,
    /// The greatest common divisor of the reads, or 0 before the first.
    pub block: u64,
}

impl Evidence {
    fn with(self, usage: &Usage) -> Self {
        let tokens = usage.last();
        let (mut block, mut rest) = (self.block, tokens.cache_read);
        while rest > 0 {
            (block, rest) = (rest, block % rest);
        }
        Self {
            counts_cache: self.counts_cache || usage.counts_cache,
            has_cached: self.has_cached || tokens.cached() > 0,
            reports_writes: self.reports_writes || tokens.cache_write > 0,
            block,
        }
    }
}

impl CacheState {
    /// `earlier` is what the turn before had left.
    pub(super) fn new(
        record: &Record,
        Context { head, request, .. }: &Context,
        (progress, usage): (&Progress, &Usage),
        earlier: Option<&Self>,
        settings: &Settings,
    ) -> Self {
        let (model, tokens) = (record.model.clone().unwrap_or_default(), usage.last());
        let family = Family::of(&model);
        let host = progress.host.as_ref().map(|host| host.chars().take(LONGEST_HOST).collect());
        let earlier = earlier.filter(|it| it.route == record.route && it.model == model && it.host == host);
        let mut evidence = earlier.map(|earlier| earlier.evidence).unwrap_or_default().with(usage);
        evidence.counts_cache |= request.api.dialect().omits_zeros(request);
        let minimum = record.tariff(&settings.prices).min_cacheable().unwrap_or(model::minimum(&model));
        let hidden = caching::cacheable_if_writes_are_hidden(request, &model, tokens)
            .filter(|_| !evidence.reports_writes);
        let is_too_short = tokens.cached() == 0 && tokens.prompt() < minimum;
        // A marker with the short lifetime follows all those with the long one, and so writes the newest entry.
        let written = match family.lifetime.filter(|_| usage.splits_writes && tokens.cache_write > 0) {
            Some(Lifetime::ByMarker { usual, long } | Lifetime::ByOption { usual, long }) => {
                Some(Duration::from_mins(if tokens.cache_write_long < tokens.cache_write {
                    usual
                } else {
                    long
                }))
            }
            _ => earlier.filter(|_| tokens.cache_write == 0).and_then(|earlier| earlier.written_lifetime),
        };
        Self {
            route: record.route.clone(),
            requested: record.requested_model.clone().unwrap_or_else(|| model.clone()),
            host,
            hides_writes: hidden.is_some(),
            account: head.credential().account().short() as u16,
            cacheable: if is_too_short {
                0
            } else {
                hidden.unwrap_or_else(|| caching::cacheable(request, &model, tokens))
            },
            // A server that only borrows Claude's name and API reports zeros too.
            is_certain: model::is_known(&model) && !(family.is_claude && hidden.is_some()),
            is_unmarked: family.has_breakpoints() && markers::is_unmarked(request),
            used: record.started.wall,
            asked_lifetime: request.cache_lifetime(&model),
            written_lifetime: written,
            tokens,
            minimum,
            evidence,
            model,
        }
    }

    /// With the counts of `floor`, or none, in place of its own.
    pub(super) fn with_counts_of(self, floor: Option<&Self>) -> Self {
        Self {
            tokens: floor.map(|floor| floor.tokens).unwrap_or_default(),
            cacheable: floor.map_or(0, |floor| floor.cacheable),
            written_lifetime: floor.and_then(|floor| floor.written_lifetime),
            evidence: Evidence { block: floor.map_or(0, |floor| floor.evidence.block), ..self.evidence },
            ..self
        }
    }

    /// What the provider gave it.
    pub fn own_lifetime(&self) -> Option<Duration> {
        self.written_lifetime.or(self.asked_lifetime)
    }

    /// Whether writing it costs the price of an hour.
    pub fn is_long(&self) -> bool {
        self.own_lifetime().is_some_and(|lifetime| lifetime >= Duration::from_hours(1))
    }

    /// [`Duration::MAX`] where entries last forever.
    pub fn lifetime(&self, settings: &Settings) -> Option<Duration> {
        let configured = settings.routes.get(self.route.as_str()).and_then(|route| route.cache_lifetime);
        configured.map(|period| period.0.unwrap_or(Duration::MAX)).or(self.own_lifetime())
    }

    /// The lifetime that was asked for, if the provider wrote a shorter one.
    pub fn refused_lifetime(&self) -> Option<Duration> {
        self.asked_lifetime.filter(|&asked| self.own_lifetime() < Some(asked))
    }
}
