//! Cache misses: the verdict on each request, and its explanation.

pub mod difference;
pub mod excerpt;
mod verdict;

use std::collections::VecDeque;

use sidewire_api::{Excerpt, Finding, LaunchEvent, Miss, Row, Why};

use self::verdict::{Circumstances, Sent};
use crate::agent::remedy::remedy;
use crate::agent::{Agent, Purpose};
use crate::cause::Cause;
use crate::conversation::{CacheEntry, Exchange, Understood, View};
use crate::effect::Effects;
use crate::id::SessionId;
use crate::recent::push_bounded;
use crate::record::{Record, is_code};

const KEPT: usize = 500;

/// The newest, with their excerpts, which no ledger holds.
#[derive(Default)]
pub(crate) struct Misses(VecDeque<Why>);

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
        let verdict::Miss { finding, lost_tokens } = verdict(view, request, entry)?;
        let is_news = request.purpose == Purpose::Main && finding.cause != Cause::BelowMinimum;
        let (finding, excerpt) = shown(finding);
        let lost_usd = (entry.answered_by.iter().chain([&entry.model()]))
            .find_map(|model| view.settings.prices.loss(&record.route, model, &entry.usage, lost_tokens));
        let diagnosis = exchange.reply()?.progress.diagnosis.clone().filter(|reason| is_code(reason));
        let miss = Some(Miss { finding, diagnosis, lost_tokens, lost_usd });
        let why = explain(&Record { miss, ..record.clone() }.row(), excerpt)?;
        if is_news {
            let text =
                format!("cache miss: {}; lost {}. `sidewire why` has more.", why.explanation, why.loss());
            let session = entry.context.head.session().map(|SessionId(session)| session);
            effects.notify(&entry.context.head, LaunchEvent::Miss { session, text });
        }
        push_bounded(&mut self.0, why.clone(), KEPT);
        Some(why)
    }

    /// Oldest first.
    pub fn recent(&self) -> Vec<Why> {
        self.0.iter().cloned().collect()
    }
}

fn verdict(view: View<'_>, request: &Understood, after: &CacheEntry) -> Option<verdict::Miss> {
    let (before, head) = (request.baseline.before(after), &after.context.head);
    let circumstances = |before: &CacheEntry| Circumstances {
        gap: after.used.duration_since(before.used).try_into().unwrap_or_default(),
        lifetime: before.lifetime(view.settings),
        minimum: view.settings.prices.min_cacheable(&head.route, &before.model()),
        is_login: head.credential().is_login(&head.route),
    };
    let sessions = (before.and_then(|before| before.context.head.session()), head.session());
    let (earlier, later) = (|before| sent(before, sessions.0.as_ref()), sent(after, sessions.1.as_ref()));
    match request.purpose {
        Purpose::Compaction => verdict::judge_summary(earlier(before?), later, circumstances(before?)),
        purpose if purpose.is_turn() && !after.is_replaced => before
            .filter(|before| !before.is_replaced)
            .and_then(|before| verdict::judge(earlier(before), later, circumstances(before)))
            .or_else(|| verdict::judge_race(&request.baseline.writer.as_ref()?.request, later)),
        _ => None,
    }
}

fn sent<'a>(entry: &'a CacheEntry, session: Option<&'a SessionId>) -> Sent<'a> {
    Sent {
        request: entry.request(),
        tokens: entry.usage.last(),
        counts_cache: entry.usage.counts_cache,
        answered_by: entry.answered_by.as_deref(),
        account: entry.context.head.credential().account(),
        session: session.map(|SessionId(session)| session.as_str()),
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
    let (cause, agent) = (Cause::named(&miss.finding.cause), row.agent.as_deref().and_then(Agent::named));
    Some(Why {
        time: row.time,
        conversation: row.conversation.clone(),
        explanation: cause.map_or(miss.finding.cause.as_str(), |cause| cause.in_words()).into(),
        remedy: cause.map_or("A newer sidewire knows this cause.", |cause| remedy(cause, agent)).into(),
        miss,
        excerpt,
    })
}
