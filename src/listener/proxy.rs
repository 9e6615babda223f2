//! One connection to the listener: who it is from, and whether it is opened or tunnelled.
//!
//! A provider that cannot be reached must look so to the agent, which may wait out an outage and yet give up on errors.
//! So nothing here makes up a reply: where a direct connection would have failed, ours is closed.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sidewire_api::Egress;
use sidewire_core::dialect::Api;
use sidewire_core::wire::digest::Digest;
use sidewire_os::process::Process;
use sidewire_upstream::{DialError, Dialer, Io, Stream, Target};
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;

use super::profile::{Role, View};
use super::requests::{self, Kind};
use super::session::Session;
use super::{BASE_URLS, ENVIRONMENT, sandbox, unseen};

/// By itself, rustls reads 4 KB with each system call.
const TLS_BUFFER: usize = 64 << 10;

struct Client {
    session: Arc<Session>,
    address: SocketAddr,
    process: OnceCell<Option<Process>>,
}

pub async fn serve(session: Arc<Session>, stream: TcpStream, address: SocketAddr) {
    let _ = stream.set_nodelay(true);
    let client = Client { session, address, process: OnceCell::new() };
    serve_http(stream, |request| client.handle(request)).await;
}

/// An error from `handle` closes the connection without a reply.
async fn serve_http<F>(stream: impl Io + 'static, handle: impl Fn(Request<Incoming>) -> F)
where
    F: Future<Output = Result<Response<Body>>>,
{
    let mut builder = http1::Builder::new();
    builder.auto_date_header(false).preserve_header_case(true);
    let _ = builder.serve_connection(TokioIo::new(stream), service_fn(handle)).with_upgrades().await;
}

impl Client {
    async fn handle(&self, request: Request<Incoming>) -> Result<Response<Body>> {
        let Some(target) = Target::of(request.uri()) else { return self.handle_local(request).await };
        let (session, address) = (self.session.clone(), self.address);
        let process =
            self.process.get_or_init(async || spawn_blocking(move || session.peer(address)).await.ok()?);
        let process = process.await.as_ref();
        if !self.is_admitted(&request, process) {
            let challenge = [(PROXY_AUTHENTICATE, r#"Basic realm="sidewire""#)];
            return Ok((StatusCode::PROXY_AUTHENTICATION_REQUIRED, challenge).into_response());
        }
        process.map(|process| self.session.check(process)).transpose()?;
        let role = self.session.role(process, request.headers());
        if request.method() == Method::CONNECT {
            return self.connect(request, target, role).await;
        }
        let (url, view) = (request.uri().to_string(), self.session.view());
        if !self.is_confined(&view, role, &target) {
            let calls_model = Api::is_known_anywhere(request.uri().path());
            let is_for_provider =
                role == Role::Agent && (calls_model || self.session.provider(&view, &target).is_some());
            return requests::send(
                &self.session,
                if is_for_provider { Kind::Agent } else { Kind::Other(role) },
                &url,
                request,
            )
            .await;
        }
        let Some(address) = sandbox::permitted(&target).await.into_iter().next() else {
            return Ok(StatusCode::FORBIDDEN.into_response());
        };
        requests::send(&self.session, Kind::Other(role), &url_at(&address, &request), request).await
    }

    /// Some programs leave out the password of a proxy's URL. That they were started with it shows as much.
    fn is_admitted(&self, request: &Request<Incoming>, process: Option<&Process>) -> bool {
        let password = &self.session.spec.password;
        let expected = format!("http://sidewire:{password}@localhost").parse().ok();
        let expected = expected.as_ref().and_then(sidewire_upstream::password);
        let given = request.headers().get(PROXY_AUTHORIZATION).zip(expected);
        given.is_some_and(|(given, expected)| is_same(given.as_bytes(), expected.as_bytes()))
            || process.is_some_and(|process| process.has_variable_with(password))
    }

    /// A request for the listener itself, whose path holds the password.
    async fn handle_local(&self, request: Request<Incoming>) -> Result<Response<Body>> {
        let path = request.uri().path_and_query().map_or("", |path| path.as_str());
        let password = self.session.spec.password.as_bytes();
        let after = |start| {
            let (given, rest) = path.strip_prefix(start)?.split_at_checked(password.len())?;
            is_same(given.as_bytes(), password).then_some(rest)
        };
        if after(ENVIRONMENT).is_some() {
            let session = self.session.clone();
            spawn_blocking(move || session.find_agent()).await?;
            return Ok(Json(self.session.restorations()).into_response());
        }
        let url = after(BASE_URLS).and_then(|rest| {
            let mut bases = self.session.profile.base_urls().iter().enumerate();
            bases.find_map(|(index, base)| {
                let rest = rest.strip_prefix(&format!("/{index}"))?;
                (rest.is_empty() || rest.starts_with(['/', '?'])).then(|| format!("{base}{rest}"))
            })
        });
        match url {
            Some(url) => requests::send(&self.session, Kind::BaseUrl, &url, request).await,
            None => Ok(StatusCode::NOT_FOUND.into_response()),
        }
    }

    async fn connect(
        &self,
        request: Request<Incoming>,
        target: Target,
        role: Role,
    ) -> Result<Response<Body>> {
        let (session, view) = (self.session.clone(), self.session.view());
        let egress = session.egress(&view, role, request.headers());
        let provider = session.provider(&view, &target).filter(|_| role == Role::Agent);
        if let Some(provider) = &provider {
            match self.prepare(&view, &egress, provider).await {
                Ok(Ok(acceptor)) => {
                    self.session.connections.spawn(open(session, request, provider.clone(), acceptor));
                    return Ok(Response::default());
                }
                Ok(Err(reason)) if session.spec.launch.fork => bail!(reason),
                Ok(Err(reason)) if session.redirect(provider).is_some() => {
                    session.went_direct(format!(
                        "{reason}, so its requests for a redirected provider were refused"
                    ));
                    bail!(reason);
                }
                Ok(Err(reason)) => session.went_direct(reason),
                Err(error) => return requests::failed_to_dial(error),
            }
        }
        let is_watched = role == Role::Agent && provider.is_none() && unseen::may_serve_models(&target.host);
        let unknown = is_watched.then(|| target.host.clone());
        let upstream = match self.tunnel(&view, &egress, role, &provider.unwrap_or(target)).await {
            Ok(Some(upstream)) => upstream,
            Ok(None) => return Ok(StatusCode::FORBIDDEN.into_response()),
            Err(error) => return requests::failed_to_dial(error),
        };
        self.session.connections.spawn(async move {
            let client = TokioIo::new(hyper::upgrade::on(request).await?);
            let found = || unknown.iter().for_each(|host| session.went_direct(format!(
                "it seems to call a model at {host}, which is no provider that sidewire knows; to record it, give it a route in config.toml"
            )));
            anyhow::Ok(unseen::tunnel(client, upstream, found).await?)
        });
        Ok(Response::default())
    }

    /// Finds out, before the agent is told that it is connected, whether the provider is there and can be trusted.
    /// Gives the TLS to speak, if any, or the reason to tunnel, which leaves judging the certificate to the agent.
    async fn prepare(
        &self,
        view: &View,
        egress: &Egress,
        provider: &Target,
    ) -> Result<Result<Option<TlsAcceptor>, String>, DialError> {
        let tls = || {
            let authority = self.session.authority(&provider.host)?;
            authority.acceptor(&provider.host).map_err(|error| error.to_string())
        };
        let acceptor = view.obstacle.clone().map_or_else(|| provider.secure.then(tls).transpose(), Err);
        if acceptor.is_err() {
            return Ok(acceptor);
        }
        match self.session.pool.prepare(egress, self.session.reached(provider)).await {
            Err(DialError::Tls(cause)) => {
                Ok(Err(format!("sidewire could not verify {}: {cause}", provider.host)))
            }
            prepared => prepared.map(|()| acceptor),
        }
    }

    /// `None` if a sandboxed command may not go there.
    async fn tunnel(
        &self,
        view: &View,
        egress: &Egress,
        role: Role,
        target: &Target,
    ) -> Result<Option<Stream>, DialError> {
        let dialer = Dialer::of(egress, target)?;
        if !self.is_confined(view, role, target) {
            return dialer.tunnel(target).await.map(Some);
        }
        let mut outcome = Ok(None);
        for address in sandbox::permitted(target).await {
            outcome = dialer.tunnel(&address).await.map(Some);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Whether the sandbox would have checked the target's addresses, which it does unless the user has a proxy.
    fn is_confined(&self, view: &View, role: Role, target: &Target) -> bool {
        let has_proxy = || {
            Dialer::of(&self.session.egress(view, role, &Default::default()), target)
                .is_ok_and(|it| it.has_proxy())
        };
        role == Role::Relayed && view.is_sandboxed && !has_proxy()
    }
}

/// Serves the requests inside a `CONNECT`.
async fn open(
    session: Arc<Session>,
    connect: Request<Incoming>,
    provider: Target,
    tls: Option<TlsAcceptor>,
) -> Result<()> {
    let client = TokioIo::new(hyper::upgrade::on(connect).await?);
    let client: Stream = match tls {
        Some(tls) => Box::new(tls.accept(BufReader::with_capacity(TLS_BUFFER, client)).await?),
        None => Box::new(client),
    };
    serve_http(client, async |request| {
        requests::send(&session, Kind::Agent, &url_at(&provider, &request), request).await
    })
    .await;
    Ok(())
}

fn url_at(target: &Target, request: &Request<Incoming>) -> String {
    format!("{}{}", target.origin(), request.uri().path_and_query().map_or("/", |path| path.as_str()))
}

/// Comparing digests leaks nothing about a password through timing.
fn is_same(given: &[u8], expected: &[u8]) -> bool {
    Digest::of_parts([given]) == Digest::of_parts([expected])
}
