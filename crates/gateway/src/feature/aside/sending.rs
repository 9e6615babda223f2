//! Sends one request of a question, whoever has built it.

use sidewire_api::AskEvent;
use sidewire_core::call::{Call, Outcome};
use sidewire_core::conversation::View;
use sidewire_core::dialect::reply::Piece;
use sidewire_core::feature::aside::Tally;
use tokio_util::sync::CancellationToken;

use super::log::Aside;
use crate::provider::ProviderClient;

pub const STOPPED_EARLY: &str = "stopped before anything was sent";

/// Shows the reply as it comes, and tries again while the provider is busy. `prediction` reads what the request should
/// have found in the cache.
pub async fn send(
    provider: &ProviderClient,
    aside: &Aside,
    stop: &CancellationToken,
    (call, tally): (&Call, &mut Tally),
    prediction: impl FnOnce(View<'_>) -> Option<u64> + Clone + Send + 'static,
) -> Outcome {
    loop {
        let show = |piece: Piece<&str>| {
            aside.emit(match piece {
                Piece::Text(text) => AskEvent::Text { text: tally.say(text) },
                Piece::Thinking(text) => AskEvent::Thinking { text: text.into() },
            });
        };
        let (outcome, prediction) = (provider.stream(call, stop, show).await, prediction.clone());
        let predicted_read =
            provider.analyst.read(|engine, now| prediction(engine.view(now))).await.flatten();
        tally
            .count(&outcome.record, predicted_read)
            .into_iter()
            .for_each(|it| aside.emit(AskEvent::Request(it)));
        let Some(pause) = tally.pause(&outcome).filter(|_| !stop.is_cancelled()) else { return outcome };
        aside.emit(AskEvent::Retrying { delay_ms: pause.as_millis() as u64 });
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return outcome;
        }
    }
}
