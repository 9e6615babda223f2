//! The gateway's life: claim the state folder, listen, dispatch, and drain.

use std::convert::Infallible;
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use sidewire_api::{Endpoint, Home, HomeError, random_id};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::analyst::Analyst;
use crate::control::{self, Refused};
use crate::ledger::Ledger;
use crate::registry::Registry;
use crate::relay::{Refusal, relay};
use crate::routes::Routes;
use crate::settings::{Loopback, Source};
use crate::state::{State, lock};
use crate::{errands, guard};

const DEFAULT_PORT: u16 = 7433;
/// How long finished responses get to leave their buffers before the process exits.
const LAST_BYTES: Duration = Duration::from_secs(5);

/// An upload passes in pieces of this size, between which other conversations get their turn. It limits a head too.
const READ_BUFFER: usize = 256 << 10;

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
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error(transparent)]
    Home(#[from] HomeError),
}

pub struct Server {
    listener: TcpListener,
    claim: File,
    state: Arc<State>,
    on_demand: bool,
}

impl Server {
    pub async fn bind(options: Options) -> Result<Self, StartError> {
        let Options { home, listen, on_demand, settings: source } = options;
        let claim = claim(&home).await?;
        let last = home.last_endpoint();
        let wanted = listen.or(source.current().gateway.listen).map(|address| address.0);
        let (listener, address) = listen_on(wanted, last.as_ref().map(|last| last.address), on_demand)?;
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
            closing: Default::default(),
            stopped_by_user: Default::default(),
            drained: Default::default(),
        };
        let state = Arc::new(state);
        tokio::spawn(errands::run(state.clone(), to_run));
        Ok(Self { listener, claim, state, on_demand })
    }

    pub fn address(&self) -> SocketAddr {
        self.state.address
    }

    /// Serves until it is stopped, `interrupted` resolves or it has idled out. Then it lets open streams finish.
    pub async fn run(self, interrupted: impl Future<Output = ()>) {
        let Self { listener, claim, state, on_demand } = self;
        let (connections, control) = (TaskTracker::new(), control::router(state.clone()));
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(connections.spawn(serve(stream, state.clone(), control.clone()))),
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
            () = state.closing.cancelled() => {}
            () = idle(&state), if on_demand => tracing::info!("exiting: long unused"),
        }
        // A successor may start while this one drains.
        drop((listener, claim));
        state.closing.cancel();
        state.work.close();
        state.work.wait().await;
        state.analyst.call(|_| ()).await;
        state.ledger.flush().await;
        state.drained.cancel();
        connections.close();
        let _ = timeout(LAST_BYTES, connections.wait()).await;
        state.ledger.close().await;
    }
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
) -> Result<(TcpListener, SocketAddr), StartError> {
    let bind = |address: SocketAddr| {
        let listening = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let bound = socket.local_addr()?;
            Ok((socket.listen(1024)?, bound))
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

async fn serve(stream: TcpStream, state: Arc<State>, control: Router) {
    let _ = stream.set_nodelay(true);
    let control = TowerToHyperService::new(control);
    let service = service_fn(|request| {
        let (state, control) = (&state, &control);
        async move { Ok::<_, Infallible>(dispatch(state, control, request).await) }
    });
    let connection = http1::Builder::new()
        .auto_date_header(false)
        .max_buf_size(READ_BUFFER)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    // An error here is a client that left or a stream that we cut, and the exchange's row says which.
    if state.closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn dispatch(
    state: &State,
    control: &TowerToHyperService<Router>,
    request: Request<Incoming>,
) -> Response<Body> {
    if let Err(reason) = guard::admit(request.headers(), state.address) {
        let refusal = Refusal { status: StatusCode::FORBIDDEN, code: "forbidden", message: reason.into() };
        return refusal.respond(request.uri().path());
    }
    if !request.uri().path().starts_with("/_sidewire/") {
        state.touch();
        return relay(state, request).await;
    }
    if !guard::has_token(request.headers(), &state.token) {
        return Refused(StatusCode::UNAUTHORIZED, "the control API needs the gateway's token".into())
            .into_response();
    }
    // A status bar that polls is no reason to stay.
    if request.method() != http::Method::GET {
        state.touch();
    }
    let Ok(response) = control.call(request).await;
    response
}
