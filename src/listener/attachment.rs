//! Keeps one launch attached to the gateway for as long as its agent runs.
//!
//! A gateway that dies is started again at once. One that the user stopped never is.

use std::time::Duration;

use sidewire_api::{Client, Home, Launch, LaunchEvent};
use tokio::time::{Instant, sleep, sleep_until};

use crate::daemon::{is_stopped, revive_gateway};

/// The least time between two attempts to attach.
const PAUSE: Duration = Duration::from_millis(200);
/// The wait after a gateway failed to start, which takes a person to mend.
const BACK_OFF: Duration = Duration::from_secs(10);

/// Runs until it is dropped. The first gateway is `run`'s to start.
pub async fn keep(home: Home, launch: Launch) {
    let (mut revive, mut pause) = (false, Duration::from_millis(5));
    loop {
        let earliest = Instant::now() + pause;
        pause = PAUSE.min(pause * 2);
        let found = if revive { revive_gateway(&home).await.ok() } else { Client::find(&home).ok() };
        match found {
            Some(client) => revive = stay(&client, &launch).await.unwrap_or(revive),
            None if revive && !is_stopped(&home) => sleep(BACK_OFF).await,
            None => {}
        }
        sleep_until(earliest).await;
    }
}

/// Whether the gateway went away without the user having stopped it. `None` if it did not take the launch.
async fn stay(client: &Client, launch: &Launch) -> Option<bool> {
    let mut events = client.attach(launch).await.ok()?;
    while let Ok(Some(event)) = events.next().await {
        if matches!(event, LaunchEvent::Stopping) {
            return Some(false);
        }
    }
    Some(true)
}
