//! Responses over WebSocket. Lanes run side by side, and each answers its messages in order.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::deflate::{self, Deflater};
use crate::exchange::Exchange;
use crate::fault::Fault;
use crate::handles::Lane;
use crate::playback::play;
use crate::provider::{BODY_LIMIT, Outcome, Payload, Shared};
use crate::stage::Event;
use crate::turn::{Hold, Step};

const NAMED_LANES: usize = 32;
const LIFETIME: Duration = Duration::from_secs(60 * 60);
/// How long the answer to a close frame is waited for.
const CLOSING: Duration = Duration::from_secs(1);

/// A connection whose upgrade was accepted.
pub(crate) struct Socket {
    number: u64,
    opened: Duration,
    /// The upgrade request, which lends its path and headers to each message.
    upgrade: Exchange,
    provider: Shared,
    steps: UnboundedSender<Step>,
    pub deflates: bool,
}

/// What is asked of a socket, which counts as open until this is dropped.
pub(crate) type Asked = UnboundedReceiver<Step>;

fn close(code: CloseCode) -> Message {
    Message::Close(Some(CloseFrame { code, reason: "".into() }))
}

impl Socket {
    pub fn open(upgrade: Exchange, shared: &Shared) -> (Self, Asked) {
        let ((steps, asked), mut provider) = (mpsc::unbounded_channel(), shared.lock());
        provider.sockets.push(steps.clone());
        let number = provider.sockets.len() as u64;
        let offer = upgrade.header("sec-websocket-extensions").unwrap_or_default();
        let deflates = provider.options.deflate && offer.contains(deflate::EXTENSION);
        (Self { deflates, number, opened: provider.now(), upgrade, provider: shared.clone(), steps }, asked)
    }

    pub async fn serve(self, asked: Asked, upgraded: OnUpgrade) -> Result<(), Error> {
        let io = TokioIo::new(upgraded.await.map_err(io::Error::other)?);
        if !self.deflates {
            return self.converse(asked, io).await;
        }
        let ((from_client, to_client), (inflated, pipe)) = (io::split(io), io::duplex(1 << 16));
        tokio::select! {
            ended = self.converse(asked, io::join(inflated, to_client)) => ended,
            ended = deflate::inflate(from_client, pipe) => Ok(ended?),
        }
    }

    async fn converse(&self, mut asked: Asked, io: impl AsyncRead + AsyncWrite + Unpin) -> Result<(), Error> {
        let mut deflater = self.deflates.then(Deflater::new);
        let limits =
            WebSocketConfig::default().max_message_size(Some(BODY_LIMIT)).max_frame_size(Some(BODY_LIMIT));
        let mut stream = WebSocketStream::from_raw_socket(io, Role::Server, Some(limits)).await;
        let mut queues = HashMap::new();
        let mut lanes = FuturesUnordered::new();
        loop {
            // Reading is also what answers pings and a close.
            let message = tokio::select! {
                // What a test has asked for comes before any message that it sends afterwards.
                biased;
                Some(step) = asked.recv() => {
                    let Step::Send(message) = step else {
                        drop(lanes);
                        return end(stream, step, asked).await;
                    };
                    let message = match &mut deflater {
                        Some(deflater) => deflater.compress(message)?,
                        None => message,
                    };
                    stream.send(message).await?;
                    continue;
                }
                Some(()) = lanes.next() => continue,
                message = stream.next() => message,
            };
            let raw = match message {
                None => return Ok(()),
                Some(Err(Error::Capacity(_))) => return stream.send(close(CloseCode::Size)).await,
                Some(message) => match message? {
                    message @ (Message::Text(_) | Message::Binary(_)) => message.into_data(),
                    _ => continue,
                },
            };
            match lane_of(&raw, &queues) {
                Ok(name) => {
                    let queue = queues.entry(name.clone()).or_insert_with(|| {
                        let (queue, messages) = mpsc::unbounded_channel();
                        lanes.push(self.run(Lane { socket: self.number, name }, messages));
                        queue
                    });
                    // A lane that has ended is taking the connection with it.
                    queue.send(raw).ok();
                }
                Err(fault) => stream.send(self.refuse(raw, &fault)).await?,
            }
        }
    }

    fn exchange(&self, raw: Bytes) -> Exchange {
        Exchange { socket: Some(self.number), body: raw.clone(), raw, ..self.upgrade.clone() }
    }

    /// Records a message that reaches no model, and gives its error frame.
    fn refuse(&self, raw: Bytes, fault: &Fault) -> Message {
        let error = Some(fault.message.clone());
        self.provider.lock().exchanges.push(Exchange { status: fault.status, error, ..self.exchange(raw) });
        Message::text(fault.frame().to_string())
    }

    async fn run(&self, lane: Lane, mut messages: UnboundedReceiver<Bytes>) {
        while let Some(raw) = messages.recv().await
            && self.answer(&lane, raw).await.is_some()
        {}
    }

    /// Gives `None` when the connection is to end.
    async fn answer(&self, lane: &Lane, raw: Bytes) -> Option<()> {
        let steps = &self.steps;
        if self.provider.lock().now() >= self.opened + LIFETIME {
            let fault = Fault::invalid("The connection has reached its limit of 60 minutes. Open a new one.");
            let frame = self.refuse(raw, &fault.code("websocket_connection_limit_reached"));
            steps.send(Step::Send(frame)).ok()?;
            steps.send(Step::Close).ok()?;
            return None;
        }
        let Outcome { payload, delivery, pending, .. } =
            self.provider.lock().judge(self.exchange(raw), Some(lane));
        let events = match payload {
            Payload::Events(events, _) => events,
            Payload::Whole(frame) => vec![Event::new(frame)],
        };
        let send = |event: &Event| {
            let text = match (&lane.name, event.data.strip_suffix('}')) {
                (Some(name), Some(open)) => format!("{open},\"stream_id\":{}}}", Value::from(name.as_str())),
                _ => event.data.clone(),
            };
            steps.send(Step::Send(Message::text(text))).ok()
        };
        delivery.pass(Hold::BeforeHead).await;
        play(&events, &delivery, pending, &self.provider, send).await?;
        if delivery.cut_after.is_some() {
            steps.send(Step::Cut).ok()?;
            return None;
        }
        Some(())
    }
}

/// No message is judged from here on.
async fn end(
    mut stream: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    how: Step,
    asked: Asked,
) -> Result<(), Error> {
    match how {
        Step::Close => {
            drop(asked);
            stream.send(close(CloseCode::Normal)).await?;
            timeout(CLOSING, async { while let Some(Ok(_)) = stream.next().await {} }).await.ok();
        }
        Step::Silence => {
            io::copy(stream.get_mut(), &mut io::sink()).await?;
        }
        Step::Cut | Step::Send(_) => {}
    }
    Ok(())
}

/// The name of a message's lane. A message that is not JSON is refused on the default lane.
fn lane_of<T>(raw: &[u8], open: &HashMap<Option<String>, T>) -> Result<Option<String>, Fault> {
    let message: Value = serde_json::from_slice(raw).unwrap_or_default();
    let name = match &message["stream_id"] {
        Value::Null => return Ok(None),
        Value::String(name) if (1..=256).contains(&name.chars().count()) => Some(name.clone()),
        _ => {
            let fault = Fault::invalid("'stream_id' must be a string of 1 to 256 characters.");
            return Err(fault.code("invalid_stream_id").param("stream_id"));
        }
    };
    if !open.contains_key(&name) && open.keys().flatten().count() >= NAMED_LANES {
        let fault = Fault::invalid(format!("A connection has at most {NAMED_LANES} named streams."));
        return Err(fault.code("websocket_stream_limit_reached").param("stream_id"));
    }
    Ok(name)
}
