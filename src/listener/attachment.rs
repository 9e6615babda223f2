//! Keeps one launch attached to the gateway for as long as its agent runs.
//!
//! A gateway that dies is started again at once. One that the user stopped never is.

use std::sync::Arc;
use std::time::Duration;

use sidewire_api::{Attach, Client, Home, LaunchEvent};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::session::Session;
use crate::daemon::{is_stopped, revive_gateway};

/// The least time between two attempts to attach.
const PAUSE: Duration = Duration::from_millis(200);
/// The wait after a gateway failed to start, which takes a person to mend.
const BACK_OFF: Duration = Duration::from_secs(10);

/// Runs until it is dropped.
pub async fn keep(session: Arc<Session>) {
    let Session { home, spec, .. } = &*session;
    let launch = &Attach { launch: spec.launch.clone(), arguments: spec.arguments.clone(), session: None };
    let (mut has_died, mut pause) = (None, Duration::from_millis(5));
    loop {
        let earliest = Instant::now() + pause;
        pause = PAUSE.min(pause * 2);
        // The first gateway is `run`'s to start, before the agent. It too may die, even before it takes the launch.
        let revive = has_died.unwrap_or(session.launched.get().is_some());
        let found = if revive { revive_gateway(home).await.ok() } else { Client::find(home).ok() };
        match found {
            Some(client) => has_died = stay(&session, &client, launch).await.or(has_died),
            None if revive && !is_stopped(home) => sleep(BACK_OFF).await,
            None => {}
        }
        sleep_until(earliest).await;
    }
}

/// Lets the gateway finish with the launch's last replies, so that all it has to say of them arrives. It answers any
/// question only after that.
pub async fn catch_up(home: &Home) {
    if let Ok(client) = Client::find(home) {
        let _ = timeout(PAUSE, client.quota()).await;
    }
}

/// Whether the gateway went away without the user having stopped it. `None` if it did not take the launch.
async fn stay(session: &Session, client: &Client, launch: &Attach) -> Option<bool> {
    let mut events = client.attach(launch).await.ok()?;
    while let Ok(Some(event)) = events.next().await {
        if let LaunchEvent::Unread { reason } = event {
            session.went_unread(reason);
        } else if matches!(event, LaunchEvent::Stopping) {
            // It lets go of its port before its lock, so whoever dials it now may reach another program.
            while session.home.running().is_some_and(|it| it.pid == client.endpoint().pid) {
                sleep(PAUSE / 10).await;
            }
            return Some(false);
        }
    }
    Some(true)
}
