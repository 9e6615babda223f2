//! One conversation's continuation: its chain, if it has one, and its counts.
//!
//! Planning a request takes the chain, and only that request's success leaves a new one. So a reply that fails, is
//! cut or is overtaken ends it with no further rule.

use sidewire_api::Continuation;
use strum::IntoStaticStr;

use super::chain::{Break, Chain, Delta};
use super::off::Unsupported;
use super::probe::scope;
use crate::conversation::{Context, View};
use crate::dialect::continuation::Via;
use crate::dialect::reply::Reply;
use crate::dialect::request::Item;
use crate::head::Head;
use crate::id::ExchangeId;
use crate::socket::binding;
use crate::time::Time;
use crate::wire::digest::Digest;

/// A route that fails this many turns of one conversation in a row costs more than it saves.
const FAILURE_LIMIT: u8 = 3;

pub struct State {
    /// Or why there is none.
    link: Result<Link, String>,
    /// How the route has failed the last turns, and how many in a row.
    failures: Option<(Unsupported, u8)>,
    /// The bindings of the last two requests, the newest first.
    bindings: [Option<Digest>; 2],
    /// The provider has turned a request away for now, and none has succeeded since.
    pub is_turned_away: bool,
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
        let link = Err("it started the chain".into());
        Self {
            link,
            failures: None,
            bindings: [None; 2],
            is_turned_away: false,
            counts: Continuation::default(),
        }
    }
}

impl State {
    /// Takes the chain, which must end in the `observed` turn.
    pub fn take_delta(
        &mut self,
        view: View<'_>,
        via: Via,
        whole: &Context,
        observed: Option<ExchangeId>,
    ) -> Result<Delta, String> {
        let link = std::mem::replace(&mut self.link, Err(Break::Unfinished.to_string()))?;
        if link.chain.via != via {
            return Err("the last turn went another way".into());
        }
        if link.scope != scope_of(via, &whole.head) {
            return Err("the endpoint, account or headers changed".into());
        }
        if view.settings.continuation.max_state_age.0.is_some_and(|age| view.now.since(link.since) > age) {
            return Err("the state was too old".into());
        }
        if observed != Some(link.turn) {
            return Err(Break::Prefix.to_string());
        }
        link.chain.delta(&whole.request).map_err(|why| why.to_string())
    }

    pub fn extend(&mut self, now: Time, via: Via, turn: ExchangeId, whole: &Context, reply: &Reply) {
        let link = |chain| Link { chain, turn, scope: scope_of(via, &whole.head), since: now };
        self.link = Chain::after(via, &whole.request, reply).map(link).map_err(|why| why.to_string());
    }

    pub fn end(&mut self, reason: String) {
        self.link = Err(reason);
    }

    /// Notes a request's headers, and says whether they change so often that each request would need a new socket.
    pub fn outruns_sockets(&mut self, head: &Head) -> bool {
        let (new, [last, before]) = (Some(binding(head)), self.bindings);
        self.bindings = [new, last];
        before.is_some() && new != last && last != before
    }

    pub fn count_sent(&mut self, items: usize, omitted: usize, bytes: usize) {
        *(if omitted > 0 { &mut self.counts.delta } else { &mut self.counts.full }) += 1;
        self.counts.items_sent += (items - omitted) as u64;
        self.counts.bytes_sent += bytes as u64;
    }

    /// The provider has answered a delta that left out these entries.
    pub fn accepted(&mut self, omitted: &[Item]) {
        self.failures = None;
        self.counts.items_omitted += omitted.len() as u64;
        self.counts.bytes_omitted +=
            omitted.iter().map(|item| item.json.bytes().len() as u64 + 1).sum::<u64>();
    }

    /// A turn has succeeded at its first attempt. Unless that was a delta, it says nothing about handles or kept
    /// sockets.
    pub fn carried(&mut self) {
        self.failures.take_if(|(why, _)| *why == Unsupported::Messages);
    }

    /// Counts a turn against the route, and says whether that was one too many.
    pub fn has_failed_too_often(&mut self, why: Unsupported) -> bool {
        let count = self.failures.filter(|&(last, _)| last == why).map_or(1, |(_, count)| count + 1);
        self.failures = (count < FAILURE_LIMIT).then_some((why, count));
        self.failures.is_none()
    }

    pub fn note(&mut self, outcome: RetryOutcome) {
        self.counts.retry_outcome = Some(<&str>::from(outcome).into());
    }

    pub fn summary(&self, now: Time) -> Continuation {
        let state_age_ms = self.link.as_ref().ok().map(|link| now.since(link.since).as_millis() as u64);
        Continuation { state_age_ms, ..self.counts.clone() }
    }
}

/// Where a handle is valid.
fn scope_of(via: Via, head: &Head) -> Digest {
    match via {
        Via::Socket => binding(head),
        Via::Stored => scope(head),
    }
}
