//! A request that sidewire sends beside a conversation: the agent's, without what holds for that one request only.

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, SEC_WEBSOCKET_KEY};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{CODEX_METADATA, prompt};
use crate::dialect::request::Request;

/// They describe the observed body or its connection. A repeated idempotency key would get the old answer again.
const OBSERVED_ONLY: [&str; 11] = [
    "content-length",
    "content-encoding",
    "accept-encoding",
    "expect",
    "idempotency-key",
    "sec-websocket-key",
    "sec-websocket-version",
    "sec-websocket-extensions",
    "sec-websocket-protocol",
    "x-claude-code-context-compacted",
    "x-claude-code-prev-tool-durations",
];

/// Each names one request, unless it repeats the session's id, by which providers choose a cache.
const REQUEST_IDS: [&str; 2] = ["x-client-request-id", "x-request-id"];

/// On a socket, Codex carries the headers that vary by request in the body, under this prefix.
const CODEX_HEADER: &str = "ws_request_header_";

/// `observed`, tied to no thread, handle, socket or container. Its prompt reaches the model as before.
pub fn request(mut observed: Request) -> Request {
    observed.detach();
    observed.leave_container();
    observed.forget_comparison();
    observed.edit_system_opening(prompt::without_single_use);
    observed
}

pub fn headers(mut headers: HeaderMap, observed: &Request) -> HeaderMap {
    if headers.contains_key(SEC_WEBSOCKET_KEY) {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if headers.get("openai-beta").is_some_and(|beta| beta.as_bytes().starts_with(b"responses_websockets"))
        {
            headers.remove("openai-beta");
        }
        for (key, value) in observed.fields.object("client_metadata").members() {
            let key = key.text().unwrap_or_default();
            let name = key.strip_prefix(CODEX_HEADER).map(|name| name.replace('_', "-"));
            let name = name
                .or((key == CODEX_METADATA).then(|| key.to_string()))
                .filter(|name| name.starts_with("x-"));
            let value = value.text().and_then(|value| HeaderValue::from_str(&value).ok());
            if let (Some(name), Some(value)) = (name.and_then(|name| HeaderName::try_from(name).ok()), value)
            {
                headers.insert(name, value);
            }
        }
    }
    OBSERVED_ONLY.iter().for_each(|name| drop(headers.remove(*name)));
    for name in REQUEST_IDS {
        let Some(id) = headers.get(name) else { continue };
        let is_session =
            headers.iter().any(|(other, value)| !REQUEST_IDS.contains(&other.as_str()) && value == id)
                || id.to_str().is_ok_and(|id| observed.fields.is("prompt_cache_key", id));
        if !is_session {
            headers.remove(name);
        }
    }
    headers
}

/// Names that tie a request to a conversation, or start such names.
const OF_CONVERSATION: [&str; 11] = [
    "session",
    "thread",
    "conversation",
    "x-session",
    "x-client-request",
    "x-codex-",
    "x-opencode-",
    "x-claude-code-",
    "x-openai-subagent",
    "x-openai-internal-",
    "x-deepseek-harness-",
];

/// Leaves credentials and a relay's own headers, for a request that is no part of the conversation.
pub fn anonymous(headers: &HeaderMap, session: Option<&str>) -> HeaderMap {
    let names_session = |value: &HeaderValue| {
        session.is_some_and(|id| {
            id.len() >= 8 && memchr::memmem::find(value.as_bytes(), id.as_bytes()).is_some()
        })
    };
    let kept = headers.iter().filter(|(name, value)| {
        !OF_CONVERSATION.iter().any(|start| name.as_str().starts_with(start)) && !names_session(value)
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
