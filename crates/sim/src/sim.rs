//! The handle through which a test starts, steers and inspects a simulator.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::exchange::Exchange;
use crate::handles::Responses;
use crate::messages::Threads;
use crate::options::Options;
use crate::prompt::Prompt;
use crate::provider::Shared;
use crate::transport;
use crate::turn::{Step, Turn};

/// A provider on a loopback port. It stops when dropped.
pub struct Sim {
    address: SocketAddr,
    provider: Shared,
    server: JoinHandle<()>,
}

impl Sim {
    /// Starts on an ephemeral port.
    pub async fn start() -> Self {
        Self::start_on(0).await.expect("loopback has a free port")
    }

    pub async fn start_on(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let address = listener.local_addr()?;
        let provider = Shared::new();
        let server = tokio::spawn(transport::serve(listener, provider.clone()));
        Ok(Self { address, provider, server })
    }

    /// The origin, with no path and no trailing slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request so far, in order of arrival.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.provider.lock().exchanges.clone()
    }

    /// Moves the clock of the cache and of open sockets forward.
    pub fn advance(&self, time: Duration) {
        self.provider.lock().advanced += time;
    }

    pub fn configure(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.provider.lock().options);
    }

    /// Expires every stored response, every lane's memory and every thread. The cache stays.
    pub fn forget_handles(&self) {
        let mut provider = self.provider.lock();
        provider.responses = Responses::default();
        provider.threads = Threads::default();
    }

    /// Makes every socket forget its latest responses. It stays open, and stored responses stay.
    pub fn forget_on_sockets(&self) {
        self.provider.lock().responses.forget_lanes();
    }

    /// How many sockets are open now. A silent one counts until its client hangs up.
    pub fn open_sockets(&self) -> usize {
        self.provider.lock().sockets.iter().filter(|socket| !socket.is_closed()).count()
    }

    /// Ends every open socket with a close frame, even in the middle of a response.
    pub fn close_sockets(&self) {
        self.ask_sockets(&Step::Close);
    }

    /// Ends every open socket without a close frame.
    pub fn cut_sockets(&self) {
        self.ask_sockets(&Step::Cut);
    }

    /// The sockets that are open now send nothing more, not even a pong, as behind a NAT that has forgotten them.
    pub fn silence_sockets(&self) {
        self.ask_sockets(&Step::Silence);
    }

    fn ask_sockets(&self, step: &Step) {
        for socket in &self.provider.lock().sockets {
            socket.send(step.clone()).ok();
        }
    }

    /// Answers 401 to this key from now on.
    pub fn revoke(&self, key: impl Into<String>) {
        self.provider.lock().revoked.insert(key.into());
    }

    /// Replaces the model. The script sees only valid requests, and must not call this `Sim`.
    pub fn script(&self, script: impl FnMut(&Prompt) -> Turn + Send + 'static) {
        self.provider.lock().script = Box::new(script);
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.server.abort();
    }
}
