//! A model's WebSocket that was opened while no gateway ran. An agent keeps one for a whole session, so once a gateway
//! is back it is closed between two responses, and the agent opens another.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sidewire_api::Home;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::wire::frames::{Frames, GOING_AWAY};
use sidewire_upstream::Io;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep};

/// Longer than the pause between the requests of a tool loop's quick steps.
const QUIET: Duration = Duration::from_millis(500);

struct Activity {
    api: Api,
    frames: [Frames; 2],
    /// The client's messages that no response has ended. One that steers has none, and keeps the socket open.
    unanswered: usize,
    is_understood: bool,
    last: Instant,
}

pub async fn relay(home: &Home, api: Api, client: impl Io, upstream: impl Io) -> std::io::Result<()> {
    let activity = Activity {
        api,
        frames: Default::default(),
        unanswered: 0,
        is_understood: true,
        last: Instant::now(),
    };
    let activity = Mutex::new(activity);
    let ((from_client, mut to_client), (from_upstream, to_upstream)) =
        (tokio::io::split(client), tokio::io::split(upstream));
    let both_ways = async {
        tokio::try_join!(
            copy(from_client, to_upstream, &activity, true),
            copy(from_upstream, &mut to_client, &activity, false)
        )
    };
    let is_back = async {
        while !lock(&activity).is_at_rest() || home.running().is_none() {
            sleep(QUIET / 2).await;
        }
    };
    tokio::select! {
        biased;
        copied = both_ways => copied.map(drop),
        () = is_back => to_client.write_all(&GOING_AWAY).await.and(to_client.shutdown().await),
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    activity: &Mutex<Activity>,
    is_clients: bool,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    while let count @ 1.. = from.read(&mut buffer).await? {
        // The client's bytes count from before they are written, and the upstream's from after.
        if is_clients {
            lock(activity).note(true, &buffer[..count]);
        }
        to.write_all(&buffer[..count]).await?;
        to.flush().await?;
        if !is_clients {
            lock(activity).note(false, &buffer[..count]);
        }
    }
    to.shutdown().await
}

fn lock(activity: &Mutex<Activity>) -> MutexGuard<'_, Activity> {
    activity.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Activity {
    fn note(&mut self, is_clients: bool, chunk: &[u8]) {
        self.last = Instant::now();
        let messages =
            self.is_understood.then(|| self.frames[usize::from(is_clients)].push(chunk).ok()).flatten();
        self.is_understood = messages.is_some();
        for message in messages.into_iter().flatten() {
            if is_clients {
                self.unanswered += 1;
                continue;
            }
            let mut reply = Reply::new(self.api);
            reply.event(&message);
            self.unanswered = self.unanswered.saturating_sub(reply.progress.end.is_some().into());
        }
    }

    fn is_at_rest(&self) -> bool {
        self.is_understood
            && self.unanswered == 0
            && self.frames.iter().all(Frames::is_between_messages)
            && self.last.elapsed() >= QUIET
    }
}
