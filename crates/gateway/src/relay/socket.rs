//! The WebSocket relay. The client shakes hands with the upstream itself, and from then on bytes are copied as
//! they are, so frames, masks, pings, extensions and close codes cannot change on the way.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use futures_util::future::{FutureExt, OptionFuture, select};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use sidewire_core::conversation::{Side, Traffic};
use sidewire_core::head::Head;
use sidewire_core::record::Ending;
use sidewire_core::wire::frames::GOING_AWAY;
use sidewire_upstream::headers::keep_upgrade;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Refusal, Relay, respond};
use crate::analyst::Tap;
use crate::clock;
use crate::lifecycle::Lifecycle;
use crate::upstream;

const BUFFER: usize = 16 << 10;
/// How often a closing gateway asks whether a reply is under way.
const POLL: Duration = Duration::from_millis(50);
/// How long one side's last bytes, such as its close frame, may take once the other side is gone.
const PARTING: Duration = Duration::from_secs(1);

/// Passes the handshake on. A refusal reaches the client as it is, and only a refusal gets a row of its own.
pub async fn upgrade(
    relay: &Relay,
    head: Head,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let mut headers = upstream::outbound(&head.headers);
    keep_upgrade(&head.headers, &mut headers);
    let started = clock::now();
    match relay.upstreams.send(request.method().clone(), &head, headers, Body::empty()).await {
        Ok(mut accepted) if accepted.status() == StatusCode::SWITCHING_PROTOCOLS => {
            let mut response = Response::new(Body::empty());
            *response.status_mut() = accepted.status();
            *response.headers_mut() = upstream::inbound(accepted.headers());
            keep_upgrade(accepted.headers(), response.headers_mut());
            join(relay, head, hyper::upgrade::on(&mut request), hyper::upgrade::on(&mut accepted));
            Ok(response)
        }
        sent => respond(sent, &head, relay.tap(started, Head { api: None, ..head.clone() }), false).await,
    }
}

/// Joins the two connections once both have switched protocols.
fn join(relay: &Relay, head: Head, client: OnUpgrade, upstream: OnUpgrade) {
    let (analyst, Lifecycle { work, closing, cutting, .. }) =
        (relay.analyst.clone(), relay.lifecycle.clone());
    let work = work.token();
    tokio::spawn(async move {
        let Ok((client, upstream)) = tokio::try_join!(client, upstream) else { return };
        let tap = Tap::open(&analyst, clock::now(), Traffic::Socket(Arc::new(head)), work);
        let (from_client, mut to_client) = tokio::io::split(TokioIo::new(client));
        let (from_upstream, to_upstream) = tokio::io::split(TokioIo::new(upstream));
        let ending = {
            let up = copy(from_client, to_upstream, &tap, Side::Client, &closing);
            let down = copy(from_upstream, &mut to_client, &tap, Side::Upstream, &closing);
            tokio::select! {
                ending = both_ways(up, down) => ending,
                () = drained(&closing, &tap) => Ending::Complete,
                () = cutting.cancelled() => Ending::ClientLeft,
            }
        };
        if ending == Ending::Complete {
            let _ = timeout(PARTING, to_client.write_all(&GOING_AWAY)).await;
        }
        tap.end(ending);
    });
}

/// Runs both directions until one ends, and says what ended it.
async fn both_ways(up: impl Future<Output = Ending>, down: impl Future<Output = Ending>) -> Ending {
    let (up, down) = (pin!(up.left_future()), pin!(down.right_future()));
    let (ending, other) = select(up, down).await.into_inner();
    let _ = timeout(PARTING, other).await;
    ending
}

/// Copies what `side` sends until either end fails or closes, and passes the close on. It reads only as fast as it
/// can write.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    tap: &Tap,
    side: Side,
    closing: &CancellationToken,
) -> Ending {
    let (sender_gone, receiver_gone) = match side {
        Side::Client => (Ending::ClientLeft, Ending::UpstreamCut),
        Side::Upstream => (Ending::UpstreamCut, Ending::ClientLeft),
    };
    let mut buffer = BytesMut::with_capacity(BUFFER);
    while from.read_buf(&mut buffer).await.is_ok_and(|count| count > 0) {
        // Unless the upstream begins another reply, the socket is about to be closed, and a new request would be
        // billed and then cut. The client sends it again on its next socket.
        while side == Side::Client && closing.is_cancelled() && !tap.is_busy().await {
            sleep(POLL).await;
        }
        tap.frames(side, Bytes::copy_from_slice(&buffer));
        if to.write_all(&buffer).await.is_err() || to.flush().await.is_err() {
            return receiver_gone;
        }
        buffer.clear();
        OptionFuture::from(tap.room()).await;
    }
    let _ = to.shutdown().await;
    sender_gone
}

/// Resolves when the gateway is closing and no reply is under way on the socket.
async fn drained(closing: &CancellationToken, tap: &Tap) {
    closing.cancelled().await;
    while tap.is_busy().await {
        sleep(POLL).await;
    }
    // The analyst sees a chunk just before it is written.
    sleep(Duration::from_millis(50)).await;
}
