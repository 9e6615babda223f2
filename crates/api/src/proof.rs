//! How a gateway proves that it is this user's. Once it has gone, any program can take its port, so a client asks for
//! the proof on the very connection that is to carry the token or a key.

use std::net::SocketAddr;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The one control call that needs no token.
pub const PATH: &str = "/_sidewire/v1/proof";
pub const CHALLENGE: &str = "x-sidewire-challenge";
pub const ANSWER: &str = "x-sidewire-proof";

/// It covers the address, so a stranger cannot pass the challenge on to a gateway that has moved to another port.
pub fn answer(token: &str, address: SocketAddr, challenge: &[u8]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(token.as_bytes()).expect("HMAC takes a key of any length");
    mac.update(format!("http://{address} ").as_bytes());
    mac.update(challenge);
    crate::home::hex(&mac.finalize().into_bytes())
}
