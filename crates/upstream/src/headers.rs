//! The headers that may cross from one connection to the next.

use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue};

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub fn end_to_end(headers: &HeaderMap, also_dropped: impl Fn(&HeaderName) -> bool) -> HeaderMap {
    let options = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<&str> = options.flat_map(|value| value.split(',')).map(str::trim).collect();
    let mut kept = HeaderMap::with_capacity(headers.len());
    for (name, value) in headers {
        let hop = HOP_BY_HOP.iter().chain(&listed).any(|hop| hop.eq_ignore_ascii_case(name.as_str()));
        if !hop && !also_dropped(name) {
            kept.append(name, value.clone());
        }
    }
    kept
}

/// A copy for keeping. Each value that hyper has read holds on to all of its connection's buffer.
pub fn detached(headers: &HeaderMap) -> HeaderMap {
    let mut copy = headers.clone();
    for value in copy.values_mut() {
        if let Ok(own) = HeaderValue::from_bytes(value.as_bytes()) {
            *value = own;
        }
    }
    copy
}

/// Puts back the two hop-by-hop headers that make an upgrade, if `from` has one.
pub fn keep_upgrade(from: &HeaderMap, to: &mut HeaderMap) {
    if let Some(protocol) = from.get(UPGRADE) {
        to.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        to.insert(UPGRADE, protocol.clone());
    }
}

pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    #[test]
    fn a_detached_copy_lets_go_of_the_buffer_that_was_read() {
        let buffer = Bytes::from(b"a\xff b".to_vec());
        let value = |range| (UPGRADE, HeaderValue::from_maybe_shared(buffer.slice(range)).unwrap());
        let read = HeaderMap::from_iter([0..2, 3..4].map(value));
        let copy = detached(&read);
        assert!(copy == read && !buffer.is_unique());
        drop(read);
        assert!(buffer.is_unique());
    }
}
