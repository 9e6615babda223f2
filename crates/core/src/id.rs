//! What conversations, requests and their senders are known by.

use std::fmt;

use sidewire_api::Launch;

use crate::wire::digest::Digest;

/// No two conversations in memory have the same one. Users see it as ten hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConversationId([u8; 5]);

impl ConversationId {
    pub(crate) fn of_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let digest = Digest::of_parts(parts);
        Self(std::array::from_fn(|at| digest.as_ref()[at]))
    }

    /// The inverse of how it is displayed.
    pub fn parse(text: &str) -> Option<Self> {
        let [_, _, _, bytes @ ..] =
            u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 10)?.to_be_bytes();
        Some(Self(bytes))
    }

    /// The one to try when this one is taken.
    pub(crate) fn next(self) -> Self {
        Self::of_parts([self.0])
    }

    /// `prefix` is as a user typed it.
    pub fn starts_with(self, prefix: &str) -> bool {
        self.to_string().starts_with(&prefix.trim().to_lowercase())
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

/// One request and its reply. Ids rise in the order in which requests arrive, and none has the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(u64);

impl ExchangeId {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// An HTTP request or a WebSocket that is being relayed. The relay chooses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RelayId(pub u64);

/// A request that the engine has asked to be sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(pub(crate) u64);

/// A client's name for one of its conversations.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SessionId(pub String);

/// A side conversation, as its user names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AsideId(pub String);

/// One run of an agent.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaunchId(pub String);

impl From<&Launch> for LaunchId {
    fn from(launch: &Launch) -> Self {
        Self(launch.id.clone())
    }
}
