//! Cache misses: the verdict on each request, and its explanation.

pub mod difference;
pub mod excerpt;
mod fingerprint;
mod verdict;

use std::collections::VecDeque;

use jiff::Timestamp;
use sidewire_api::{Excerpt, Finding, LaunchEvent, Miss, Row, Why};

pub use self::fingerprint::Fingerprint;
use self::verdict::{Circumstances, Earlier, Sent};
use crate::agent::remedy::{Audience, remedy};
use crate::agent::{Agent, Purpose};
use crate::cause::Cause;
use crate::conversation::{CacheEntry, CacheState, Exchange, Understood, View};
use crate::effect::Effects;
use crate::id::{ConversationId, SessionId};
use crate::recent::push_bounded;
use crate::record::{Record, is_code};

const KEPT: usize = 500;
/// Of this many conversations the next turn is judged even after a restart.
pub const FINGERPRINTS: usize = 300;

#[derive(Default)]
pub(crate) struct Misses {
    /// The newest, with their excerpts, which no ledger holds.
    recent: VecDeque<Why>,
    /// The oldest first.
    fingerprints: VecDeque<Fingerprint>,
    /// When a request was last skipped that may have been of any conversation.
    skipped: Option<Timestamp>,
}

impl Misses {
    /// Whether a closed exchange, which has left `entry`, read less than it could have.
    pub fn judge(
        &mut self,
        view: View<'_>,
        exchange: &Exchange,
        entry: &CacheEntry,
        effects: &mut Effects,
    ) -> Option<Why> {
        let (request, record) = (exchange.request.as_ref()?, &exchange.record);
        let verdict::Miss { finding, lost_tokens } = self.verdict(view, request, entry)?;
        let (finding, excerpt) = shown(finding);
        let lost_usd = record.tariff(&view.settings.prices).loss(&entry.usage, lost_tokens);
        let diagnosis = exchange.reply()?.progress.diagnosis.clone().filter(|reason| is_code(reason));
        let miss = Some(Miss { finding, diagnosis, lost_tokens, lost_usd });
        let why = explain(&Record { miss, ..record.clone() }.row(), excerpt)?;
        if request.purpose == Purpose::Main {
            let text = format!("cache miss: {}; lost {}. {}", why.explanation, why.loss(), why.remedy);
            let session = entry.context.head.session().map(|SessionId(session)| session);
            effects.notify(&entry.context.head, LaunchEvent::Miss { session, text });
        }
        push_bounded(&mut self.recent, why.clone(), KEPT);
        Some(why)
    }

    /// What the conversation's last turn left in the cache, also if an earlier gateway saw it.
    pub fn last_turn(&self, conversation: ConversationId) -> Option<&Fingerprint> {
        let id = conversation.to_string();
        self.fingerprints.iter().find(|known| known.conversation == id).filter(|known| !known.is_void())
    }

    /// A request that began at `time` was not compared. Returns what is to be stored in place of the turn before it.
    pub fn skip(&mut self, conversation: Option<ConversationId>, time: Timestamp) -> Option<Fingerprint> {
        let Some(conversation) = conversation else {
            self.skipped = self.skipped.max(Some(time));
            return None;
        };
        self.restore(self.last_turn(conversation)?.voided(time))
    }

    /// Oldest first.
    pub fn recent(&self) -> Vec<Why> {
        self.recent.iter().cloned().collect()
    }

    /// Takes note of what a turn has left, and returns what is to be stored of it.
    pub fn remember(&mut self, conversation: ConversationId, entry: &CacheEntry) -> Option<Fingerprint> {
        let id = conversation.to_string();
        let is_known = || self.fingerprints.iter().any(|known| known.conversation == id);
        let is_worth_keeping =
            entry.state.evidence.counts_cache && entry.state.tokens.prompt() >= entry.state.minimum;
        if !entry.is_whole() || !(is_worth_keeping || is_known()) {
            return None;
        }
        let mut fingerprint = Fingerprint::of(conversation, entry)?;
        if entry.is_replaced {
            fingerprint.state.cacheable = 0;
        }
        self.restore(fingerprint)
    }

    /// Returns it unless a newer one is known.
    pub fn restore(&mut self, fingerprint: Fingerprint) -> Option<Fingerprint> {
        let known = self.fingerprints.iter().position(|it| it.conversation == fingerprint.conversation);
        if known.is_some_and(|at| self.fingerprints[at].time() > fingerprint.time()) {
            return None;
        }
        known.and_then(|at| self.fingerprints.remove(at));
        push_bounded(&mut self.fingerprints, fingerprint.clone(), FINGERPRINTS);
        Some(fingerprint)
    }

    /// A conversation without an id of its agent's has another id after a restart, and is known by its content.
    fn fingerprint(&self, conversation: ConversationId, after: &CacheEntry) -> Option<&Fingerprint> {
        let (id, newest_first) = (conversation.to_string(), || self.fingerprints.iter().rev());
        let is_origin = |it: &&Fingerprint| {
            it.state.route == after.state.route
                && Some(it.time()) > self.skipped
                && it.is_continued_by(after.request())
        };
        let found =
            newest_first().find(|it| it.conversation == id).or_else(|| newest_first().find(is_origin));
        found.filter(|it| !it.is_void())
    }

    fn verdict(&self, view: View<'_>, request: &Understood, after: &CacheEntry) -> Option<verdict::Miss> {
        let skipped = view.conversation(request.conversation).map(|it| it.skipped).unwrap_or_default();
        if request.baseline.is_outdated_by(skipped, after) {
            return None;
        }
        let (before, head) = (request.baseline.before(after), &after.context.head);
        let is_login = head.subscription().is_some();
        let circumstances = |before: &CacheState| Circumstances {
            gap: after.state.used.duration_since(before.used).try_into().unwrap_or_default(),
            lifetime: before.lifetime(view.settings),
            is_renewed: is_login || head.credential().expires(),
            is_at_maker: is_login
                || head.provider().is_some_and(|provider| provider.makes(&after.state.model)),
        };
        let sessions = [before, Some(after)].map(|entry| entry?.context.head.session());
        let [earlier_session, session] = sessions.each_ref().map(|it| it.as_ref().map(|it| it.0.as_str()));
        let later = Sent { request: after.request(), state: &after.state, session };
        let is_summary = request.purpose == Purpose::Compaction;
        if let Some(before) = before.filter(|_| is_summary) {
            let earlier = Sent { request: before.request(), state: &before.state, session: earlier_session };
            return verdict::judge_summary(earlier, later, circumstances(earlier.state))
                .filter(|_| !before.is_summarised);
        }
        if !is_summary && (!request.purpose.is_turn() || after.is_replaced) {
            return None;
        }
        let earlier = match before {
            Some(before) => (!before.is_replaced).then(|| Sent {
                request: Earlier::Whole(before.request()),
                state: &before.state,
                session: earlier_session,
            }),
            None if request.baseline.is_empty() && after.is_whole() => {
                let fingerprint = self.fingerprint(request.conversation, after);
                // A turn that was sent later and has ended sooner left nothing for this one to read.
                let fingerprint = fingerprint.filter(|it| it.time() <= after.state.used);
                let fingerprint =
                    fingerprint.filter(|it| !is_summary || it.shared(after.request()).is_some());
                fingerprint.map(|it| Sent { request: Earlier::Digests(it), state: &it.state, session })
            }
            None => None,
        };
        let race =
            || verdict::judge_race(&request.baseline.writer.as_ref().filter(|_| !is_summary)?.request, later);
        let judged =
            || earlier.and_then(|earlier| verdict::judge(earlier, later, circumstances(earlier.state)));
        if before.is_some() { judged().or_else(race) } else { race().or_else(judged) }
    }
}

/// A finding in the words of the control API, and its excerpt, which is never stored.
pub fn shown(finding: difference::Finding) -> (Finding, Option<Excerpt>) {
    let difference::Finding { cause, section, index, place, excerpt, is_guess } = finding;
    let (cause, section) = (cause.name().into(), section.name().into());
    (
        Finding { cause, section, index: index.map(|index| index as u64), place, guess: is_guess },
        excerpt.map(|excerpt::Excerpt { lead, removed, added, trail }| Excerpt {
            lead,
            removed,
            added,
            trail,
        }),
    )
}

/// `None` if the request did not miss. The ledger alone is enough for all but the excerpt.
pub fn explain(row: &Row, excerpt: Option<Excerpt>) -> Option<Why> {
    let miss = row.miss.clone()?;
    let cause = Cause::named(&miss.finding.cause);
    Some(Why {
        time: row.time,
        conversation: row.conversation.clone(),
        explanation: cause.map_or(miss.finding.cause.as_str(), |cause| cause.in_words()).into(),
        remedy: remedy_of(
            &miss.finding.cause,
            miss.finding.place.is_some(),
            row.agent.as_deref(),
            row.subscription.is_some(),
        )
        .into(),
        subscription: row.subscription.clone(),
        miss,
        excerpt,
    })
}

/// From what a row of the ledger says.
pub fn remedy_of(cause: &str, has_place: bool, agent: Option<&str>, is_subscription: bool) -> &'static str {
    let Some(cause) = Cause::named(cause) else {
        return "Upgrade sidewire, since a newer one knows this cause.";
    };
    let was_shortened = cause == Cause::Expiry && has_place;
    remedy(cause, Audience { agent: agent.and_then(Agent::named), is_subscription, was_shortened })
}
