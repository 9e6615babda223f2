//! One conversation's continuation: its chain, if it has one, and its counts.
//!
//! Planning a request takes the chain, and only that request's success leaves a new one. So a reply that fails, is
//! cut or is overtaken ends it with no further rule.

use std::time::{Duration, Instant};

use sidewire_api::Continuation;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::{Item, Request};
use sidewire_core::feature::continuation::chain::{Break, Chain, Delta};
use sidewire_core::wire::digest::Digest;

use super::ExchangeId;

pub struct Continued {
    /// Or why there is none.
    link: Result<Link, String>,
    /// Deltas refused since one was last accepted.
    pub stale: u8,
    pub counts: Continuation,
}

struct Link {
    chain: Chain,
    turn: ExchangeId,
    scope: Digest,
    since: Instant,
}

impl Default for Continued {
    fn default() -> Self {
        Self { link: Err("it started the chain".into()), stale: 0, counts: Continuation::default() }
    }
}

impl Continued {
    /// Takes the chain, which must end in the `observed` turn.
    pub fn delta(
        &mut self,
        request: &Request,
        observed: Option<ExchangeId>,
        scope: Digest,
        max_age: Option<Duration>,
    ) -> Result<Delta, String> {
        let link = std::mem::replace(&mut self.link, Err(Break::Unfinished.to_string()))?;
        if link.scope != scope {
            return Err("the endpoint or account changed".into());
        }
        if max_age.is_some_and(|age| link.since.elapsed() > age) {
            return Err("the state was too old".into());
        }
        if observed != Some(link.turn) {
            return Err(Break::Prefix.to_string());
        }
        link.chain.delta(request).map_err(|why| why.to_string())
    }

    pub fn extend(&mut self, turn: ExchangeId, scope: Digest, request: &Request, reply: &Reply) {
        let link = |chain| Link { chain, turn, scope, since: Instant::now() };
        self.link = Chain::after(request, reply).map(link).map_err(|why| why.to_string());
    }

    pub fn end(&mut self, reason: String) {
        self.link = Err(reason);
    }

    pub fn count_omitted(&mut self, omitted: &[Item]) {
        self.counts.items_omitted += omitted.len() as u64;
        self.counts.bytes_omitted +=
            omitted.iter().map(|item| item.json.bytes().len() as u64 + 1).sum::<u64>();
    }

    pub fn summary(&self) -> Continuation {
        let state_age_ms = self.link.as_ref().ok().map(|link| link.since.elapsed().as_millis() as u64);
        Continuation { state_age_ms, ..self.counts.clone() }
    }
}
