//! Carries out what the engine asks for, until the gateway closes.

use std::time::Duration;

use sidewire_core::effect::Effect;
use sidewire_core::engine::Input;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;

/// The engine's calls ask for next to no output.
const DEADLINE: Duration = Duration::from_secs(60);

pub async fn run(
    mut effects: UnboundedReceiver<Effect>,
    provider: ProviderClient,
    launches: Launches,
    lifecycle: Lifecycle,
) {
    while let Some(Some(effect)) = lifecycle.closing.run_until_cancelled(effects.recv()).await {
        match effect {
            Effect::Send(id, call) => {
                let (provider, closing) = (provider.clone(), lifecycle.closing.clone());
                lifecycle.work.spawn(async move {
                    let (outcome, _) = provider.send_within(&call, DEADLINE, &closing).await;
                    provider.analyst.post(Input::Answered(id, Box::new(outcome)));
                });
            }
            Effect::Notify(launch, event) => launches.tell(&launch, event),
            Effect::Warn(text) => tracing::warn!("{text}"),
        }
    }
}
