//! A request that sidewire sends beside a conversation: the agent's, without what holds for that one request only.

use http::header::{AUTHORIZATION, CONTENT_TYPE, SEC_WEBSOCKET_KEY};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{profiles, prompt};
use crate::dialect::caching;
use crate::dialect::request::Request;
use crate::endpoint::TURN_STATE;

/// They describe the observed body, its turn or its connection. A repeated idempotency key would get the old answer again.
const OBSERVED_ONLY: [&str; 10] = [
    TURN_STATE,
    "content-length",
    "content-encoding",
    "accept-encoding",
    "expect",
    "idempotency-key",
    "sec-websocket-key",
    "sec-websocket-version",
    "sec-websocket-extensions",
    "sec-websocket-protocol",
];

/// Each names one request, unless it repeats the session's id, by which providers choose a cache.
const REQUEST_IDS: [&str; 2] = ["x-client-request-id", "x-request-id"];

/// `observed`, tied to no thread, handle, socket or container. Its prompt reaches the model as before.
pub fn request(mut observed: Request) -> Request {
    observed.detach();
    let conventions = observed.api.conventions();
    conventions.fields.isolate(&mut observed.fields);
    conventions.content.edit_system_opening(&mut observed, prompt::without_single_use);
    observed
}

pub fn headers(mut headers: HeaderMap, observed: &Request) -> HeaderMap {
    if headers.contains_key(SEC_WEBSOCKET_KEY) {
        observed.api.dialect().sockets().into_iter().for_each(|sockets| sockets.to_http(&mut headers));
        for (name, value) in profiles().flat_map(|profile| (profile.headers_in_body)(observed)) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_str(&value)) {
                headers.insert(name, value);
            }
        }
    }
    for name in profiles().flat_map(|profile| profile.single_use_headers).chain(&OBSERVED_ONLY) {
        headers.remove(*name);
    }
    for name in REQUEST_IDS {
        let Some(id) = headers.get(name) else { continue };
        let is_session =
            headers.iter().any(|(other, value)| !REQUEST_IDS.contains(&other.as_str()) && value == id)
                || id.to_str().is_ok_and(|id| caching::is_cache_key(observed, id));
        if !is_session {
            headers.remove(name);
        }
    }
    headers
}

/// Providers and relays choose a cache by these.
const AFFINITIES: [&str; 5] =
    ["session-id", "session_id", "x-session-id", "x-session-affinity", "x-client-request-id"];

/// Gives each such header in `headers` the value that it has in `model`, or else `session`.
pub(crate) fn share_session(headers: &mut HeaderMap, model: Option<&HeaderMap>, session: &str) {
    for name in AFFINITIES {
        let known = model.and_then(|model| model.get(name).cloned()).or_else(|| session.parse().ok());
        headers.get_mut(name).zip(known).into_iter().for_each(|(own, known)| *own = known);
    }
}

/// Names that tie any client's request to a conversation, or start such names.
const OF_CONVERSATION: [&str; 5] = ["session", "thread", "conversation", "x-session", "x-client-request"];

/// Leaves credentials and a relay's own headers, for a request that is no part of the conversation.
pub(crate) fn anonymous(headers: &HeaderMap, session: Option<&str>) -> HeaderMap {
    let names_session = |value: &HeaderValue| {
        session.is_some_and(|id| {
            id.len() >= 8 && memchr::memmem::find(value.as_bytes(), id.as_bytes()).is_some()
        })
    };
    let kept = headers.iter().filter(|(name, value)| {
        let mut starts = profiles().flat_map(|profile| profile.conversation_headers).chain(&OF_CONVERSATION);
        !starts.any(|start| name.as_str().starts_with(start)) && !names_session(value)
    });
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// For a request that has only a key to go on.
pub fn with_key(key: &str) -> Option<HeaderMap> {
    let mut bearer = HeaderValue::try_from(format!("Bearer {}", key.trim())).ok()?;
    bearer.set_sensitive(true);
    Some(
        [(AUTHORIZATION, bearer), (CONTENT_TYPE, HeaderValue::from_static("application/json"))]
            .into_iter()
            .collect(),
    )
}
