//! Whether a request missed the cache, and why.
//!
//! Usage decides whether: the read is compared with what the earlier request left in the cache and this one still
//! holds. Only then are the two compared, for the first difference in cache order or else for a circumstance.

use std::collections::HashSet;
use std::time::Duration;

use super::difference::{self, Finding, Section, compare};
use super::fingerprint::Fingerprint;
use crate::cause::Cause;
use crate::conversation::CacheState;
use crate::dialect::markers;
use crate::dialect::request::{Item, Kind, Request};
use crate::model::{self, Family, shortfall};
use crate::wire::digest::Digest;

/// A server whose rules are unknown may cache in blocks of any size up to this one.
const LARGEST_BLOCK: u64 = 2304;
/// Of a shorter prompt, a server that has never shown a cached token may not cache anything.
const USUAL_MINIMUM: u64 = 1024;
const BYTES_PER_TOKEN: usize = 4;
/// About what an image costs, in bytes of text.
const IMAGE: usize = 6400;
/// Where no lifetime is published, a longer gap is guessed to be the cause.
const SHORTEST_LIFETIME: Duration = Duration::from_mins(5);

/// A request that was answered.
#[derive(Clone, Copy)]
pub struct Sent<'a, Prompt = &'a Request> {
    pub request: Prompt,
    pub state: &'a CacheState,
    pub session: Option<&'a str>,
}

/// What is left of the earlier request.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    Whole(&'a Request),
    Digests(&'a Fingerprint),
}

/// What the two requests do not show.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// From the start of the last request that used the entry.
    pub gap: Duration,
    pub lifetime: Option<Duration>,
    /// The credential is a token, which changes when it is refreshed.
    pub is_renewed: bool,
    /// The route leads to the model's maker.
    pub is_at_maker: bool,
}

impl Circumstances {
    /// Whether the gap is this many lifetimes.
    fn has_outlived(self, times: u32) -> bool {
        self.lifetime.is_some_and(|lifetime| self.gap >= lifetime.saturating_mul(times))
    }
}

#[derive(Debug, Clone)]
pub struct Miss {
    pub finding: Finding,
    pub lost_tokens: u64,
}

pub fn judge(before: Sent<'_, Earlier<'_>>, after: Sent<'_>, circumstances: Circumstances) -> Option<Miss> {
    let (state, read) = (before.state, after.state.tokens.cache_read);
    // Many servers never cache, or never say so, whatever their models are called.
    let has_cached = state.evidence.has_cached || read > 0;
    if !has_cached && !state.evidence.counts_cache {
        return None;
    }
    let is_unwritten = state.is_unmarked && state.cacheable == 0 && read == 0;
    let left = if is_unwritten { state.tokens.prompt() } else { state.cacheable };
    shortfall(left, read)?;
    let held = match before.request {
        Earlier::Whole(request) => still_held(request, after, left),
        Earlier::Digests(fingerprint) => probably_held(fingerprint, after, left),
    };
    // A shorter entry than the published minimum disproves it.
    let minimum =
        Some(state.tokens.cached()).filter(|&cached| cached > 0).unwrap_or(u64::MAX).min(state.minimum);
    let family = Family::of(&state.model);
    let lost_tokens = shortfall(held, read).filter(|_| held.saturating_add(family.slack()) >= minimum)?;
    let finding = if is_unwritten {
        Finding::circumstance(Cause::Unmarked)
    } else {
        explain(before, after, circumstances)
    };
    let is_unexplained = finding.cause == Cause::Provider || finding.is_guess;
    let is_elsewhere = !circumstances.is_at_maker && (state.hides_writes || family.has_other_hosts);
    match finding {
        _ if is_unexplained && is_rounding(after.state, lost_tokens, circumstances) => None,
        // A model's name does not say that another's server caches it.
        _ if is_unexplained && !has_cached && (is_elsewhere || family.may_miss_freely()) => None,
        _ if state.is_certain || has_cached => Some(finding),
        // What changes with every request keeps a server from ever showing that it caches.
        _ => (matches!(finding.cause, Cause::SystemText | Cause::Attribution | Cause::Host)
            && held >= USUAL_MINIMUM)
            .then_some(Finding { is_guess: true, ..finding }),
    }
    .map(|finding| Miss { finding, lost_tokens })
}

/// Whether the host may cache in blocks that are larger than what was `lost`. Every read is a multiple of its block.
fn is_rounding(state: &CacheState, lost: u64, circumstances: Circumstances) -> bool {
    let common = state.evidence.block;
    let fits_a_block = || (lost + 1..=LARGEST_BLOCK).any(|block| common > 0 && common.is_multiple_of(block));
    (state.tokens.cache_read > 0 && lost <= Family::of(&state.model).slack())
        || (model::may_round_otherwise(&state.model, common, circumstances.is_at_maker, state.hides_writes)
            && fits_a_block())
}

/// For a request that was sent before the reply to `writer` had begun.
pub fn judge_race(writer: &Request, after: Sent<'_>) -> Option<Miss> {
    let state = after.state;
    let shared =
        state.tokens.prompt().saturating_sub(tokens(after.request.history.get(writer.history.len()..)?));
    let written = model::whole_steps(&state.model, state.cacheable.min(shared));
    let lost_tokens = shortfall(written, state.tokens.cache_read).filter(|_| written >= state.minimum)?;
    let is_kept = compare(writer, after.request).is_none_or(|finding| finding.section == Section::None);
    let was_promised = state.is_certain && !Family::of(&state.model).may_miss_freely();
    (is_kept && state.evidence.counts_cache && was_promised)
        .then(|| Miss { finding: Finding::circumstance(Cause::Race), lost_tokens })
}

/// For a request that summarises the conversation of `before`.
pub fn judge_summary(before: Sent<'_>, after: Sent<'_>, circumstances: Circumstances) -> Option<Miss> {
    let Sent { request, state, session } = before;
    if after.request.shared_history(request) > 0 && after.request.declares_tools() == request.declares_tools()
    {
        return judge(Sent { request: Earlier::Whole(request), state, session }, after, circumstances);
    }
    let left = state.cacheable.min(after.state.tokens.prompt());
    let was_readable = state.evidence.has_cached && !circumstances.has_outlived(1);
    let lost_tokens = shortfall(left, after.state.tokens.cache_read).filter(|_| was_readable)?;
    let place = difference::first(request, after.request).unwrap_or(Finding::circumstance(Cause::Provider));
    Some(Miss { finding: Finding { cause: Cause::UncachedSummary, ..place }, lost_tokens })
}

/// How many of the `left` tokens that were cached `after` still holds, wherever they now stand.
fn still_held(before: &Request, after: Sent<'_>, left: u64) -> u64 {
    let (old, new) = (&before.history, &after.request.history);
    let left = left.min(without(after, 0));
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
    left.min(without(after, added))
}

/// As [`still_held`]. A history that has become shorter is taken to hold only what is known to be the same,
/// and one with another opening and half the size is a compaction.
fn probably_held(before: &Fingerprint, after: Sent<'_>, left: u64) -> u64 {
    let (history, end) = (&after.request.history, before.end(after.request));
    let added = match before.shared(after.request) {
        _ if !before.is_same_api(after.request) => 0,
        Some(shared) if shared == end => 0,
        None if before.is_twice_as_long_as(after.request) || without(after, 0) < left / 2 => return 0,
        _ if history.len() > end => tokens(&history[end..]),
        Some(shared) => tokens(&history[shared..]) * 3 / 2,
        None => tokens(history.iter().rev().take(2)) * 3 / 2,
    };
    left.min(without(after, added))
}

/// The part of a prompt that can have had an entry, if `added` tokens of it are new.
fn without(Sent { state, .. }: Sent<'_>, added: u64) -> u64 {
    model::whole_steps(&state.model, state.tokens.prompt().saturating_sub(added))
}

fn tokens<'a>(items: impl IntoIterator<Item = &'a Item>) -> u64 {
    let size = |item: &Item| match item.json.bytes().len() {
        bytes if bytes > IMAGE && item.has_image() => IMAGE,
        bytes => bytes,
    };
    (items.into_iter().map(size).sum::<usize>() / BYTES_PER_TOKEN) as u64
}

fn explain(before: Sent<'_, Earlier<'_>>, after: Sent<'_>, circumstances: Circumstances) -> Finding {
    let (old, new, request) = (before.state, after.state, after.request);
    let guess = |finding| Finding { is_guess: true, ..finding };
    let is_expired = circumstances.has_outlived(1);
    let account = Finding::field(Section::Routing, Cause::Account, "the credential", ["", ""]);
    let has_changed_account = old.account != new.account;
    let is_partial = new.tokens.cache_read > 0;
    let difference = match before.request {
        Earlier::Whole(old) => difference::first(old, request),
        Earlier::Digests(fingerprint)
            if old.requested == new.requested && fingerprint.is_same_api(request) =>
        {
            fingerprint.first_difference(request)
        }
        Earlier::Digests(_) => {
            Some(Finding::field(Section::Model, Cause::Model, "model", [&old.requested, &new.requested]))
        }
    };
    if Family::of(&new.model).may_miss_freely() {
        let certain = fallback(old, new).or(difference).or_else(|| moved(old, new));
        // Only the user's configuration can have given it a lifetime.
        return certain.unwrap_or(Finding::circumstance(if is_expired {
            Cause::Expiry
        } else {
            Cause::Provider
        }));
    }
    let doubtful = || match before.request {
        Earlier::Whole(old) if markers::is_out_of_reach(old, request) => {
            Some(Finding::circumstance(Cause::Lookback))
        }
        Earlier::Whole(old) => difference::doubtful(old, request, &new.model, is_partial).map(guess),
        Earlier::Digests(fingerprint) => {
            difference::dropped_reasoning(request, fingerprint.end(request), &new.model)
                .filter(|_| is_partial)
                .map(guess)
        }
    };
    // A lifetime is a minimum. Long after it, though, the entry is gone whatever else has changed.
    (circumstances.has_outlived(2).then(|| expiry(old)))
        .or_else(|| fallback(old, new))
        .or_else(|| difference.clone().filter(|finding| finding.section != Section::History))
        .or_else(|| moved(old, new).filter(|_| !is_expired))
        .or_else(|| difference.filter(|finding| !(is_expired && finding.cause == Cause::Rewind)))
        .or_else(|| (has_changed_account && !circumstances.is_renewed).then(|| account.clone()))
        .or_else(|| is_expired.then(|| expiry(old)))
        .or_else(|| new.is_unmarked.then(|| Finding::circumstance(Cause::Unmarked)))
        .or_else(doubtful)
        .or_else(|| {
            let session = Finding::field(Section::Routing, Cause::Routing, "the session header", ["", ""]);
            (before.session != after.session).then(|| guess(session))
        })
        .or_else(|| has_changed_account.then(|| guess(account)))
        .or_else(|| {
            (circumstances.lifetime.is_none() && circumstances.gap >= SHORTEST_LIFETIME)
                .then(|| guess(expiry(old)))
        })
        .unwrap_or(Finding::circumstance(Cause::Provider))
}

fn fallback(old: &CacheState, new: &CacheState) -> Option<Finding> {
    let is_spelling = old.model == old.requested && model::name::are_alike(&old.model, &new.model);
    (old.requested == new.requested && old.model != new.model && !is_spelling).then(|| {
        Finding::field(Section::Model, Cause::Model, "the model that answered", [&old.model, &new.model])
    })
}

fn moved(old: &CacheState, new: &CacheState) -> Option<Finding> {
    let (from, to) = old.host.as_ref().zip(new.host.as_ref()).filter(|(from, to)| from != to)?;
    Some(Finding::field(Section::Routing, Cause::Host, &format!("from {from} to {to}"), ["", ""]))
}

/// It has a place only if the provider wrote a shorter entry than it was asked for.
fn expiry(state: &CacheState) -> Finding {
    let place = state.refused_lifetime().zip(state.own_lifetime()).map(|(asked, written)| {
        let [asked, written] = [asked, written].map(|lifetime| lifetime.as_secs() / 60);
        format!("the provider wrote it for {written} minutes, and not for the {asked} that were asked for")
    });
    Finding { place, ..Finding::circumstance(Cause::Expiry) }
}
