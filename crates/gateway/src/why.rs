//! A miss in the words of the control API. The ledger alone is enough for all but the excerpt.

use sidewire_api::{Excerpt, Finding, Row, Why};
use sidewire_core::agent::Agent;
use sidewire_core::agent::remedy::remedy;
use sidewire_core::cause::Cause;
use sidewire_core::feature::miss::{difference, excerpt};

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

/// `None` if the request did not miss.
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
