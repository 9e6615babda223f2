//! One client's connection, and where each of its requests goes: to the proof, the control API or the relay.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use sidewire_api::proof;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::control::Refused;
use crate::guard::Guard;
use crate::lifecycle::Lifecycle;
use crate::relay::{Code, Mode, Refusal, Relay};

/// An upload passes in pieces of this size, between which other conversations get their turn. It limits a head too.
const READ_BUFFER: usize = 256 << 10;
/// How long a closing gateway waits for the first request on a connection that it has accepted.
const FIRST_REQUEST: Duration = Duration::from_secs(1);

/// Where a connection's requests can go.
pub struct Services {
    pub guard: Arc<Guard>,
    pub lifecycle: Lifecycle,
    pub relay: Relay,
    pub control: TowerToHyperService<Router>,
}

struct Connection {
    services: Arc<Services>,
    mode: Mode,
    /// It has brought the request that it was opened for.
    used: CancellationToken,
}

pub fn serve(stream: TcpStream, services: Arc<Services>) -> impl Future<Output = ()> {
    let newcomer = services.lifecycle.newcomers.token();
    Connection { services, mode: Mode::default(), used: CancellationToken::new() }.serve(stream, newcomer)
}

impl Connection {
    async fn serve(self, stream: TcpStream, newcomer: TaskTrackerToken) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.dispatch(request).await) });
        let connection = http1::Builder::new()
            .auto_date_header(false)
            .max_buf_size(READ_BUFFER)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let mut connection = std::pin::pin!(connection);
        let closing = async {
            self.services.lifecycle.closing.cancelled().await;
            let _ = timeout(FIRST_REQUEST, self.used.cancelled()).await;
            drop(newcomer);
        };
        // An error here is a client that left or a stream that we cut, and the exchange's row says which.
        let served = async {
            tokio::select! {
                _ = connection.as_mut() => return,
                () = closing => connection.as_mut().graceful_shutdown(),
            }
            let _ = connection.await;
        };
        self.services.lifecycle.cutting.run_until_cancelled(served).await;
    }

    async fn dispatch(&self, mut request: Request<Incoming>) -> Response<Body> {
        let (Services { guard, lifecycle, relay, control }, forwarding) = (&*self.services, self.mode.get());
        if forwarding.is_none()
            && let Err(reason) = guard.admit(request.headers())
        {
            return Refusal::new(Code::Forbidden, reason).respond(request.uri().path());
        }
        if forwarding.is_some() || !request.uri().path().starts_with("/_sidewire/") {
            let _work = lifecycle.work.token();
            self.used.cancel();
            lifecycle.touch();
            return relay.serve(forwarding, request).await;
        }
        // It comes before the request that the connection was opened for.
        if request.uri().path() == proof::PATH {
            let Ok(response) = control.call(request).await;
            return response;
        }
        if !guard.has_token(request.headers()) {
            return Refused(StatusCode::UNAUTHORIZED, "the control API needs the gateway's token".into())
                .into_response();
        }
        // A status bar that polls is no reason to stay.
        if request.method() != Method::GET {
            lifecycle.touch();
        }
        request.extensions_mut().insert(self.mode.clone());
        let Ok(response) = control.call(request).await;
        if self.mode.get().is_none() {
            self.used.cancel();
        }
        response
    }
}
