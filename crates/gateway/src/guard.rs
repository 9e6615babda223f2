//! Keeps web pages out. A page can reach loopback directly or by DNS rebinding, but it cannot forge `Host` or hide
//! where it comes from.

use std::net::SocketAddr;

use http::HeaderMap;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use sidewire_core::wire::digest::Digest;

pub fn admit(headers: &HeaderMap, own: SocketAddr) -> Result<(), &'static str> {
    let is_own = |authority: &str| {
        let port =
            authority.to_ascii_lowercase().strip_prefix("localhost:").and_then(|port| port.parse().ok());
        authority.parse() == Ok(own) || port == Some(own.port())
    };
    let mut hosts = headers.get_all(HOST).iter();
    if !hosts.next().is_some_and(|host| host.to_str().is_ok_and(is_own)) || hosts.next().is_some() {
        return Err("the Host header does not name this gateway");
    }
    let own_origin = |origin: &str| origin.strip_prefix("http://").is_some_and(is_own);
    // `sec-fetch-mode` proves nothing, because Node's fetch sends it too.
    let cross_site =
        headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site");
    if cross_site || !headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(own_origin)) {
        return Err("requests from web pages are refused");
    }
    Ok(())
}

pub fn has_token(headers: &HeaderMap, token: &str) -> bool {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    // Comparing digests leaks nothing about the token through timing.
    given.is_some_and(|given| Digest::of_parts([given]) == Digest::of_parts([token]))
}
