//! What sidewire assumes of a model and of its provider's errors, for whoever checks that against a live one.

use crate::dialect::reply::Failure;
use crate::model::{self, Family};
use crate::pricing::Tariff;
use crate::usage::Tokens;

/// The largest minimum that any provider publishes.
const LARGEST_MINIMUM: u64 = 4096;
/// Tokenizers and chat templates differ.
const MARGIN: u64 = 256;

#[derive(Clone)]
pub struct Expectation {
    model: String,
    /// Something is known of how it caches.
    pub is_known: bool,
    pub reports_writes: bool,
    /// It caches only where a request has markers.
    pub needs_markers: bool,
    pub refuses_old_limit: bool,
    /// The tokens of a prompt that is sure to be cached, whatever the model's minimum and step.
    pub cached_length: u64,
}

impl Expectation {
    pub fn of(model: &str, tariff: &Tariff<'_>) -> Self {
        let (family, is_known) = (Family::of(model), model::is_known(model));
        let usual = if is_known && !family.is_claude { model::minimum(model) } else { LARGEST_MINIMUM };
        let mut length = tariff.min_cacheable().unwrap_or(usual).max(1024);
        while model::whole_steps(model, length) == 0 {
            length += MARGIN;
        }
        Self {
            model: model.into(),
            is_known,
            reports_writes: family.has_breakpoints(),
            needs_markers: matches!(family.lifetime, Some(model::Lifetime::ByMarker { .. })),
            refuses_old_limit: family.refuses_old_limit,
            cached_length: length + family.slack() + MARGIN,
        }
    }

    /// What a request that wanted all of its prompt cached should have left for the next one to read.
    pub fn left_by(&self, tokens: Tokens) -> u64 {
        model::cacheable_if_writes_are_hidden(&self.model, tokens)
            .unwrap_or_else(|| model::cacheable(&self.model, tokens))
    }

    /// Anyone may serve an open model, and cache it in blocks of any size.
    pub fn is_hit(&self, left: u64, read: u64) -> bool {
        let may_round = Family::of(&self.model).has_other_hosts && read * 2 > left;
        may_round || (read > 0 && model::shortfall(left, read).is_none())
    }
}

/// Whether an error is about the provider's state or the account's, and so says nothing of the request.
pub fn is_outage(status: u16, failure: &Failure) -> bool {
    matches!(status, 401 | 402 | 408 | 429 | 500 | 502..)
        // So relays pass on what befalls their own provider.
        || (status < 300 && failure.code.is_none())
        || failure.is_transient(status)
        || failure.is_exhaustion()
}

pub fn is_out_of_credit(status: u16, failure: &Failure) -> bool {
    status == 402 || failure.is_exhaustion()
}
