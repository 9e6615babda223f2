//! Replies that the provider keeps at the gateway's wish: how to ask for that, and how to continue one.

use bytes::Bytes;
use strum::IntoStaticStr;

use super::request::{Item, Request};
use crate::wire::digest::Digest;
use crate::wire::json::Json;

/// Where the provider keeps the reply that a delta continues.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Via {
    /// In the memory of one connection.
    Socket,
    Stored,
}

pub(crate) trait Continuation {
    /// Whether nothing in a whole request stands against continuing it that way.
    fn takes(&self, via: Via, request: &Request) -> bool;

    /// `request` with these entries for its history, continuing `handle` if there is one.
    fn body(&self, via: Via, request: &Request, entries: &[Item], handle: Option<&str>) -> Bytes;

    /// A request with nothing of the conversation but its model and framing.
    fn probe(&self, via: Via, like: &Request, text: &str, handle: Option<&str>) -> Bytes;

    /// What an output item means, whichever agent has written it back.
    fn projection(&self, item: &Json) -> Digest;

    /// At most this many of an item's tokens are reasoning.
    fn reasoning_tokens(&self, item: &Item) -> u64;

    /// Whether an output item is reasoning that a relay has translated from another API.
    fn is_translated(&self, item: &Json) -> bool;

    /// Whether the next prompt is sure to be larger than this one as reported.
    fn only_grows(&self, request: &Request, output: &[Json]) -> bool;
}

/// Whether the gateway may keep state for it at all. One that has a handle or a conversation keeps its own.
pub(crate) fn is_eligible(via: Via, request: &Request) -> bool {
    request.api.dialect().continuation().is_some_and(|continuation| continuation.takes(via, request))
        && request.parent().is_none()
        && !request.uses_provider_conversation()
}
