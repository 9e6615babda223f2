//! The gateway's life: claim the state folder or take it over, listen, and drain.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper_util::service::TowerToHyperService;
use sidewire_api::{Client, Egress, Endpoint, Home, HomeError, random_id};
use sidewire_core::settings::Loopback;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::analyst::Analyst;
use crate::config::{Config, Source};
use crate::connection::{self, Services};
use crate::effects;
use crate::feature::aside::Asides;
use crate::feature::search::Searches;
use crate::forks::Forks;
use crate::guard::Guard;
use crate::handover::Descriptors;
use crate::host_requests::HostRequests;
use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;
use crate::relay::Relay;
use crate::router::{Handles, Monitor, Succession, router};
use crate::routes::Routes;
use crate::sink::Sink;
use crate::sink::ledger::Ledger;
use crate::sink::metrics::Metrics;
use crate::sink::telemetry::Telemetry;
use crate::sockets::Sockets;
use crate::sync::lock;
use crate::upstream::Upstreams;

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
    services: Arc<Services>,
    monitor: Monitor,
    succession: Succession,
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
        let server = Self::on(descriptors, options)?;
        predecessor.relieve().await;
        Ok(server)
    }

    fn on(descriptors: Descriptors, options: Options) -> Result<Self, StartError> {
        let (Options { home, settings: source, .. }, on_demand) = (options, descriptors.on_demand);
        let (listener, address) = (descriptors.listener.try_clone())
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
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
        let succession = Arc::new(Mutex::new(Some(descriptors)));
        let (services, monitor) = assemble(&home, source, Guard { address, token }, succession.clone())
            .map_err(StartError::Thread)?;
        Ok(Self { listener, services: Arc::new(services), monitor, succession, on_demand })
    }

    pub fn address(&self) -> SocketAddr {
        self.monitor.address
    }

    /// Cancelling it ends the gateway at once. What it cuts still gets its row.
    pub fn cutter(&self) -> CancellationToken {
        self.services.lifecycle.cutting.clone()
    }

    /// If it is cancelled when the gateway ends, launches are told not to start another.
    pub fn stopped_by_user(&self) -> CancellationToken {
        self.services.lifecycle.stopped_by_user.clone()
    }

    /// Serves until it is stopped, `interrupted` resolves or it has idled out. Then it lets open streams finish.
    pub async fn run(self, interrupted: impl Future<Output = ()>) {
        let Self { listener, services, monitor, succession, on_demand } = self;
        let (connections, lifecycle) = (TaskTracker::new(), &services.lifecycle);
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(connections.spawn(connection::serve(stream, services.clone()))),
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        tokio::select! {
            // Nothing is accepted once a successor has been told that it may.
            biased;
            () = lifecycle.closing.cancelled() => {}
            () = interrupted => {}
            () = lifecycle.cutting.cancelled() => {}
            () = idle(lifecycle, &monitor), if on_demand => tracing::info!("exiting: long unused"),
            () = accept => {}
        }
        // A successor may start while this one drains.
        drop((listener, lock(&succession).take()));
        lifecycle.closing.cancel();
        lifecycle.work.close();
        // A connection that was accepted a moment ago has yet to bring its request.
        lifecycle.newcomers.close();
        lifecycle.newcomers.wait().await;
        if lifecycle.cutting.run_until_cancelled(lifecycle.work.wait()).await.is_none() {
            let _ = timeout(LAST_ROWS, lifecycle.work.wait()).await;
        }
        monitor.analyst.catch_up().await;
        tokio::join!(monitor.ledger.flush(), monitor.telemetry.close());
        lifecycle.drained.cancel();
        connections.close();
        let _ = timeout(LAST_BYTES, connections.wait()).await;
        monitor.ledger.close().await;
    }
}

/// Makes each handle once, and gives every part those that it needs.
fn assemble(
    home: &Home,
    source: Box<dyn Source>,
    guard: Guard,
    succession: Succession,
) -> std::io::Result<(Services, Monitor)> {
    let (ledger, metrics) = (Arc::new(Ledger::open(home)), Arc::new(Metrics::default()));
    let (config, lifecycle) = (Config::new(home, source, ledger.clone()), Lifecycle::start());
    let (wanted, to_carry_out) = tokio::sync::mpsc::unbounded_channel();
    let (routes, egress) = (Arc::new(Routes::load(home, guard.address)), Arc::new(process_egress()));
    let telemetry = Arc::new(Telemetry::new(egress.clone()));
    let sinks: Vec<Arc<dyn Sink>> = vec![ledger.clone(), metrics.clone(), telemetry.clone()];
    let analyst = Analyst::start(home.clone(), config.clone(), sinks, wanted)?;
    let (launches, host_requests) = (Launches::new(analyst.clone()), HostRequests::default());
    let upstreams = Upstreams::default();
    let sockets = Sockets::new(upstreams.clone(), config.clone());
    let provider = ProviderClient { upstreams, sockets, analyst: analyst.clone(), config: config.clone() };
    tokio::spawn(effects::run(to_carry_out, provider.clone(), launches.clone(), lifecycle.clone()));
    let forks = Forks::default();
    let relay = Relay {
        sockets: provider.sockets.clone(),
        config: config.clone(),
        lifecycle: lifecycle.clone(),
        routes: routes.clone(),
        launches: launches.clone(),
        upstreams: provider.upstreams.clone(),
        egress: egress.clone(),
        analyst: analyst.clone(),
        host_requests: host_requests.clone(),
        forks: forks.clone(),
    };
    let (address, guard) = (guard.address, Arc::new(guard));
    let monitor = Monitor {
        address,
        config: config.clone(),
        ledger,
        telemetry,
        analyst: analyst.clone(),
        launches: launches.clone(),
    };
    let control = router(Handles {
        asides: Arc::new(Asides::new(
            home,
            provider.clone(),
            host_requests.clone(),
            forks,
            launches.clone(),
            lifecycle.clone(),
        )),
        searches: Arc::new(Searches::new(provider.clone(), host_requests.clone(), routes.clone(), egress)),
        guard: guard.clone(),
        lifecycle: lifecycle.clone(),
        monitor: monitor.clone(),
        config,
        succession,
        metrics,
        routes,
        launches,
        analyst,
        provider,
        host_requests,
    });
    Ok((Services { guard, lifecycle, relay, control: TowerToHyperService::new(control) }, monitor))
}

fn process_egress() -> Egress {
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
        sidewire_os::network::listen(address).map_err(|cause| StartError::Listen { address, cause })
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

async fn idle(lifecycle: &Lifecycle, Monitor { config, launches, .. }: &Monitor) {
    loop {
        let limit = config.current().gateway.idle_exit.0.unwrap_or(Duration::MAX);
        sleep((limit / 4).min(Duration::from_secs(30))).await;
        if !lifecycle.work.is_empty() || !launches.attached().is_empty() {
            lifecycle.touch();
        } else if lifecycle.unused_for() >= limit {
            return;
        }
    }
}
