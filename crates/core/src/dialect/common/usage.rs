//! Finds what hosts add to a reply's usage, at the paths that `endpoint` lists.

use std::str::FromStr;

use crate::endpoint::{self, OWN_KEY, OWN_KEY_COSTS};
use crate::wire::json::{Json, Object};

/// The number at a dotted `path` of `reply`. Its usage is given apart, since a stream may have it elsewhere.
pub fn number<T: FromStr>(usage: &Object, reply: &Object, path: &str) -> Option<T> {
    let (holder, path) = path.strip_prefix("usage.").map_or((reply, path), |rest| (usage, rest));
    let mut keys = path.split('.');
    let first = holder.get(keys.next()?)?.clone();
    keys.try_fold(first, |value, key| value.object().get(key).cloned())?.number()
}

/// What the reply says that it cost, in US dollars.
pub fn stated_cost(usage: &Object, reply: &Object) -> Option<f64> {
    let amount =
        |path| number(usage, reply, path).filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    let stated = endpoint::COSTS.iter().find_map(|cost| {
        Some(amount(cost.path).filter(|&amount| amount > 0.0 || cost.can_be_free)? / cost.per_dollar)
    })?;
    if usage.get(OWN_KEY) != Some(&Json::TRUE) {
        return Some(stated);
    }
    Some(stated + OWN_KEY_COSTS.into_iter().filter_map(amount).find(|&upstream| upstream > 0.0)?)
}
