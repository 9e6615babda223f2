//! One client's connection, and where each of its requests goes: to the proof, the control API or the relay.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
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
use crate::guard;
use crate::relay::{Forwarding, Refusal, relay};
use crate::state::State;

/// An upload passes in pieces of this size, between which other conversations get their turn. It limits a head too.
const READ_BUFFER: usize = 256 << 10;
/// How long a closing gateway waits for the first request on a connection that it has accepted.
const FIRST_REQUEST: Duration = Duration::from_secs(1);

/// Set by the control call that turns a connection into a forwarding one.
pub type Mode = Arc<OnceLock<Forwarding>>;

struct Connection {
    state: Arc<State>,
    control: TowerToHyperService<Router>,
    mode: Mode,
    /// It has brought the request that it was opened for.
    used: CancellationToken,
}

pub fn serve(stream: TcpStream, state: Arc<State>, control: Router) -> impl Future<Output = ()> {
    let newcomer = state.newcomers.token();
    let control = TowerToHyperService::new(control);
    Connection { state, control, mode: Mode::default(), used: CancellationToken::new() }
        .serve(stream, newcomer)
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
            self.state.closing.cancelled().await;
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
        self.state.cutting.run_until_cancelled(served).await;
    }

    async fn dispatch(&self, mut request: Request<Incoming>) -> Response<Body> {
        let (state, forwarding) = (&*self.state, self.mode.get());
        if forwarding.is_none()
            && let Err(reason) = guard::admit(request.headers(), state.address)
        {
            return Refusal::new(StatusCode::FORBIDDEN, "forbidden", reason).respond(request.uri().path());
        }
        if forwarding.is_some() || !request.uri().path().starts_with("/_sidewire/") {
            let _work = state.work.token();
            self.used.cancel();
            state.touch();
            return relay(state, forwarding, request).await;
        }
        if request.uri().path() == proof::PATH {
            let challenge = request.headers().get(proof::CHALLENGE).map_or(&[][..], |it| it.as_bytes());
            let answer = proof::answer(&state.token, state.address, challenge);
            return (StatusCode::NO_CONTENT, [(proof::ANSWER, answer)]).into_response();
        }
        if !guard::has_token(request.headers(), &state.token) {
            return Refused(StatusCode::UNAUTHORIZED, "the control API needs the gateway's token".into())
                .into_response();
        }
        // A status bar that polls is no reason to stay.
        if request.method() != Method::GET {
            state.touch();
        }
        request.extensions_mut().insert(self.mode.clone());
        let Ok(response) = self.control.call(request).await;
        if self.mode.get().is_none() {
            self.used.cancel();
        }
        response
    }
}
