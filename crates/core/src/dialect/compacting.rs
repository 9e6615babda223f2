//! A provider's own compaction: how to ask for it, and what counts as its result.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};

use super::reply::Reply;
use super::request::{Item, Request};
use crate::wire::json::Json;

/// A history entry with nothing but the speaker of an item, and these words.
pub(crate) type Restate = fn(&Item, &str) -> Json;

pub(crate) trait Compaction {
    fn is_asked(&self, request: &Request) -> bool;

    /// Whether the host that takes requests in this form may have it.
    fn is_offered(&self, _request: &Request) -> bool {
        true
    }

    /// `span`, asking to be compacted, with `prompt` for an instruction.
    fn request(&self, span: &Request, prompt: Option<&str>) -> Bytes;

    /// The header that lists a request's features, and the feature that a request for a compaction needs.
    fn feature(&self) -> (&'static str, &'static str);

    /// Whether a request that carries a result needs that feature too.
    fn replay_needs_feature(&self) -> bool;

    /// The result as a history entry, if the reply has exactly one, with content.
    fn result(&self, reply: &Reply) -> Option<Json>;

    /// How to write the messages that stay before a result. `None` if the result must open the history.
    fn restate(&self) -> Option<Restate>;

    /// The endpoint that only compacts, given the `path` of ordinary requests.
    fn standalone_path(&self, _path: &str) -> Option<String> {
        None
    }

    fn is_standalone(&self, _path: &str) -> bool {
        false
    }

    /// As [`request`](Self::request), for that endpoint.
    fn standalone_request(&self, span: &Request, prompt: Option<&str>) -> Bytes {
        self.request(span, prompt)
    }
}

impl Request {
    /// Whether it asks the provider to compact the history.
    pub(crate) fn compacts(&self) -> bool {
        self.api.dialect().compaction().is_some_and(|native| native.is_asked(self))
    }
}

pub(crate) fn is_offered(request: &Request) -> bool {
    request.api.dialect().compaction().is_some_and(|native| native.is_offered(request))
}

/// Adds the feature of `native` to those that the agent asks for.
pub(crate) fn announce(native: &dyn Compaction, headers: &mut HeaderMap) {
    let (name, feature) = native.feature();
    let asked = headers.get_all(name).iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let others =
        asked.map(<[u8]>::trim_ascii).filter(|other| !other.is_empty() && *other != feature.as_bytes());
    let merged = others.chain([feature.as_bytes()]).collect::<Vec<_>>().join(&b',');
    headers.insert(name, HeaderValue::from_bytes(&merged).expect("it is made of header values"));
}
