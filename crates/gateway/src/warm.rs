//! Sends the refreshes of one idle conversation, for as long as the registry asks for them.

use std::sync::Arc;
use std::time::Duration;

use sidewire_core::agent::Purpose;

use crate::call::Call;
use crate::registry::{ExchangeId, Step};
use crate::state::State;

/// Timers stand still while a laptop sleeps and a cache's lifetime does not, so the wall clock is read this often.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(60);

pub async fn run(state: Arc<State>, conversation: String, task: ExchangeId) -> Option<()> {
    loop {
        let (id, settings, launches) = (conversation.clone(), state.settings(), state.launches.clone());
        let basis = match state
            .analyst
            .call(move |registry| registry.warm_step(&id, task, &settings, &launches))
            .await?
        {
            Step::Stop => return None,
            Step::Wait(wait) => {
                state.closing.run_until_cancelled(tokio::time::sleep(wait.min(LONGEST_WAIT))).await?;
                continue;
            }
            Step::Refresh(basis) => basis,
        };
        let request = basis.whole_request().ok()?;
        let (head, entry) = (basis.head(), basis.entry(Purpose::Warm, state.settings()));
        let call = Call { state: &state, head: &head, api: request.api, entry, stop: &state.closing };
        let outcome = tokio::time::timeout(DEADLINE, call.send(request.refresh().ok()?, |_| ())).await;
        let (id, row) = (conversation.clone(), outcome.map(|outcome| outcome.row).unwrap_or_default());
        state.analyst.call(move |registry| registry.warmed(&id, task, &row)).await;
        (!state.closing.is_cancelled()).then_some(())?;
    }
}
