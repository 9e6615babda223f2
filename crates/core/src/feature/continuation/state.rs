//! One conversation's continuation: its chain, if it has one, and its counts.
//!
//! Planning a request takes the chain, and only that request's success leaves a new one. So a reply that fails, is
//! cut or is overtaken ends it with no further rule.

use sidewire_api::Continuation;
use strum::IntoStaticStr;

use super::chain::{Break, Chain, Delta};
use super::probe::{Unsupported, scope};
use crate::conversation::{Context, View};
use crate::dialect::continuation::Rejection;
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Request};
use crate::id::ExchangeId;
use crate::time::Time;
use crate::wire::digest::Digest;

/// A route that refuses this many deltas of one conversation in a row costs more than it saves.
const STALE_LIMIT: u8 = 3;

pub struct State {
    /// Or why there is none.
    link: Result<Link, String>,
    /// Deltas refused since one was last accepted.
    stale: u8,
    pub counts: Continuation,
}

struct Link {
    chain: Chain,
    turn: ExchangeId,
    scope: Digest,
    since: Time,
}

/// What became of a refused attempt.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum RetryOutcome {
    Retrying,
    Succeeded,
    Failed,
    Relayed,
}

impl Default for State {
    fn default() -> Self {
        Self { link: Err("it started the chain".into()), stale: 0, counts: Continuation::default() }
    }
}

impl State {
    /// Takes the chain, which must end in the `observed` turn.
    pub fn take_delta(
        &mut self,
        view: View<'_>,
        whole: &Context,
        observed: Option<ExchangeId>,
    ) -> Result<Delta, String> {
        let link = std::mem::replace(&mut self.link, Err(Break::Unfinished.to_string()))?;
        if link.scope != scope(&whole.head) {
            return Err("the endpoint or account changed".into());
        }
        if view.settings.continuation.max_state_age.0.is_some_and(|age| view.now.since(link.since) > age) {
            return Err("the state was too old".into());
        }
        if observed != Some(link.turn) {
            return Err(Break::Prefix.to_string());
        }
        link.chain.delta(&whole.request).map_err(|why| why.to_string())
    }

    pub fn extend(&mut self, now: Time, turn: ExchangeId, scope: Digest, request: &Request, reply: &Reply) {
        let link = |chain| Link { chain, turn, scope, since: now };
        self.link = Chain::after(request, reply).map(link).map_err(|why| why.to_string());
    }

    pub fn end(&mut self, reason: String) {
        self.link = Err(reason);
    }

    pub fn count_sent(&mut self, items: usize, omitted: usize, bytes: usize) {
        *(if omitted > 0 { &mut self.counts.delta } else { &mut self.counts.full }) += 1;
        self.counts.items_sent += (items - omitted) as u64;
        self.counts.bytes_sent += bytes as u64;
    }

    /// The provider has answered a delta that left out these entries.
    pub fn accepted(&mut self, omitted: &[Item]) {
        self.stale = 0;
        self.counts.items_omitted += omitted.len() as u64;
        self.counts.bytes_omitted +=
            omitted.iter().map(|item| item.json.bytes().len() as u64 + 1).sum::<u64>();
    }

    /// Notes a refusal, and says whether it is a reason to give up on the route.
    pub fn refused(&mut self, rejection: Rejection, outcome: RetryOutcome) -> Option<Unsupported> {
        self.stale = self.stale.saturating_add(1);
        let why = Some(Unsupported::from(rejection))
            .filter(|_| rejection != Rejection::Stale || self.stale >= STALE_LIMIT);
        let reason = why.map_or_else(
            || "the provider refused the handle".into(),
            |why| format!("the route is off: {why}"),
        );
        self.counts.warnings += u64::from(why.is_some());
        self.counts.last_reason = Some(reason.clone());
        self.note(outcome);
        self.end(reason);
        why
    }

    pub fn note(&mut self, outcome: RetryOutcome) {
        self.counts.retry_outcome = Some(<&str>::from(outcome).into());
    }

    pub fn summary(&self, now: Time) -> Continuation {
        let state_age_ms = self.link.as_ref().ok().map(|link| now.since(link.since).as_millis() as u64);
        Continuation { state_age_ms, ..self.counts.clone() }
    }
}
