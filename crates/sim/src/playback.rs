//! Plays a reply's events with their holds, pace and cut, on either transport.
//!
//! A reply begins with its first event. That is when its cache entries become readable.

use tokio::time::sleep;

use crate::cache::Pending;
use crate::provider::Shared;
use crate::stage::Event;
use crate::turn::{Delivery, Hold};

/// Sends the events up to the cut, if there is one. Gives `None` as soon as `send` does.
pub(crate) async fn play(
    events: &[Event],
    delivery: &Delivery,
    mut pending: Pending,
    provider: &Shared,
    send: impl Fn(&Event) -> Option<()>,
) -> Option<()> {
    delivery.pass(Hold::BeforeFirstEvent).await;
    let count = delivery.cut_after.unwrap_or(usize::MAX);
    let readable = if pending.is_late { events.len() - 1 } else { 0 };
    let first_text = events.iter().position(|event| event.is_text).unwrap_or(0);
    for (index, event) in events.iter().take(count).enumerate() {
        if index == readable {
            provider.lock().cache.commit(std::mem::take(&mut pending));
        }
        send(event)?;
        if index == first_text {
            delivery.pass(Hold::AfterFirstText).await;
        }
        if let Some(pause) = delivery.pace.filter(|_| event.is_text) {
            sleep(pause).await;
        }
    }
    Some(())
}
