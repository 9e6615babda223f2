//! Two tiny requests that show whether a route honours handles. Some servers answer 200 and ignore them, so only
//! the reported input tokens can tell.

use std::sync::Arc;
use std::time::Duration;

use sidewire_core::agent::Purpose;
use sidewire_core::dialect::stored::{self, Rejection};
use sidewire_core::feature::continuation::chain::{self as continuation};

use crate::call::Call;
use crate::registry::{Basis, Unsupported, Verdict};
use crate::state::State;

const DEADLINE: Duration = Duration::from_secs(60);

pub async fn run(state: Arc<State>, basis: Basis) {
    let probes = async {
        let (handle, first) = send(&state, &basis, None).await?;
        let (_, second) =
            send(&state, &basis, Some(&handle.ok_or(Verdict::Unsupported(Unsupported::Handles))?)).await?;
        Ok(if second > first { Verdict::Honoured } else { Verdict::Unsupported(Unsupported::Ignored) })
    };
    let verdict = tokio::time::timeout(DEADLINE, probes).await.unwrap_or(Ok(Verdict::Open));
    let verdict = verdict.unwrap_or_else(|early: Verdict| early);
    state.analyst.post(move |registry| registry.probed(&basis.turn, verdict));
}

/// The reply's handle and prompt tokens.
async fn send(state: &State, basis: &Basis, first: Option<&str>) -> Result<(Option<String>, u64), Verdict> {
    let (head, like) = (basis.head(), &basis.turn.request);
    let entry = basis.entry(Purpose::Probe, state.settings());
    let call = Call { state, head: &head, api: like.api, entry, stop: &state.closing };
    let outcome = call.send(continuation::probe(like, first), |_| ()).await;
    if !outcome.reply.succeeded() {
        let refusal = outcome.row.status.zip(outcome.reply.failure());
        return Err(match refusal.and_then(|(status, failure)| stored::rejection(status, failure)) {
            Some(Rejection::Storage) => Verdict::Unsupported(Unsupported::Storage),
            Some(Rejection::Handles | Rejection::Stale) => Verdict::Unsupported(Unsupported::Handles),
            None => Verdict::Open,
        });
    }
    let progress = outcome.reply.progress;
    let tokens = progress.usage.map(|usage| usage.last().prompt()).filter(|&tokens| tokens > 0);
    Ok((progress.handle, tokens.ok_or(Verdict::Unsupported(Unsupported::NoUsage))?))
}
