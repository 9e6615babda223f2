//! Whether a request missed the cache, and why.
//!
//! Usage decides whether: the read is compared with what the earlier request left in the cache and this one still
//! holds. Only then are the two compared, for the first difference in cache order or else for a circumstance.

use std::collections::HashSet;
use std::time::Duration;

use super::difference::{self, Finding, Section, compare};
use crate::cause::Cause;
use crate::dialect::markers;
use crate::dialect::request::{Item, Kind, Request};
use crate::model::{self, cacheable, shortfall};
use crate::usage::Tokens;
use crate::wire::digest::Digest;

/// A server whose rules are unknown may cache in blocks of a power of two, up to this one.
const LARGEST_BLOCK: u64 = 2048;
const BYTES_PER_TOKEN: usize = 4;
/// About what an image costs, in bytes of text.
const IMAGE: usize = 6400;
/// Where no lifetime is published, a longer gap is guessed to be the cause.
const SHORTEST_LIFETIME: Duration = Duration::from_mins(5);

/// A request that was answered.
#[derive(Clone, Copy)]
pub struct Sent<'a> {
    pub request: &'a Request,
    pub tokens: Tokens,
    /// The provider gave a count of cached tokens, if only 0.
    pub counts_cache: bool,
    /// The model that the reply names, which a fallback may have changed.
    pub answered_by: Option<&'a str>,
    pub account: Digest,
    pub session: Option<&'a str>,
}

/// What the two requests do not show.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// From the start of the last request that used the entry.
    pub gap: Duration,
    pub lifetime: Option<Duration>,
    /// The model's shortest cached prefix, if the catalogue has it.
    pub minimum: Option<u64>,
    /// The credential is a token, which changes when it is refreshed.
    pub is_login: bool,
}

impl Circumstances {
    fn is_expired(self) -> bool {
        self.lifetime.is_some_and(|lifetime| self.gap >= lifetime)
    }
}

#[derive(Debug, Clone)]
pub struct Miss {
    pub finding: Finding,
    pub lost_tokens: u64,
}

pub fn judge(before: Sent<'_>, after: Sent<'_>, circumstances: Circumstances) -> Option<Miss> {
    let (model, read) = (before.request.model().unwrap_or_default(), after.tokens.cache_read);
    // Many servers never cache, or never say so, whatever their models are called.
    let has_cached = before.tokens.cached() > 0 || read > 0;
    if !has_cached && !before.counts_cache {
        return None;
    }
    let left = cacheable(&model, before.tokens);
    let unwritten = (left == 0 && read == 0).then(|| why_unwritten(before, circumstances)).flatten();
    let left = if unwritten.is_some() { before.tokens.prompt() } else { left };
    shortfall(left, read)?;
    let lost_tokens = shortfall(still_held(before.request, after, left), read)?;
    let finding = match unwritten {
        Some(cause) => Finding::circumstance(cause),
        None => explain(before, after, circumstances),
    };
    let is_rounding = || lost_tokens < LARGEST_BLOCK && lost_tokens < read & read.wrapping_neg();
    match finding {
        _ if model::is_known(&model) => Some(finding),
        // System text that always changes keeps a server from ever showing that it caches.
        _ if !has_cached => matches!(finding.cause, Cause::SystemText | Cause::Attribution)
            .then_some(Finding { is_guess: true, ..finding }),
        _ if finding.cause == Cause::Provider && is_rounding() => None,
        _ => Some(finding),
    }
    .map(|finding| Miss { finding, lost_tokens })
}

/// For a request that was sent before the reply to `writer` had begun.
pub fn judge_race(writer: &Request, after: Sent<'_>) -> Option<Miss> {
    let written = cacheable(&after.request.model()?, after.tokens);
    let shared =
        after.tokens.prompt().saturating_sub(tokens(after.request.history.get(writer.history.len()..)?));
    let lost_tokens =
        shortfall(model::whole_steps(&writer.model()?, written.min(shared)), after.tokens.cache_read)?;
    let is_kept = compare(writer, after.request).is_none_or(|finding| finding.section == Section::None);
    (is_kept && after.counts_cache && model::is_known(&writer.model()?))
        .then(|| Miss { finding: Finding::circumstance(Cause::Race), lost_tokens })
}

/// For a request that summarises the conversation of `before`.
pub fn judge_summary(before: Sent<'_>, after: Sent<'_>, circumstances: Circumstances) -> Option<Miss> {
    if after.request.shared_history(before.request) > 0
        && after.request.declares_tools() == before.request.declares_tools()
    {
        return judge(before, after, circumstances);
    }
    let left = cacheable(&before.request.model()?, before.tokens).min(after.tokens.prompt());
    let was_readable = before.tokens.cached() > 0 && !circumstances.is_expired();
    let lost_tokens = shortfall(left, after.tokens.cache_read).filter(|_| was_readable)?;
    let place =
        difference::first(before.request, after.request).unwrap_or(Finding::circumstance(Cause::Provider));
    Some(Miss { finding: Finding { cause: Cause::UncachedSummary, ..place }, lost_tokens })
}

fn why_unwritten(before: Sent<'_>, circumstances: Circumstances) -> Option<Cause> {
    let minimum = circumstances.minimum.unwrap_or(model::minimum(&before.request.model()?));
    if before.tokens.prompt() < minimum {
        Some(Cause::BelowMinimum)
    } else {
        markers::is_unmarked(before.request).then_some(Cause::Unmarked)
    }
}

/// How many of the `left` tokens that were cached `after` still holds, wherever they now stand.
fn still_held(before: &Request, after: Sent<'_>, left: u64) -> u64 {
    let (old, new) = (&before.history, &after.request.history);
    let model = after.request.model().unwrap_or_default();
    let left = left.min(model::whole_steps(&model, after.tokens.prompt()));
    if before.api != after.request.api || before.shared_history(after.request) == old.len() {
        return left;
    }
    let opening =
        |history: &[Item]| history.iter().find(|item| item.kind.is_dialogue()).map(|item| item.digest);
    let size = |history: &[Item]| tokens(history.iter().filter(|item| item.kind.is_dialogue()));
    // A compaction that nobody announced.
    if opening(old) != opening(new) && size(new) * 2 < size(old) {
        return 0;
    }
    let last = old.iter().rfind(|item| item.kind.is_dialogue()).map(|item| item.digest);
    let added = match new.iter().rposition(|item| Some(item.digest) == last) {
        Some(at) => tokens(&new[at + 1..]),
        // A rewind. The reply before the new message may never have been cached, and the estimate errs towards no miss.
        None => {
            let known: HashSet<Digest> = old.iter().map(|item| item.digest).collect();
            let is_old = |item: &Item| {
                matches!(item.kind, Kind::User | Kind::ToolResult) && known.contains(&item.digest)
            };
            size(&new[new.iter().rposition(is_old).map_or(0, |at| at + 1)..]) * 3 / 2
        }
    };
    left.min(model::whole_steps(&model, after.tokens.prompt().saturating_sub(added)))
}

fn tokens<'a>(items: impl IntoIterator<Item = &'a Item>) -> u64 {
    let size = |item: &Item| match item.json.bytes().len() {
        bytes if bytes > IMAGE && item.has_image() => IMAGE,
        bytes => bytes,
    };
    (items.into_iter().map(size).sum::<usize>() / BYTES_PER_TOKEN) as u64
}

fn explain(before: Sent<'_>, after: Sent<'_>, circumstances: Circumstances) -> Finding {
    let (old, new) = (before.request, after.request);
    let guess = |finding| Finding { is_guess: true, ..finding };
    let fell_back =
        before.answered_by.zip(after.answered_by).filter(|(a, b)| a != b && old.model() == new.model());
    let fell_back = fell_back
        .map(|(a, b)| Finding::field(Section::Model, Cause::Model, "the model that answered", [a, b]));
    let expired = Finding::circumstance(Cause::Expiry);
    let is_expired = circumstances.is_expired();
    let account = Finding::field(Section::Routing, Cause::Account, "the credential", ["", ""]);
    let has_changed_account = before.account != after.account;
    fell_back
        .or_else(|| {
            difference::first(old, new).filter(|finding| !(is_expired && finding.cause == Cause::Rewind))
        })
        .or_else(|| (has_changed_account && !circumstances.is_login).then(|| account.clone()))
        .or_else(|| is_expired.then(|| expired.clone()))
        .or_else(|| markers::is_unmarked(new).then(|| Finding::circumstance(Cause::Unmarked)))
        .or_else(|| markers::is_out_of_reach(old, new).then(|| Finding::circumstance(Cause::Lookback)))
        .or_else(|| difference::doubtful(old, new, after.tokens.cache_read > 0).map(guess))
        .or_else(|| {
            let session = Finding::field(Section::Routing, Cause::Routing, "the session header", ["", ""]);
            (before.session != after.session).then(|| guess(session))
        })
        .or_else(|| has_changed_account.then(|| guess(account)))
        .or_else(|| {
            (circumstances.lifetime.is_none() && circumstances.gap >= SHORTEST_LIFETIME)
                .then(|| guess(expired))
        })
        .unwrap_or(Finding::circumstance(Cause::Provider))
}
