//! The gateway's life: claim the state folder or take it over, listen, and drain.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sidewire_api::{Client, Egress, Endpoint, Home, HomeError, random_id};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::analyst::Analyst;
use crate::config::Source;
use crate::handover::Descriptors;
use crate::registry::Registry;
use crate::routes::Routes;
use crate::sink::ledger::Ledger;
use crate::state::{State, lock};
use crate::{connection, control, errands};
use sidewire_core::settings::Loopback;

const DEFAULT_PORT: u16 = 7433;
/// How long finished responses get to leave their buffers before the process exits.
const LAST_BYTES: Duration = Duration::from_secs(5);
/// How long exchanges that were cut get to report it.
const LAST_ROWS: Duration = Duration::from_millis(200);

pub struct Options {
    pub home: Home,
    /// Overrides the configured address.
    pub listen: Option<Loopback>,
    /// Started by a launcher and not by the user, so it exits when it is long unused.
    pub on_demand: bool,
    pub settings: Box<dyn Source>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a gateway is already running; `sidewire status` shows it and `sidewire stop` ends it")]
    AlreadyRunning,
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("cannot use the listening socket: {0}")]
    Socket(std::io::Error),
    #[error("cannot take over from the running gateway: {0}")]
    Handover(std::io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error(transparent)]
    Home(#[from] HomeError),
}

pub struct Server {
    listener: TcpListener,
    state: Arc<State>,
    on_demand: bool,
}

impl Server {
    pub async fn bind(options: Options) -> Result<Self, StartError> {
        let claim = claim(&options.home).await?;
        let last = options.home.last_endpoint().map(|last| last.address);
        let wanted = options.listen.or(options.settings.current().gateway.listen).map(|address| address.0);
        let listener = listen_on(wanted, last, options.on_demand)?;
        Self::on(Descriptors { listener, claim, on_demand: options.on_demand }, options)
    }

    /// Takes the place of the running gateway, which then finishes its open streams.
    pub async fn replace(running: Client, options: Options) -> Result<Self, StartError> {
        let (descriptors, predecessor) = Descriptors::take(running).await.map_err(StartError::Handover)?;
        Self::on(descriptors, options).inspect(|_| predecessor.relieve())
    }

    fn on(descriptors: Descriptors, options: Options) -> Result<Self, StartError> {
        let (Options { home, settings: source, .. }, on_demand) = (options, descriptors.on_demand);
        let (listener, address) = (descriptors.listener.try_clone())
            .and_then(|listener| Ok((TcpListener::from_std(listener)?, descriptors.listener.local_addr()?)))
            .map_err(StartError::Socket)?;
        let last = home.last_endpoint();
        let token = last.as_ref().map_or_else(|| random_id(32), |last| last.token.clone());
        let published = home.publish(&Endpoint {
            address,
            token: token.clone(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
        });
        // On a full disk the old file still leads here, and attached agents need the gateway back.
        if last.is_none_or(|last| last.address != address) {
            published?;
        }
        let ledger = Arc::new(Ledger::open(&home));
        let (errands, to_run) = tokio::sync::mpsc::unbounded_channel();
        let state = State {
            address,
            token,
            source,
            applied: Mutex::new(None),
            routes: Routes::load(&home, address),
            upstreams: Default::default(),
            egress: Arc::new(own_egress()),
            descriptors: Mutex::new(Some(descriptors)),
            launches: Default::default(),
            loans: Default::default(),
            checkpoints: Default::default(),
            browsers: Default::default(),
            asides: Default::default(),
            mailboxes: Default::default(),
            analyst: Analyst::start(Registry::new(ledger.clone(), errands)).map_err(StartError::Thread)?,
            ledger,
            last_used: Mutex::new(Instant::now()),
            work: TaskTracker::new(),
            newcomers: TaskTracker::new(),
            closing: Default::default(),
            stopped_by_user: Default::default(),
            cutting: Default::default(),
            drained: Default::default(),
        };
        let state = Arc::new(state);
        tokio::spawn(errands::run(state.clone(), to_run));
        Ok(Self { listener, state, on_demand })
    }

    pub fn address(&self) -> SocketAddr {
        self.state.address
    }

    /// Cancelling it ends the gateway at once. What it cuts still gets its row.
    pub fn cutter(&self) -> CancellationToken {
        self.state.cutting.clone()
    }

    /// Serves until it is stopped, `interrupted` resolves or it has idled out. Then it lets open streams finish.
    pub async fn run(self, interrupted: impl Future<Output = ()>) {
        let Self { listener, state, on_demand } = self;
        let (connections, control) = (TaskTracker::new(), control::router(state.clone()));
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        drop(connections.spawn(connection::serve(stream, state.clone(), control.clone())))
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = interrupted => {}
            () = state.cutting.cancelled() => {}
            () = state.closing.cancelled() => {}
            () = idle(&state), if on_demand => tracing::info!("exiting: long unused"),
        }
        // A successor may start while this one drains.
        drop((listener, lock(&state.descriptors).take()));
        state.closing.cancel();
        state.work.close();
        // A connection that was accepted a moment ago has yet to bring its request.
        state.newcomers.close();
        state.newcomers.wait().await;
        if state.cutting.run_until_cancelled(state.work.wait()).await.is_none() {
            let _ = timeout(LAST_ROWS, state.work.wait()).await;
        }
        state.analyst.call(|_| ()).await;
        state.ledger.flush().await;
        state.drained.cancel();
        connections.close();
        let _ = timeout(LAST_BYTES, connections.wait()).await;
        state.ledger.close().await;
    }
}

fn own_egress() -> Egress {
    let mut egress = Egress::of_this_process();
    egress.variables.extend(sidewire_upstream::system_proxy().map(|proxy| ("ALL_PROXY".into(), proxy)));
    egress
}

/// A command that checks for a gateway holds the lock for an instant, so one refusal proves nothing.
async fn claim(home: &Home) -> Result<File, StartError> {
    for _ in 0..5 {
        if let Some(claim) = home.claim()? {
            return Ok(claim);
        }
        sleep(Duration::from_millis(10)).await;
    }
    Err(StartError::AlreadyRunning)
}

/// Running agents know the last address, so it is preferred unless the user starts a gateway on another.
fn listen_on(
    wanted: Option<SocketAddr>,
    last: Option<SocketAddr>,
    on_demand: bool,
) -> Result<std::net::TcpListener, StartError> {
    let bind = |address: SocketAddr| {
        let listening = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(1024)?.into_std()
        };
        listening().map_err(|cause| StartError::Listen { address, cause })
    };
    let local = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let last = last.filter(|last| last.ip().is_loopback());
    match wanted {
        Some(address) if address.port() != 0 || !on_demand => bind(address),
        Some(any) => last.and_then(|last| bind(last).ok()).map_or_else(|| bind(any), Ok),
        None => last
            .into_iter()
            .chain([local(DEFAULT_PORT)])
            .find_map(|address| bind(address).ok())
            .map_or_else(|| bind(local(0)), Ok),
    }
}

async fn idle(state: &State) {
    loop {
        let limit = state.settings().gateway.idle_exit.0.unwrap_or(Duration::MAX);
        sleep((limit / 4).min(Duration::from_secs(30))).await;
        if !state.work.is_empty() || !state.launches.attached().is_empty() {
            state.touch();
        } else if lock(&state.last_used).elapsed() >= limit {
            return;
        }
    }
}
