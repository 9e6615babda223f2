//! The sockets that wait for their owner's next request. Each has a task that keeps it alive, and closes it in the end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hashlink::LinkedHashMap;
use sidewire_core::wire::digest::Digest;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::socket::Socket;
use crate::config::Config;
use crate::sync::lock;

/// Routers and proxies forget a connection that is silent for a minute.
const PING: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Idle {
    /// By owner, the longest idle first.
    sockets: Arc<Mutex<LinkedHashMap<Digest, Waiting>>>,
    config: Config,
}

/// Dropping it closes the socket.
struct Waiting {
    wanted: oneshot::Sender<()>,
    task: JoinHandle<Option<Socket>>,
}

impl Idle {
    pub fn new(config: Config) -> Self {
        Self { sockets: Arc::default(), config }
    }

    pub fn keep(&self, owner: Digest, socket: Socket) {
        let settings = &self.config.current().continuation;
        let (wanted, wish) = oneshot::channel();
        let task = tokio::spawn(wait(socket, wish, settings.socket_idle.0.unwrap_or(Duration::MAX)));
        let mut sockets = lock(&self.sockets);
        sockets.retain(|_, waiting| !waiting.task.is_finished());
        sockets.insert(owner, Waiting { wanted, task });
        while sockets.len() > settings.max_idle_sockets.get() {
            sockets.pop_front();
        }
    }

    /// A second request of the same owner finds none until the first is over.
    pub async fn take(&self, owner: Digest) -> Option<Socket> {
        let Waiting { wanted, task } = lock(&self.sockets).remove(&owner)?;
        wanted.send(()).ok()?;
        task.await.ok()?
    }
}

async fn wait(mut socket: Socket, mut wish: oneshot::Receiver<()>, longest: Duration) -> Option<Socket> {
    let (mut expiry, mut is_pinged) = (std::pin::pin!(sleep(longest)), false);
    loop {
        let is_alive = tokio::select! {
            // A close that has arrived must be seen before the socket is given out.
            biased;
            is_alive = socket.listen() => {
                is_pinged = false;
                is_alive
            }
            wish = &mut wish => match wish {
                Ok(()) => return Some(socket),
                Err(_) => false,
            },
            () = &mut expiry => false,
            () = sleep(PING) => !std::mem::replace(&mut is_pinged, true) && socket.connection.ping().await,
        };
        if !is_alive {
            drop(wish);
            socket.close().await;
            return None;
        }
    }
}
