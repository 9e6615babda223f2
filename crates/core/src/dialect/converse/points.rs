//! Cache points: markers that are blocks of their own, each after what it caches.

use super::{Converse, TOOL_CONFIG, family, is_a};
use crate::dialect::common::{blocks, markers};
use crate::dialect::markers::Markers;
use crate::dialect::request::Request;
use crate::wire::json::Json;

pub(super) const KEY: &str = "cachePoint";

fn may_have(json: &Json) -> bool {
    memchr::memmem::find(json.bytes(), KEY.as_bytes()).is_some()
}

fn is_point(block: &Json) -> bool {
    may_have(block) && is_a(block, KEY)
}

fn of(message: &Json) -> Vec<Json> {
    let blocks = may_have(message).then(|| blocks(&message.object()));
    blocks.into_iter().flatten().filter(is_point).collect()
}

/// In the order of the prompt.
pub(super) fn all(request: &Request) -> Vec<Json> {
    let lists = [request.fields.object(TOOL_CONFIG).elements("tools"), request.fields.elements("system")];
    let marked = request.history.iter().filter(|item| item.markers > 0);
    lists.into_iter().flatten().filter(is_point).chain(marked.flat_map(|item| of(&item.json))).collect()
}

fn ends_in(request: &Request, key: &str) -> bool {
    let last = request.history.last().and_then(|item| blocks(&item.json.object()).pop());
    last.is_some_and(|block| is_a(&block, key))
}

/// For each other block of the history, whether a point follows it.
fn marked_positions(request: &Request) -> Vec<bool> {
    let mut marked = Vec::new();
    for block in request.history.iter().flat_map(|item| blocks(&item.json.object())) {
        let follows = marked.pop_if(|_| is_point(&block)).is_some();
        marked.push(follows);
    }
    marked
}

impl Markers for Converse {
    fn limit(&self) -> usize {
        markers::LIMIT
    }

    fn count(&self, item: &Json) -> u8 {
        u8::try_from(of(item).len()).unwrap_or(u8::MAX)
    }

    fn is_marker(&self, entry: &Json) -> bool {
        is_point(entry)
    }

    fn used(&self, request: &Request) -> usize {
        all(request).len()
    }

    /// Nova takes a point only after text.
    fn place(&self, request: &mut Request, cached: usize) {
        if family(request).is_claude || ends_in(request, "text") {
            markers::follow(self, request, cached, request.history.len().checked_sub(1));
        }
    }

    fn marked_like(&self, message: Json, model: &Json) -> Json {
        let Some(point) = of(model).pop() else { return message };
        let message = message.object();
        let content = Json::array(blocks(&message).iter().chain([&point]));
        message.with("content", content).into()
    }

    fn unmarked(&self, item: &Json) -> Json {
        if of(item).is_empty() {
            return item.clone();
        }
        let content = Json::array(blocks(&item.object()).iter().filter(|block| !is_point(block)));
        item.object().with("content", content).into()
    }

    fn is_unmarked(&self, request: &Request) -> bool {
        family(request).is_claude && all(request).is_empty()
    }

    fn caches_all(&self, request: &Request) -> bool {
        family(request).is_claude && ends_in(request, KEY)
    }

    fn is_out_of_reach(&self, before: &Request, after: &Request) -> bool {
        family(after).is_claude && markers::is_too_far_back([before, after].map(marked_positions))
    }
}
