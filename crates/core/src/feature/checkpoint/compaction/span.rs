//! Finds the span that a host wants compacted in the request that was really sent.
//!
//! The host names the span with a host request, its own rendering of it. That lacks what its hooks do to a request, so it
//! would miss the cache and get past a privacy filter. The observed bytes are used as far as they reach.

use crate::agent::side;
use crate::dialect::markers;
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::json::Json;

pub struct Span {
    pub request: Request,
    /// The observed request and its reply cover all of it.
    pub is_observed: bool,
}

impl Span {
    /// `whole` is the span, then one user message that only makes it a valid request.
    pub fn of_host_request(whole: Request) -> Option<Self> {
        let mut request = side::request(whole.clone());
        let filler = request.history.iter().rposition(|item| item.kind.is_dialogue())?;
        let last = request.history[..filler].iter().rposition(|item| item.kind.is_dialogue())?;
        request.history.truncate(last + 1);
        markers::mark_last_prompt(&mut request, &whole);
        Some(Self { request, is_observed: false })
    }

    /// The same span as `observed` has it, under its options. `None` if the two cannot be lined up.
    pub fn within(&self, observed: &Request, reply: &Reply) -> Option<Self> {
        let (api, host_request) = (observed.api, &self.request);
        let mut request = observed.clone();
        let replied = reply.replay(observed).map(|replay| replay.items).unwrap_or_default();
        request.history.extend(replied.into_iter().map(|json| Item::new(api, json)));
        let (ours, theirs) = (Line::of(&request), Line::of(host_request));
        if host_request.api != api || ours.after_checkpoint != theirs.after_checkpoint {
            return None;
        }
        let (end, beyond) = match ours.same_end(&theirs) {
            Some(end) => (end, &[][..]),
            None => {
                let (end, their_end) = ours.same_shape(&theirs)?;
                (end, &host_request.history[their_end + 1..])
            }
        };
        request.history.truncate(end + 1);
        request.history.extend(beyond.iter().map(markers::unmarked));
        markers::mark_last_prompt(&mut request, observed);
        request.set_output_limit(observed.output_limit().max(host_request.output_limit()).unwrap_or(0));
        Some(Self { request, is_observed: beyond.is_empty() })
    }
}

/// A history's dialogue from its checkpoint on, in terms that survive being written by another party.
struct Line {
    after_checkpoint: bool,
    /// Each entry with its place in the history. A checkpoint, replayed or portable, is one entry.
    entries: Vec<(usize, Gist)>,
}

#[derive(PartialEq)]
struct Gist {
    kind: Kind,
    calls: Vec<Json>,
    text: String,
}

impl Line {
    fn of(request: &Request) -> Self {
        let history = &request.history;
        let first = history.iter().position(|item| item.kind.is_dialogue());
        let portable = first.filter(|&at| history[at].mentions(super::TAG));
        let checkpoint = history.iter().rposition(|item| item.kind == Kind::Compaction).or(portable);
        let gist = |at, item: &Item| match Some(at) == checkpoint {
            true => Gist { kind: Kind::Compaction, calls: Vec::new(), text: String::new() },
            false => Gist { kind: item.kind, calls: item.call_ids(), text: item.text() },
        };
        let since = history.iter().enumerate().skip(checkpoint.unwrap_or(0));
        let entries =
            since.filter(|(_, item)| item.kind.is_dialogue()).map(|(at, item)| (at, gist(at, item)));
        Self { after_checkpoint: checkpoint.is_some(), entries: entries.collect() }
    }

    /// The place of the last entry of `other`. Of equal entries, it is the one with as many before it.
    fn same_end(&self, other: &Self) -> Option<usize> {
        let ((_, last), earlier) = other.entries.split_last()?;
        let repeats = earlier.iter().filter(|(_, gist)| gist == last).count();
        self.entries.iter().filter(|(_, gist)| gist == last).nth(repeats).map(|(at, _)| *at)
    }

    /// The place in each at which the shorter ends, if up to there only their words differ.
    fn same_shape(&self, other: &Self) -> Option<(usize, usize)> {
        let mut pairs = self.entries.iter().zip(&other.entries);
        let agree = pairs.clone().all(|((_, a), (_, b))| a.kind == b.kind && a.calls == b.calls);
        pairs.next_back().filter(|_| agree).map(|((ours, _), (theirs, _))| (*ours, *theirs))
    }
}
