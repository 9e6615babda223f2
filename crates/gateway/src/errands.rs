//! What the registry wants done, and cannot do on its own thread.

use std::sync::Arc;

use sidewire_api::LaunchEvent;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::probe;
use crate::registry::Basis;
use crate::state::State;

pub enum Errand {
    /// Find out whether this turn's route honours handles.
    Probe(Box<Basis>),
    Notice {
        launch: String,
        text: String,
    },
}

pub async fn run(state: Arc<State>, mut errands: UnboundedReceiver<Errand>) {
    while let Some(Some(errand)) = state.closing.run_until_cancelled(errands.recv()).await {
        match errand {
            Errand::Probe(basis) => drop(state.work.spawn(probe::run(state.clone(), *basis))),
            Errand::Notice { launch, text } => {
                state.launches.tell(&launch, LaunchEvent::Notice { text });
            }
        }
    }
}
