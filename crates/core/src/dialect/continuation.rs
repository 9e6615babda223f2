//! Replies that the provider keeps at the gateway's wish: how to ask for that, how to continue one, and how a refusal
//! reads.

use bytes::Bytes;

use super::Api;
use super::reply::Failure;
use super::request::{Item, Request};
use crate::wire::digest::Digest;
use crate::wire::json::Json;

/// A refusal that a rewrite may have caused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejection {
    /// This handle is unknown, or stands for another history.
    Stale,
    /// No handle is accepted.
    Handles,
    Storage,
}

pub(crate) trait Continuation {
    /// Whether nothing in a whole request stands against storing it.
    fn takes(&self, request: &Request) -> bool;

    /// `request` with these entries for its history, stored, and continuing `handle` if there is one.
    fn body(&self, request: &Request, entries: &[Item], handle: Option<&str>) -> Bytes;

    /// A request with nothing of the conversation but its model and framing.
    fn probe(&self, like: &Request, text: &str, handle: Option<&str>) -> Bytes;

    /// What an output item means, whichever agent has written it back.
    fn projection(&self, item: &Json) -> Digest;

    /// At most this many of an item's tokens are reasoning.
    fn reasoning_tokens(&self, item: &Item) -> u64;

    /// Whether the next prompt is sure to be larger than this one as reported.
    fn only_grows(&self, request: &Request, output: &[Json]) -> bool;

    fn rejection(&self, status: u16, failure: &Failure) -> Option<Rejection>;
}

/// Whether the gateway may keep state for it at all. One that has a handle or a conversation keeps its own.
pub(crate) fn is_eligible(request: &Request) -> bool {
    request.api.dialect().continuation().is_some_and(|continuation| continuation.takes(request))
        && request.parent().is_none()
        && !request.uses_provider_conversation()
}

/// A refusal of the credential, or for its rate, is never about a rewrite.
pub fn rejection(status: u16, failure: &Failure) -> Option<Rejection> {
    if matches!(status, 401..=403 | 429) {
        return None;
    }
    Api::all().find_map(|api| api.dialect().continuation()?.rejection(status, failure))
}
