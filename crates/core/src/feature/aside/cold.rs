//! The estimate for a question that will probably have to pay for the whole conversation.

use std::time::Duration;

use jiff::Timestamp;
use sidewire_api::display::{count, price};

use crate::conversation::{CacheState, View};
use crate::pricing::Service;
use crate::usage::{Call, Usage};

/// Less than this on top of the usual price is not worth a word.
const NOTABLE_USD: f64 = 0.05;
/// The same for a model without a price.
const NOTABLE_TOKENS: u64 = 20_000;

/// What a conversation has left in the cache.
pub struct Cache {
    /// `None` while the turn under way has not reported its usage.
    pub tokens: Option<u64>,
    pub cold: Option<Cold>,
}

pub struct Cold {
    why: String,
    /// Otherwise a part of it may still be read.
    has_expired: bool,
    tokens: u64,
    extra_usd: Option<f64>,
}

impl Cold {
    /// `renewed` is a later use of the entry than `state` knows of, and `obstacle` the part of the request that differs.
    pub(crate) fn of(
        View { now, settings, .. }: View<'_>,
        state: &CacheState,
        renewed: Option<Timestamp>,
        obstacle: Option<&str>,
    ) -> Option<Self> {
        let used = renewed.map_or(state.used, |renewed| renewed.max(state.used));
        let idle = Duration::try_from(now.wall.duration_since(used)).unwrap_or_default();
        let has_expired = state.lifetime(settings).is_some_and(|lifetime| idle > lifetime);
        let why = match obstacle {
            _ if has_expired => "it has expired".to_owned(),
            Some(part) => format!("the agent's fork differs from the session in its {part}"),
            None => return None,
        };
        let service = Service {
            requested: Some(&state.requested),
            ..Service::on(&state.route, &state.model, now.wall)
        };
        let usage = Usage { calls: vec![Call { tokens: state.tokens, model: None }], ..Usage::default() };
        let extra_usd = settings.prices.of(service).going_cold(&usage, state.cacheable, state.is_long());
        let is_notable = extra_usd.map_or(state.cacheable >= NOTABLE_TOKENS, |extra| extra >= NOTABLE_USD);
        is_notable.then_some(Self { why, has_expired, tokens: state.cacheable, extra_usd })
    }

    pub fn estimate(&self, is_subscription: bool) -> String {
        let bound = if self.has_expired { "about" } else { "up to" };
        let cost = match self.extra_usd {
            Some(_) => format!("costs {bound} {} more than usual", price(self.extra_usd, is_subscription)),
            None => "takes longer, and may cost more".into(),
        };
        format!(
            "The cache is probably cold: {}. Sending {} tokens again {cost}.",
            self.why,
            count(self.tokens)
        )
    }
}
