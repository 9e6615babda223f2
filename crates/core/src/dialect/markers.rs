//! Cache markers: a limited number of places in a request at which the provider reads and writes its cache.
//!
//! On an API without markers, each function here changes nothing.

use super::request::{Item, Kind, Request};
use crate::wire::json::Json;

/// Those without a comment are explained at the function of the same name.
pub(crate) trait Markers {
    /// How many a request may hold.
    fn limit(&self) -> usize;

    /// How many an item carries.
    fn count(&self, item: &Json) -> u8;

    /// Whether an entry of the tools or the system prompt is nothing but a marker.
    fn is_marker(&self, _entry: &Json) -> bool {
        false
    }

    /// How many a request holds, in its items or beside them.
    fn used(&self, request: &Request) -> usize;

    fn place(&self, request: &mut Request, cached: usize);

    fn marked_like(&self, message: Json, model: &Json) -> Json;

    fn unmarked(&self, item: &Json) -> Json;

    fn is_unmarked(&self, request: &Request) -> bool;

    fn caches_all(&self, request: &Request) -> bool;

    fn is_out_of_reach(&self, before: &Request, after: &Request) -> bool;
}

/// How many markers `request` holds, if that is more than it may.
pub(crate) fn excess(request: &Request) -> Option<usize> {
    let markers = request.api.conventions().markers?;
    Some(markers.used(request)).filter(|&used| used > markers.limit())
}

/// Marks a request whose history grew past its first `cached` entries, so that it reads everything those
/// entries left in the cache and, where a slot can be had, caches the rest for the next round.
pub(crate) fn place(request: &mut Request, cached: usize) {
    if let Some(markers) = request.api.conventions().markers {
        markers.place(request, cached);
    }
}

/// `message` with the last marker of `model`, if that has one.
pub(crate) fn marked_like(message: Json, model: &Item) -> Json {
    match model.api.conventions().markers {
        Some(markers) => markers.marked_like(message, &model.json),
        None => message,
    }
}

/// Marks the last prompt of a history that was cut out of `whole`. An earlier request ended, and wrote its entry, there.
pub(crate) fn mark_last_prompt(part: &mut Request, whole: &Request) {
    let has_room = part.api.conventions().markers.is_some_and(|markers| markers.used(part) < markers.limit());
    let Some(model) = whole.history.iter().rfind(|item| item.markers > 0).filter(|_| has_room) else {
        return;
    };
    let is_prompt = |item: &&mut Item| matches!(item.kind, Kind::User | Kind::ToolResult);
    if let Some(last) = part.history.iter_mut().rfind(is_prompt).filter(|last| last.markers == 0) {
        *last = Item::new(part.api, marked_like(last.json.clone(), model));
    }
}

pub(crate) fn unmarked(item: &Item) -> Item {
    let markers = item.api.conventions().markers.filter(|_| item.markers > 0);
    markers.map_or_else(|| item.clone(), |markers| Item::new(item.api, markers.unmarked(&item.json)))
}

/// Whether the request asks a provider that caches only on request to cache nothing.
pub(crate) fn is_unmarked(request: &Request) -> bool {
    request.api.conventions().markers.is_some_and(|markers| markers.is_unmarked(request))
}

/// Whether the request asks a provider that caches up to breakpoints to cache its whole prompt.
pub(crate) fn caches_all(request: &Request) -> bool {
    request.api.conventions().markers.is_none_or(|markers| markers.caches_all(request))
}

/// Whether the entry that `before` wrote last is too far back for `after`, which extends it, to find.
pub(crate) fn is_out_of_reach(before: &Request, after: &Request) -> bool {
    after.api.conventions().markers.is_some_and(|markers| markers.is_out_of_reach(before, after))
}
