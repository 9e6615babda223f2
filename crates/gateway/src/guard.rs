//! Keeps web pages out. A page can reach loopback directly or by DNS rebinding, but it cannot forge `Host` or hide
//! where it comes from.

use std::net::SocketAddr;

use http::HeaderMap;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use sidewire_api::proof;
use sidewire_core::wire::digest::Digest;

pub struct Guard {
    pub address: SocketAddr,
    pub token: String,
}

impl Guard {
    pub fn admit(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let is_this = |authority: &str| {
            let port =
                authority.to_ascii_lowercase().strip_prefix("localhost:").and_then(|port| port.parse().ok());
            authority.parse() == Ok(self.address) || port == Some(self.address.port())
        };
        let mut hosts = headers.get_all(HOST).iter();
        if !hosts.next().is_some_and(|host| host.to_str().is_ok_and(is_this)) || hosts.next().is_some() {
            return Err("the Host header does not name this gateway");
        }
        let is_this_origin = |origin: &str| origin.strip_prefix("http://").is_some_and(is_this);
        // `sec-fetch-mode` proves nothing, because Node's fetch sends it too.
        let cross_site =
            headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site");
        if cross_site
            || !headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_this_origin))
        {
            return Err("requests from web pages are refused");
        }
        Ok(())
    }

    pub fn has_token(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        // Comparing digests leaks nothing about the token through timing.
        given.is_some_and(|given| Digest::of_parts([given]) == Digest::of_parts([&self.token]))
    }

    /// Shows a client that this is its user's gateway, without giving the token away.
    pub fn prove(&self, challenge: &[u8]) -> String {
        proof::answer(&self.token, self.address, challenge)
    }
}
