//! Where a request goes and on whose account, in a form that may be stored.

use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::dialect::request::Request;
use crate::endpoint::CHATGPT_ACCOUNT;
use crate::head::Head;
use crate::wire::digest::Digest;

/// Its digests are too short to test a guess with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Destination {
    origin: String,
    /// A relay's path may hold a token, or choose the account.
    endpoint: u16,
    credential: u16,
    subscription: Option<String>,
    /// Of the id of a login's account, which outlasts its tokens.
    account: Option<u16>,
    /// Its token is renewed from time to time, so another one may be of the same account.
    is_renewed: bool,
}

/// How a request's destination differs from another's.
pub(crate) enum Change {
    /// It continues "The request would …".
    Certain(String),
    /// The token is another, and nothing says whose it is.
    Token,
}

fn short(digest: Digest) -> u16 {
    digest.short() as u16
}

impl Destination {
    pub fn of(agent: Option<Agent>, head: &Head, request: &Request) -> Self {
        let subscription = head.subscription().map(str::to_owned);
        let is_given = head.launch.as_ref().is_some_and(|launch| launch.given_login);
        let in_header = head.headers.get(CHATGPT_ACCOUNT).and_then(|id| id.to_str().ok()).map(str::to_owned);
        let in_body = || agent.filter(|_| subscription.is_some() && !is_given)?.account(request);
        Self {
            origin: head.url.origin().ascii_serialization(),
            endpoint: short(Digest::of_parts([head.endpoint()])),
            credential: short(head.credential().account()),
            account: in_header.or_else(in_body).map(|id| short(Digest::of_parts([id]))),
            is_renewed: !is_given && (subscription.is_some() || head.credential().expires()),
            subscription,
        }
    }

    pub fn change_from(&self, earlier: &Self) -> Option<Change> {
        let payer = |it: &Self| {
            it.subscription.as_ref().map_or("an API key".into(), |name| format!("a {name} login"))
        };
        Some(Change::Certain(match self.account.zip(earlier.account) {
            _ if self.origin != earlier.origin => {
                format!("go to {}, and the session's went to {}", self.origin, earlier.origin)
            }
            _ if self.endpoint != earlier.endpoint => {
                format!("go to another path at {} than the session's", self.origin)
            }
            _ if self.credential == earlier.credential => return None,
            _ if self.subscription != earlier.subscription => {
                format!("use another account: it has {}, and the session had {}", payer(self), payer(earlier))
            }
            Some((now, then)) if now == then => return None,
            None if self.is_renewed && earlier.is_renewed => return Some(Change::Token),
            _ if self.subscription.is_some() => "use another account's login than the session did".into(),
            _ => "use another account's key than the session did".into(),
        }))
    }
}
