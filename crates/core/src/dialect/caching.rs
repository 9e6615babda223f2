//! What an API's cache makes of a request: the options in its key, and the differences that it overlooks.

use bytes::Bytes;

use super::markers;
use super::reply::Reply;
use super::request::{Item, Request};
use crate::model::{self, Family};
use crate::usage::Tokens;
use crate::wire::digest::Digest;
use crate::wire::json::Json;

/// A field's path, and the JSON that its absence stands for.
pub(crate) type Field = (&'static str, &'static str);

/// By default, any difference in the prompt costs the rest of it, and nothing else does.
pub(crate) trait Caching {
    /// The options that are part of the cache key.
    fn keyed_options(&self) -> &'static [Field];

    /// Whether two entries of one kind differ at most as an agent's copy does from what the provider gave it.
    fn are_copies(&self, _a: &Item, _b: &Item) -> bool {
        false
    }

    /// Whether `new` is the message `old` with further blocks, in a cache where that keeps the prefix.
    fn adds_blocks(&self, _old: &Item, _new: &Item) -> bool {
        false
    }

    /// Whether the provider takes an agent's attribution line out of the prompt.
    fn drops_attribution(&self, _request: &Request) -> bool {
        false
    }

    /// Whether the request asks for reasoning to be kept only until the user speaks.
    fn forgets_reasoning(&self, _request: &Request) -> bool {
        false
    }

    /// Whether a prompt with an image may be cached apart from one with none.
    fn keys_on_images(&self) -> bool {
        false
    }

    /// Whether the usage of its reply counts all that the request leaves in the cache, whatever the model.
    fn counts_all_cached(&self, _request: &Request) -> bool {
        false
    }

    /// Whether a reply to it that has no count of cached tokens means 0.
    fn omits_zeros(&self, _request: &Request) -> bool {
        false
    }
}

/// A field with its value in two requests.
pub(crate) struct Changed {
    pub path: &'static str,
    pub values: [String; 2],
}

fn value(request: &Request, &(path, default): &Field) -> Option<Json> {
    let mut keys = path.split('.');
    let outermost = keys.next().and_then(|key| request.fields.get(key).cloned());
    let value = keys.fold(outermost, |value, key| value?.object().get(key).cloned());
    value.or_else(|| Json::parse(Bytes::from_static(default.as_bytes())).ok())
}

fn changed(fields: &[Field], requests: [&Request; 2]) -> Option<Changed> {
    fields.iter().find_map(|field| {
        let values = requests.map(|request| value(request, field));
        let [old, new] = values
            .each_ref()
            .map(|value| value.as_ref().map(|value| requests[1].api.conventions().content.digest(value)));
        let shown = |value: Option<Json>| value.map(|value| format!("{value:?}")).unwrap_or_default();
        (old != new).then(|| Changed { path: field.0, values: values.map(shown) })
    })
}

/// The paths of the options that are part of the cache key, and those of the fields that choose a cache. Each has the
/// digest of its value, if it has one.
pub(crate) fn digests(request: &Request) -> [Vec<(&'static str, Option<Digest>)>; 2] {
    let conventions = request.api.conventions();
    let digest = |field: &Field| (field.0, value(request, field).map(|it| conventions.content.digest(&it)));
    [request.api.dialect().keyed_options(), conventions.fields.cache_keys()]
        .map(|fields| fields.iter().map(digest).collect())
}

pub(crate) fn changed_option(requests: [&Request; 2]) -> Option<Changed> {
    changed(requests[1].api.dialect().keyed_options(), requests)
}

pub(crate) fn changed_cache_key(requests: [&Request; 2]) -> Option<Changed> {
    changed(requests[1].api.conventions().fields.cache_keys(), requests)
}

pub(crate) fn changed_affinity(requests: [&Request; 2]) -> Option<Changed> {
    changed(requests[1].api.conventions().fields.affinities(), requests)
}

/// Whether `request` chooses its cache by `id`.
pub(crate) fn is_cache_key(request: &Request, id: &str) -> bool {
    request.api.conventions().fields.cache_keys().iter().any(|(key, _)| request.fields.is(key, id))
}

/// Gives each cache key that `request` has the value that it has in `model`, or else `session`.
pub(crate) fn share_cache(request: &mut Request, model: Option<&Request>, session: &str) {
    for (key, _) in request.api.conventions().fields.cache_keys() {
        if request.fields.get(key).is_some() {
            let known = model.and_then(|model| model.fields.get(key).cloned());
            request.fields.set(key, known.unwrap_or_else(|| session.into()));
        }
    }
}

/// What a reply's usage says about the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Count {
    /// It is that of the prompt that was sent.
    Prompt,
    /// Hosted tools ran, and their passes and results are summed in.
    Summed,
    /// The provider compacted the history of its own accord.
    Compacted,
}

/// What `request` has left in the cache if its host reports writes as 0. `None` unless a true count could not be 0.
pub(crate) fn cacheable_if_writes_are_hidden(request: &Request, model: &str, tokens: Tokens) -> Option<u64> {
    model::cacheable_if_writes_are_hidden(model, tokens).filter(|_| markers::caches_all(request))
}

/// What `request` has left in the cache, if its host's counts are true.
pub(crate) fn cacheable(request: &Request, model: &str, tokens: Tokens) -> u64 {
    if request.api.dialect().counts_all_cached(request) {
        tokens.cached()
    } else {
        model::cacheable(model, tokens)
    }
}

impl Reply {
    /// What `request`, which it answers, has left in the cache, by this reply alone.
    pub(crate) fn cacheable(&self, request: &Request) -> Option<u64> {
        let tokens = self.progress.usage.as_ref()?.last();
        let model = self.progress.model.clone().or_else(|| request.model()).unwrap_or_default();
        let is_caching = tokens.cache_read > 0 || !Family::of(&model).is_claude;
        let hidden = cacheable_if_writes_are_hidden(request, &model, tokens).filter(|_| is_caching);
        Some(hidden.unwrap_or_else(|| cacheable(request, &model, tokens)))
    }

    pub fn count(&self) -> Count {
        self.api.conventions().content.count(self)
    }
}
