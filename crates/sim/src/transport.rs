//! HTTP: delivers an outcome, with its holds, pace and cut.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, Response, header};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use crate::cache::Pending;
use crate::deflate;
use crate::exchange::Exchange;
use crate::framing::Framing;
use crate::playback::play;
use crate::provider::{BODY_LIMIT, Outcome, Payload, Shared};
use crate::socket::{Asked, Socket};
use crate::stage::Event;
use crate::turn::{Delivery, Hold};

/// hyper discards what it has buffered when a body fails, so a cut first lets it flush.
const FLUSH: Duration = Duration::from_millis(20);

/// Dropping this future closes the listener and every connection.
pub(crate) async fn serve(listener: TcpListener, provider: Shared) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let provider = provider.clone();
        connections.spawn(async move {
            socket.set_nodelay(true)?;
            let (upgrades, mut upgraded) = mpsc::unbounded_channel();
            let service = service_fn(|request| respond(request, provider.clone(), upgrades.clone()));
            let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
            connection.with_upgrades().await.map_err(io::Error::other)?;
            match upgraded.try_recv() {
                Ok((socket, asked, io)) => socket.serve(asked, io).await.map_err(io::Error::other),
                Err(_) => Ok(()),
            }
        });
    }
}

/// An accepted upgrade goes back to its connection's task, so that it ends with the simulator.
type Upgrades = mpsc::UnboundedSender<(Socket, Asked, OnUpgrade)>;

async fn respond(
    mut request: Request<Incoming>,
    provider: Shared,
    upgrades: Upgrades,
) -> io::Result<Response<Body>> {
    let io = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let raw = receive(body).await?;
    let exchange = Exchange {
        method: head.method,
        path: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers: head.headers,
        body: raw.clone(),
        raw,
        ..Exchange::default()
    };
    let Outcome { status, payload, delivery, pending } = provider.lock().judge(exchange.clone(), None);
    if status == 101 {
        return switch(exchange, io, &provider, &upgrades);
    }
    let mut response = Response::builder().status(status);
    for (name, value) in &delivery.headers {
        response = response.header(name, value);
    }
    delivery.pass(Hold::BeforeHead).await;
    let (content_type, body) = match payload {
        Payload::Events(events, framing) => {
            (framing.content_type(), event_stream(events, framing, delivery, pending, provider))
        }
        Payload::Whole(value) => {
            delivery.pass(Hold::BeforeFirstEvent).await;
            provider.lock().cache.commit(pending);
            delivery.pass(Hold::AfterFirstText).await;
            if delivery.cut_after == Some(0) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            ("application/json", Body::from(value.to_string()))
        }
    };
    response.header(header::CONTENT_TYPE, content_type).body(body).map_err(io::Error::other)
}

fn switch(
    upgrade: Exchange,
    io: OnUpgrade,
    shared: &Shared,
    upgrades: &Upgrades,
) -> io::Result<Response<Body>> {
    let accept = derive_accept_key(upgrade.headers[header::SEC_WEBSOCKET_KEY].as_bytes());
    let (socket, asked) = Socket::open(upgrade, shared);
    let mut response = Response::builder()
        .status(101)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_ACCEPT, accept);
    if socket.deflates {
        response = response.header(header::SEC_WEBSOCKET_EXTENSIONS, deflate::EXTENSION);
    }
    upgrades.send((socket, asked, io)).map_err(|_| io::ErrorKind::BrokenPipe)?;
    response.body(Body::empty()).map_err(io::Error::other)
}

/// Reads the whole body, so that a refusal reaches the client, and stops keeping it past the limit.
async fn receive(body: Incoming) -> io::Result<Bytes> {
    let mut chunks = Body::new(body).into_data_stream();
    let mut raw = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(io::Error::other)?;
        if raw.len() <= BODY_LIMIT {
            raw.extend_from_slice(&chunk);
        }
    }
    Ok(raw.into())
}

fn event_stream(
    events: Vec<Event>,
    framing: Framing,
    delivery: Delivery,
    pending: Pending,
    provider: Shared,
) -> Body {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let playing = async move {
        let send = |event: &Event| {
            let is = |other: Option<&Event>| other.is_some_and(|other| std::ptr::eq(other, event));
            sender.send(Ok(framing.encode(event, is(events.first()), is(events.last())))).ok()
        };
        play(&events, &delivery, pending, &provider, send).await?;
        delivery.cut_after?;
        sleep(FLUSH).await;
        sender.send(Err(io::Error::from(io::ErrorKind::ConnectionAborted))).ok()
    };
    // The body drives the player, so a client that leaves ends it.
    let player = stream::once(playing).filter_map(|_| async { None });
    Body::from_stream(stream::select(player, stream::poll_fn(move |cx| receiver.poll_recv(cx))))
}
