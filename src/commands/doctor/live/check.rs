//! The checks, and what can come of one.
//!
//! What is `got` is always in sidewire's own words, so it may be stored and pasted. What another party `said` is for the
//! terminal alone.

use serde::Serialize;
use sidewire_core::dialect::reply::Failure;
use sidewire_core::expectation::{is_out_of_credit, is_outage};

use super::key::Key;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Usage,
    Price,
    CacheWrite,
    CacheRead,
    IdleAside,
    MidTurnAside,
    Miss,
    KeepWarm,
    SocketContinuation,
    StoredContinuation,
    Compaction,
    Recall,
    Search,
}

impl Check {
    /// Its title, and what is expected.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Usage => ("usage", "counts that fit the request"),
            Self::Price => ("price", "a known price, equal to any that is stated"),
            Self::CacheWrite => ("cache write", "the prompt is written"),
            Self::CacheRead => ("cache read", "the next turn reads it"),
            Self::IdleAside => ("aside, idle", "it reads the last turn"),
            Self::MidTurnAside => ("aside, mid-turn", "it reads the turn that is under way"),
            Self::Miss => ("miss", "changed system text misses, and is named"),
            Self::KeepWarm => ("keep-warm", "a refresh reads the last turn"),
            Self::SocketContinuation => ("continuation, socket", "a delta keeps the history"),
            Self::StoredContinuation => ("continuation, stored", "a delta keeps the history"),
            Self::Compaction => ("compaction", "a checkpoint that can be replayed"),
            Self::Recall => ("recall", "a code word outlives the compaction"),
            Self::Search => ("search", "an answer with its sources"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[strum(to_string = "holds")]
    Holds,
    #[strum(to_string = "FAILS")]
    Fails,
    #[strum(to_string = "not offered")]
    NotOffered,
    #[strum(to_string = "not checked")]
    NotChecked,
}

#[derive(Clone)]
pub struct Finding {
    pub verdict: Verdict,
    pub got: String,
    pub said: Option<String>,
}

impl Finding {
    pub fn new(verdict: Verdict, got: impl Into<String>) -> Self {
        Self { verdict, got: got.into(), said: None }
    }

    pub fn holds_if(holds: bool, got: impl Into<String>) -> Self {
        Self::new(if holds { Verdict::Holds } else { Verdict::Fails }, got)
    }

    pub fn saying(self, said: Option<String>) -> Self {
        Self { said, ..self }
    }
}

/// Why a check could not be made.
#[derive(Clone)]
pub struct Setback {
    pub got: String,
    pub said: Option<String>,
    /// The request itself was refused, and another might not be.
    pub is_refusal: bool,
    /// No later request would fare better.
    pub is_final: bool,
}

impl Setback {
    pub fn new(got: impl Into<String>) -> Self {
        Self { got: got.into(), said: None, is_refusal: false, is_final: false }
    }

    pub fn broke_off() -> Self {
        Self::new("a reply broke off, or is not of this API")
    }

    pub fn of(status: u16, failure: &Failure, key: &Key) -> Self {
        let (cause, is_final) = match status {
            _ if failure.code.as_deref() == Some("upstream_unreachable") => {
                let said = Some(failure.message.trim_start_matches("sidewire: ").to_owned());
                return Self { said, ..Self::new("the provider cannot be reached") };
            }
            _ if is_out_of_credit(status, failure) => ("the account has no credit or quota left", true),
            401 if key.is_absent() => ("the route wants a key; name its variable with --key-env", true),
            401 => ("the key was refused", true),
            403 => ("the key may not do this", false),
            404 => ("the model or the endpoint is unknown there", false),
            429 => ("a rate limit", false),
            _ if is_outage(status, failure) => ("an outage", false),
            _ => ("the request was refused", false),
        };
        Self {
            got: format!("{cause} (status {status})"),
            said: Some(failure.message.clone()).filter(|message| !message.is_empty()),
            is_refusal: !is_outage(status, failure),
            is_final,
        }
    }

    pub fn in_full(&self) -> String {
        self.said.as_ref().map_or_else(|| self.got.clone(), |said| format!("{}: {said}", self.got))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self {
            said: Some(format!("{:#}", error.into())),
            ..Self::new("a fault in sidewire or on this machine")
        }
    }
}

impl From<&Setback> for Finding {
    fn from(setback: &Setback) -> Self {
        Self::new(Verdict::NotChecked, &setback.got).saying(setback.said.clone())
    }
}
