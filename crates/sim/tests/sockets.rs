//! Responses over WebSocket.

mod common;

use std::io::Write;
use std::time::Duration;

use common::*;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use sidewire_sim::{Gate, Handles, Hold, Sim, Turn};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

struct Client(WebSocketStream<TcpStream>);

impl Client {
    async fn open(sim: &Sim) -> Result<Self, Error> {
        Self::offering(sim, "").await
    }

    async fn offering(sim: &Sim, extension: &str) -> Result<Self, Error> {
        let address = sim.url().replace("http://", "");
        let mut request = format!("ws://{address}{RESPONSES}").into_client_request()?;
        request.headers_mut().insert("authorization", "Bearer key".parse().unwrap());
        request.headers_mut().insert("sec-websocket-extensions", extension.parse().unwrap());
        Ok(Self(client_async(request, TcpStream::connect(address).await?).await?.0))
    }

    async fn send(&mut self, message: &Value) {
        self.0.send(Message::text(message.to_string())).await.unwrap();
    }

    async fn event(&mut self) -> Value {
        serde_json::from_slice(&self.0.next().await.unwrap().unwrap().into_data()).unwrap()
    }

    /// The events up to the end of a response.
    async fn events(&mut self) -> Vec<Value> {
        let mut events = vec![self.event().await];
        while !matches!(events[events.len() - 1]["type"].as_str(), Some("response.completed" | "error")) {
            events.push(self.event().await);
        }
        events
    }

    /// The event that ends the answer to `message`.
    async fn ask(&mut self, message: &Value) -> Value {
        self.send(message).await;
        self.events().await.pop().unwrap()
    }
}

async fn start() -> (Sim, Client) {
    let sim = Sim::start().await;
    sim.configure(|options| options.websockets = true);
    let client = Client::open(&sim).await.unwrap();
    (sim, client)
}

async fn until(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), waiting).await.unwrap();
}

fn create(words: &str) -> Value {
    json!({"type": "response.create", "model": "gpt-6-sol", "store": false, "input": [user(words)]})
}

fn after(end: &Value) -> Value {
    with(&create("More"), "previous_response_id", end["response"]["id"].as_str().unwrap())
}

#[tokio::test]
async fn a_chain_grows_from_a_prepared_response_without_storage() {
    let (sim, mut client) = start().await;
    let prepared = client.ask(&with(&with(&create(""), "input", json!([])), "generate", false)).await;
    assert_eq!(prepared["response"]["output"], json!([]));
    let first = client.ask(&with(&after(&prepared), "input", [user(filler(2000))])).await;
    let earlier = last_usage(&sim).prompt();
    client.ask(&after(&first)).await;

    let exchanges = sim.exchanges();
    let seen: Vec<_> = exchanges.iter().map(|it| (it.status, it.socket)).collect();
    assert_eq!(seen, [(101, None), (200, Some(1)), (200, Some(1)), (200, Some(1))]);
    assert_eq!(
        exchanges[3].history,
        [user(filler(2000)), first["response"]["output"][0].clone(), user("More")]
    );
    assert_eq!(exchanges[3].headers["authorization"], "Bearer key");
    assert_eq!(last_usage(&sim).cache_read, earlier);
}

#[tokio::test]
async fn memory_holds_only_the_latest_response_and_only_for_its_socket() {
    let (sim, mut client) = start().await;
    let first = client.ask(&create("One")).await;
    let elsewhere = Client::open(&sim).await.unwrap().ask(&after(&first)).await;
    assert_eq!(
        (&elsewhere["status"], &elsewhere["error"]["param"]),
        (&json!(400), &json!("previous_response_id"))
    );
    assert_eq!(sim.exchanges().pop().unwrap().socket, Some(2));
    let second = client.ask(&after(&first)).await;
    assert_eq!(client.ask(&after(&first)).await["error"]["code"], "previous_response_not_found");
    let third = client.ask(&after(&second)).await;
    sim.forget_handles();
    assert_eq!(client.ask(&after(&third)).await["error"]["code"], "previous_response_not_found");
}

#[tokio::test]
async fn a_failed_continuation_evicts_its_parent_and_a_failed_fork_does_not() {
    let (_sim, mut client) = start().await;
    let next = after(&client.ask(&create("One")).await);
    let (fork, broken) = (with(&next, "stream_id", "fork"), with(&next, "max_output_tokens", 1));
    assert_eq!(client.ask(&with(&broken, "stream_id", "fork")).await["stream_id"], "fork");
    assert_eq!(client.ask(&fork).await["type"], "response.completed");
    assert_eq!(client.ask(&broken).await["error"]["code"], "integer_below_min_value");
    assert_eq!(client.ask(&next).await["error"]["code"], "previous_response_not_found");
}

#[tokio::test]
async fn a_held_lane_delays_only_itself_and_pings_are_answered() {
    let ((sim, mut client), gate) = (start().await, Gate::new());
    let held = Turn::text("Late").held(Hold::BeforeFirstEvent, &gate);
    sim.script(move |prompt| if prompt.last_user_text == "Hold" { held.clone() } else { Turn::text("Soon") });
    client.send(&with(&create("Hold"), "stream_id", "a")).await;
    client.send(&with(&create("Queued"), "stream_id", "a")).await;
    gate.reached().await;
    client.0.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(client.0.next().await.unwrap().unwrap(), Message::Pong("there?".into()));
    client.send(&with(&create("Other"), "stream_id", "b")).await;
    assert!(client.events().await.iter().all(|event| event["stream_id"] == "b"));
    gate.open();
    for text in ["Late", "Soon"] {
        let end = client.events().await.pop().unwrap();
        assert_eq!(end["stream_id"], "a");
        assert_eq!(end["response"]["output"][0]["content"][0]["text"], text);
    }
}

#[tokio::test]
async fn a_cut_ends_the_connection_without_a_close_frame() {
    let (sim, mut client) = start().await;
    sim.script(|_| Turn::text("Lost").cut_after(1));
    client.send(&create("One")).await;
    assert_eq!(client.event().await["type"], "response.created");
    assert!(client.0.next().await.unwrap().is_err());
}

#[tokio::test]
async fn lanes_and_age_are_limited() {
    let (sim, mut client) = start().await;
    let on = |lane: &str| with(&create("One"), "stream_id", lane);
    assert_eq!(client.ask(&on("")).await["error"]["code"], "invalid_stream_id");
    for lane in 0..32 {
        assert_eq!(client.ask(&on(&lane.to_string())).await["type"], "response.completed");
    }
    assert_eq!(client.ask(&on("extra")).await["error"]["code"], "websocket_stream_limit_reached");
    sim.advance(Duration::from_secs(3600));
    assert_eq!(client.ask(&on("0")).await["error"]["code"], "websocket_connection_limit_reached");
    assert!(client.0.next().await.unwrap().unwrap().is_close());
}

#[tokio::test]
async fn a_revoked_key_cannot_upgrade() {
    let (sim, _client) = start().await;
    sim.revoke("key");
    assert!(matches!(Client::open(&sim).await, Err(Error::Http(response)) if response.status() == 401));
}

#[tokio::test]
async fn an_upgrade_and_a_handle_are_refused_as_the_test_chooses() {
    let (sim, mut client) = start().await;
    let next = after(&client.ask(&create("One")).await);
    sim.configure(|options| options.socket_handles = Handles::Ignored);
    client.ask(&next).await;
    assert_eq!(sim.exchanges().pop().unwrap().history, [user("More")]);
    sim.configure(|options| {
        (options.refuse_upgrade, options.socket_handles) = (Some(503), Handles::Refused(409, "Who?"))
    });
    let end = client.ask(&next).await;
    assert_eq!((&end["status"], &end["error"]["message"]), (&json!(409), &json!("Who?")));
    assert!(matches!(Client::open(&sim).await, Err(Error::Http(response)) if response.status() == 503));
}

#[tokio::test]
async fn the_provider_ends_its_sockets_with_or_without_a_close_frame() {
    let (sim, mut closed) = start().await;
    assert_eq!(sim.open_sockets(), 1);
    sim.close_sockets();
    closed.send(&create("Too late")).await;
    assert!(closed.0.next().await.unwrap().unwrap().is_close());
    let mut cut = Client::open(&sim).await.unwrap();
    assert_eq!(sim.open_sockets(), 1);
    sim.cut_sockets();
    assert!(cut.0.next().await.unwrap().is_err());
    assert_eq!((sim.open_sockets(), sim.exchanges().len()), (0, 2));
}

#[tokio::test]
async fn a_silent_socket_answers_nothing_and_is_open_until_its_client_leaves() {
    let (sim, mut client) = start().await;
    sim.silence_sockets();
    client.0.send(Message::Ping("there?".into())).await.unwrap();
    client.send(&create("One")).await;
    assert!(tokio::time::timeout(Duration::from_millis(100), client.0.next()).await.is_err());
    assert_eq!((sim.open_sockets(), sim.exchanges().len()), (1, 1));
    drop(client);
    until(|| sim.open_sockets() == 0).await;
}

#[tokio::test]
async fn a_socket_recalls_through_a_handle_until_it_forgets() {
    let (sim, mut client) = start().await;
    let first = client.ask(&create("Note this. The code word is plum-42.")).await;
    let end = client.ask(&with(&after(&first), "input", [user("What is the code word?")])).await;
    assert_eq!(end["response"]["output"][0]["content"][0]["text"], "The code word is plum-42.");
    sim.forget_on_sockets();
    assert_eq!(client.ask(&after(&end)).await["error"]["code"], "previous_response_not_found");
}

#[tokio::test]
async fn quota_scripted_errors_and_early_cuts_reach_a_socket() {
    let (sim, mut client) = start().await;
    sim.configure(|options| options.subscription = Some(Default::default()));
    client.send(&create("One")).await;
    let events = client.events().await;
    assert_eq!([&events[0]["type"], &events[1]["type"]], ["codex.rate_limits", "response.created"]);
    sim.script(|_| Turn::error(429, "rate_limit_exceeded", "Slow down."));
    assert_eq!(client.ask(&create("Two")).await["status"], 429);
    sim.script(|_| Turn::text("Lost").cut_after(0));
    client.send(&create("Three")).await;
    assert!(client.0.next().await.unwrap().is_err());
}

#[tokio::test]
async fn compressed_messages_share_a_window_and_get_compressed_events() {
    let (sim, _) = start().await;
    sim.configure(|options| options.deflate = true);
    let mut client = Client::offering(&sim, "permessage-deflate; client_max_window_bits").await.unwrap();
    let (message, mut deflater) = (create("One"), DeflateEncoder::new(Vec::new(), Compression::default()));
    for _ in 0..2 {
        deflater.write_all(message.to_string().as_bytes()).and_then(|()| deflater.flush()).unwrap();
        let payload: Vec<u8> = std::mem::take(deflater.get_mut());
        let mut frame = Frame::message(payload[..payload.len() - 4].to_vec(), OpCode::Data(Data::Text), true);
        frame.header_mut().rsv1 = true;
        client.0.send(Message::Frame(frame)).await.unwrap();
    }
    // A final text frame with the bit for compression.
    assert_eq!(client.0.get_mut().read_u8().await.unwrap(), 0xc1);
    until(|| sim.exchanges().len() == 4).await;
    assert!(sim.exchanges()[2..].iter().all(|it| it.json() == message));
}
