//! What a provider's error means. Relays pass on the errors of the API behind them, so every API's wordings count
//! on every route.

use super::Api;
use super::reply::Failure;

pub(crate) struct Wordings {
    /// Codes after which the same request may succeed in a moment.
    pub transient: &'static [&'static str],
    /// Codes of a quota that is used up.
    pub exhausted: &'static [&'static str],
    /// Phrases for a prompt that does not fit the window. Phrases are in lower case.
    pub overflow: &'static [&'static str],
    /// Phrases about the account's balance or allowance.
    pub billing: &'static [&'static str],
}

/// How hosts speak of money, or of an allowance that takes long to come back.
const EXHAUSTION: [&str; 22] = [
    "balance",
    "budget",
    "credits",
    "daily",
    "funds",
    "spending",
    "monthly",
    "payment",
    "per day",
    "per-day",
    "quota",
    "recharge",
    "spend",
    "top up",
    "usage limit",
    "usage_limit",
    "weekly",
    "余额",
    "充值",
    "欠费",
    "配额",
    "额度",
];
/// How they speak of too many requests.
const THROTTLING: [&str; 14] = [
    "busy",
    "capacity",
    "concurren",
    "frequen",
    "overload",
    "per min",
    "rate limit",
    "rate-limit",
    "rate_limit",
    "ratelimit",
    "slow",
    "throttl",
    "too many",
    "too_many",
];
/// A limit that is back within a minute may be called a quota too.
const BRIEF: [&str; 3] = ["per min", "perminute", "per second"];
/// The codes of a refused credential.
const UNAUTHORISED: [&str; 3] = ["authentication_error", "invalid_api_key", "token_expired"];

type List = fn(&Wordings) -> &'static [&'static str];

fn of_every_api(list: List) -> impl Iterator<Item = &'static str> {
    Api::all().flat_map(move |api| list(api.dialect().wordings())).copied()
}

impl Failure {
    /// Its code and message, in lower case.
    fn said(&self) -> String {
        format!("{} {}", self.code.as_deref().unwrap_or_default(), self.message).to_lowercase()
    }

    fn says(&self, phrases: List) -> bool {
        let said = self.said();
        of_every_api(phrases).any(|phrase| said.contains(phrase))
    }

    fn has_code(&self, codes: List) -> bool {
        of_every_api(codes).any(|code| self.code.as_deref() == Some(code))
    }

    /// Without its links, which lead to a page about billing whatever is wrong.
    fn prose(&self) -> String {
        Vec::from_iter(self.said().split_whitespace().filter(|word| !word.contains("://"))).join(" ")
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        let prose = self.prose();
        phrases.iter().any(|phrase| prose.contains(phrase))
    }

    /// Not as a part of a longer one.
    fn has_word(&self, words: &[&str]) -> bool {
        let (prose, is_letter) = (self.prose(), |c: char| c.is_ascii_alphabetic());
        let mut found = words.iter().flat_map(|word| prose.match_indices(word));
        found.any(|(at, word)| {
            !prose[..at].ends_with(is_letter) && !prose[at + word.len()..].starts_with(is_letter)
        })
    }

    /// Whether it says that a quota or a balance is used up.
    pub(crate) fn is_exhaustion(&self) -> bool {
        self.has_code(|wordings| wordings.exhausted) || (self.has_word(&EXHAUSTION) && !self.mentions(&BRIEF))
    }

    /// Whether a 429 says that there were too many requests, or says nothing.
    pub(crate) fn is_throttling(&self) -> bool {
        self.message.is_empty() || self.has_code(|wordings| wordings.transient) || self.mentions(&THROTTLING)
    }

    /// Whether the same request may succeed in a moment. An exhausted quota comes as 429 too, and will not.
    pub(crate) fn is_transient(&self, status: u16) -> bool {
        !self.has_code(|wordings| wordings.exhausted)
            && (self.has_code(|wordings| wordings.transient)
                || matches!(status, 408 | 429 | 500 | 502..=504 | 529))
    }

    pub(crate) fn is_overflow(&self) -> bool {
        self.says(|wordings| wordings.overflow)
    }

    /// Whether the request's form was refused, so that another form of the same wish may succeed.
    pub(crate) fn is_about_form(&self, status: u16) -> bool {
        matches!(status, 200 | 400 | 404 | 405 | 422 | 501)
            && !self.is_overflow()
            && !self.is_transient(status)
            && !self.says(|wordings| wordings.billing)
    }

    /// Whether the request might have succeeded without a rewrite. Relays word that in endless ways, so only what is
    /// about the credential, the rate or the server is ruled out: LiteLLM refuses a handle with 403. Inside a 200, the
    /// code must do for the status.
    pub(crate) fn may_be_about_rewrite(&self, status: u16) -> bool {
        match status {
            _ if self.has_code(|_| &UNAUTHORISED) || self.has_code(|wordings| wordings.exhausted) => false,
            200..300 => !self.has_code(|wordings| wordings.transient),
            401 | 407 | 429 => false,
            _ => (400..500).contains(&status),
        }
    }
}
