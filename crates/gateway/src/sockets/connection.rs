//! A client's end of a WebSocket. tungstenite writes its frames, but cannot read compressed ones.

use std::collections::VecDeque;

use axum::body::Body;
use bytes::Bytes;
use futures_util::SinkExt;
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION,
    UPGRADE,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use sidewire_core::head::Head;
use sidewire_core::socket::{Failure, upgrade_headers};
use sidewire_core::wire::frames::{Deflater, Frames, Message};
use sidewire_upstream::headers::end_to_end;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message as Outgoing;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::upstream::{self, Upstreams};

/// Compressing more takes over a millisecond, which the relay's thread cannot spare.
const SMALL: usize = 64 << 10;

pub struct Connection {
    stream: WebSocketStream<BufReader<TokioIo<Upgraded>>>,
    frames: Frames,
    unread: VecDeque<Message>,
    deflater: Option<Box<Deflater>>,
}

impl Connection {
    /// With the headers of the server's answer that are not about the upgrade.
    pub async fn open(upstreams: &Upstreams, head: &Head) -> Result<(Self, HeaderMap), Failure> {
        let (unanswered, key) = (Failure::Upgrade(None), generate_key());
        let mut headers = upstream::outbound(&upgrade_headers(head));
        let fixed = [
            (CONNECTION, "Upgrade"),
            (UPGRADE, "websocket"),
            (SEC_WEBSOCKET_VERSION, "13"),
            (SEC_WEBSOCKET_EXTENSIONS, Deflater::OFFER),
        ];
        headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
        headers.insert(SEC_WEBSOCKET_KEY, key.parse().expect("Base64 is fit for a header"));
        let mut response =
            upstreams.send(Method::GET, head, headers, Body::empty()).await.or(Err(unanswered))?;
        let [proof, extensions] = [SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS].map(|name| {
            response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
        });
        if response.status() != StatusCode::SWITCHING_PROTOCOLS || proof != derive_accept_key(key.as_bytes())
        {
            return Err(Failure::Upgrade(Some(response.status().as_u16())));
        }
        let deflater = Deflater::agreed(extensions).map(Box::new);
        let io = BufReader::new(TokioIo::new(hyper::upgrade::on(&mut response).await.or(Err(unanswered))?));
        let writing = WebSocketConfig::default().read_buffer_size(0);
        let stream = WebSocketStream::from_raw_socket(io, Role::Client, Some(writing)).await;
        let headers = end_to_end(response.headers(), |name| {
            ["sec-websocket-", "content-"].iter().any(|start| name.as_str().starts_with(start))
        });
        Ok((Self { stream, frames: Frames::default(), unread: VecDeque::new(), deflater }, headers))
    }

    pub async fn send(&mut self, text: Bytes) -> Option<()> {
        let (size, is_compressed) = (text.len(), self.deflater.is_some());
        let payload = match self.deflater.take() {
            Some(mut deflater) => {
                let compress = move || (deflater.compress(&text), Some(deflater));
                let payload;
                (payload, self.deflater) = if size <= SMALL {
                    compress()
                } else {
                    tokio::task::spawn_blocking(compress).await.ok()?
                };
                payload.ok()?
            }
            None => text,
        };
        let mut frame = Frame::message(payload, OpCode::Data(Data::Text), true);
        frame.header_mut().rsv1 = is_compressed;
        self.stream.send(Outgoing::Frame(frame)).await.ok()
    }

    pub async fn ping(&mut self) -> bool {
        self.stream.send(Outgoing::Ping(Bytes::new())).await.is_ok()
    }

    /// The next message, which is empty for a ping or a pong. `None` once the socket has closed. No message is lost
    /// if this is cancelled.
    pub async fn read(&mut self) -> Option<Bytes> {
        self.arrival().await?;
        match self.unread.pop_front()? {
            Message::Data(data) => return data.excess.is_none().then_some(data.bytes),
            Message::Ping(data) => self.stream.send(Outgoing::Pong(data)).await.ok()?,
            Message::Pong => {}
            Message::Close => return None,
        }
        Some(Bytes::new())
    }

    /// Waits until there is something to read.
    pub async fn arrival(&mut self) -> Option<()> {
        while self.unread.is_empty() {
            let io = self.stream.get_mut();
            let chunk = io.fill_buf().await.ok().filter(|chunk| !chunk.is_empty())?;
            let size = chunk.len();
            self.unread.extend(self.frames.read(chunk).ok()?);
            io.consume(size);
        }
        Some(())
    }

    pub async fn close(mut self) {
        let _ = self.stream.close(None).await;
    }
}
