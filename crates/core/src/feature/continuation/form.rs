//! How a request goes on the wire, and what is tried next when that gives no output.

use super::chain::Delta;
use super::off::Unsupported;
use crate::conversation::Setback;
use crate::dialect::continuation::Via;
use crate::socket::Failure;

pub enum Form {
    /// As the agent sent it.
    Plain,
    Full(Via),
    Delta(Via, Delta),
}

impl Form {
    pub fn via(&self) -> Option<Via> {
        match *self {
            Self::Plain => None,
            Self::Full(via) | Self::Delta(via, _) => Some(via),
        }
    }

    /// The form to try next, and what its success would hold against the route. `None` if the agent is to get the
    /// refusal, which it never does from a socket: only HTTP has the provider's own status and headers.
    ///
    /// Retries end, because each has one rewrite fewer or a new socket in place of a kept one.
    pub fn after(&self, setback: &Setback, retry_full: bool) -> Option<(Self, Option<Unsupported>)> {
        let (via, is_refused) = (self.via()?, setback.may_be_about_rewrite());
        let (form, suspicion) = match (self, setback) {
            (_, Setback::Socket(Failure::Gone)) => return Some((Self::Full(via), None)),
            (_, Setback::Socket(Failure::Upgrade(status))) => (Self::Plain, Unsupported::NoSocket(*status)),
            (_, Setback::Socket(Failure::Silent)) => (Self::Plain, Unsupported::Silent),
            (_, Setback::Socket(Failure::Closed { was_kept: true })) => {
                (Self::Full(via), Unsupported::Unreliable)
            }
            (Self::Delta(Via::Stored, _), _) if !retry_full => return None,
            (Self::Delta(..), _) if is_refused => (Self::Full(via), Unsupported::Handles),
            (Self::Full(Via::Stored), _) if is_refused => (Self::Plain, Unsupported::Storage),
            (Self::Full(Via::Socket), _) if is_refused => (Self::Plain, Unsupported::Messages),
            _ if via == Via::Socket => (Self::Plain, Unsupported::Unreliable),
            _ => return None,
        };
        Some((form, Some(suspicion)))
    }
}
