//! What the registry wants done, and cannot do on its own thread.

use std::sync::Arc;

use sidewire_api::LaunchEvent;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::registry::{Basis, ExchangeId};
use crate::state::State;
use crate::{probe, warm};

pub enum Errand {
    /// Find out whether this turn's route honours handles.
    Probe(Box<Basis>),
    Tell {
        launch: String,
        event: LaunchEvent,
    },
    Warm {
        conversation: String,
        task: ExchangeId,
    },
}

pub async fn run(state: Arc<State>, mut errands: UnboundedReceiver<Errand>) {
    while let Some(Some(errand)) = state.closing.run_until_cancelled(errands.recv()).await {
        match errand {
            Errand::Probe(basis) => drop(state.work.spawn(probe::run(state.clone(), *basis))),
            Errand::Warm { conversation, task } => {
                drop(tokio::spawn(warm::run(state.clone(), conversation, task)))
            }
            Errand::Tell { launch, event } => {
                state.launches.tell(&launch, event);
            }
        }
    }
}
