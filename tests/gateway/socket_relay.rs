//! What crosses a WebSocket, byte for byte, against a scripted upstream.

use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde_json::json;
use tokio::time::timeout;

use crate::common::Gateway;
use crate::common::upstream::{Peer, Upstream};

const OFFER: &str = "connection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n\
    sec-websocket-key: dGhlIHNhbXBsZSBub25jZQ==\r\nsec-websocket-extensions: permessage-deflate\r\n\
    authorization: Bearer sk-first\r\nx-sidewire-session: s\r\n";
const ACCEPT: &str = "connection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: from-upstream\r\n\
    sec-websocket-extensions: permessage-deflate\r\nx-codex-turn-state: kept\r\n";
pub const CREATE: &[u8] = br#"{"type":"response.create","model":"gpt-6.2-sol","input":"hi"}"#;
pub const CREATED: &[u8] = br#"{"type":"response.created","response":{"id":"r"}}"#;
pub const COMPLETED: &[u8] =
    br#"{"type":"response.completed","response":{"usage":{"input_tokens":11,"output_tokens":7}}}"#;

/// `first` is the frame's first byte: FIN, the compression bit and the opcode.
pub fn frame(first: u8, masked: bool, payload: &[u8]) -> Vec<u8> {
    let (bit, mask) = if masked { (0x80, &[1u8, 2, 3, 4][..]) } else { (0, &[][..]) };
    let length = match payload.len() {
        short @ ..126 => vec![bit | short as u8],
        long => [&[bit | 127][..], &(long as u64).to_be_bytes()].concat(),
    };
    let body = payload.iter().enumerate().map(|(at, byte)| byte ^ mask.get(at % 4).unwrap_or(&0));
    [first].into_iter().chain(length).chain(mask.iter().copied()).chain(body).collect()
}

async fn connected() -> (Gateway, Peer, Peer) {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (client, server) = shake_hands(&upstream, &gateway).await;
    (gateway, client, server)
}

pub async fn shake_hands(upstream: &Upstream, gateway: &Gateway) -> (Peer, Peer) {
    let mut client = Peer::begin(gateway, "GET /up/v1/responses", OFFER).await;
    let mut server = upstream.accept().await;
    let offer = server.head().await;
    assert_eq!(offer.header("sec-websocket-key"), Some("dGhlIHNhbXBsZSBub25jZQ=="));
    assert_eq!(offer.header("sec-websocket-extensions"), Some("permessage-deflate"));
    assert_eq!((offer.header("upgrade"), offer.header("x-sidewire-session")), (Some("websocket"), None));
    server.send_head("101 Switching Protocols", ACCEPT).await;
    let accepted = client.head().await;
    assert_eq!((accepted.status(), accepted.header("sec-websocket-accept")), (101, Some("from-upstream")));
    assert_eq!(accepted.header("x-codex-turn-state"), Some("kept"));
    (client, server)
}

pub async fn passes(from: &mut Peer, to: &mut Peer, bytes: &[u8]) {
    let receive = async {
        let mut received = Vec::new();
        while received.len() < bytes.len() {
            received.extend(to.up_to(bytes.len() - received.len()).await);
        }
        received
    };
    assert!(tokio::join!(from.send(bytes), receive).1 == bytes);
}

#[tokio::test]
async fn fragments_pings_compression_and_close_codes_pass_and_the_exchange_gets_a_row() {
    let (gateway, mut client, mut server) = connected().await;
    let request =
        [frame(0x01, true, &CREATE[..9]), frame(0x89, true, b"ping"), frame(0x80, true, &CREATE[9..])];
    passes(&mut client, &mut server, &request.concat()).await;
    passes(&mut server, &mut client, &frame(0x8a, false, b"ping")).await;
    let mut deflate = DeflateEncoder::new(Vec::new(), Compression::default());
    for event in [CREATED, COMPLETED] {
        deflate.write_all(event).and_then(|()| deflate.flush()).unwrap();
        let compressed = std::mem::take(deflate.get_mut());
        passes(&mut server, &mut client, &frame(0xc1, false, &compressed[..compressed.len() - 4])).await;
    }
    passes(&mut client, &mut server, &frame(0x82, true, &vec![7; 20 << 20])).await;
    passes(&mut server, &mut client, &frame(0x88, false, b"\x0f\xa1because")).await;
    drop(server);
    assert!(client.rest().await.is_empty());

    let [row] = &gateway.rows(1).await[..] else { panic!("one row") };
    assert_eq!(
        (&row["transport"], &row["status"], &row["complete"]),
        (&json!("websocket"), &json!(200), &json!(true))
    );
    assert_eq!(row["usage"], json!({"input": 11, "cache_read": 0, "cache_write": 0, "output": 7}));
}

#[tokio::test]
async fn a_side_that_vanishes_is_gone_for_the_other_without_a_close_frame() {
    for error in ["client_left", "upstream_cut"] {
        let (gateway, mut client, mut server) = connected().await;
        passes(&mut client, &mut server, &frame(0x81, true, CREATE)).await;
        passes(&mut server, &mut client, &frame(0x81, false, CREATED)).await;
        let (gone, mut left) = if error == "client_left" { (client, server) } else { (server, client) };
        drop(gone);
        assert!(left.rest().await.is_empty());
        let row = &gateway.rows(1).await[0];
        assert_eq!((&row["complete"], &row["error"]), (&json!(false), &json!(error)));
    }
}

#[tokio::test]
async fn a_client_that_vanishes_under_a_flood_of_events_is_not_blamed_on_the_upstream() {
    for _ in 0..8 {
        let (gateway, mut client, mut server) = connected().await;
        passes(&mut client, &mut server, &frame(0x81, true, CREATE)).await;
        passes(&mut server, &mut client, &frame(0x81, false, CREATED)).await;
        flood(&mut server).await;
        drop(client);
        assert_eq!(gateway.rows(1).await[0]["error"], "client_left");
    }
}

/// Sends pings until the peer stops taking them, and fails if it takes more than buffers could explain.
async fn flood(server: &mut Peer) {
    let pings = frame(0x89, false, &[0; 125]).repeat(512);
    for _ in 0..2000 {
        if timeout(Duration::from_millis(100), server.send(&pings)).await.is_err() {
            return;
        }
    }
    panic!("a client that reads nothing did not hold the upstream back");
}

#[tokio::test]
async fn a_frame_too_large_to_analyse_passes_and_its_exchange_says_so() {
    let (gateway, mut client, mut server) = connected().await;
    passes(&mut client, &mut server, &frame(0x81, true, CREATE)).await;
    let opening = [&[0x81, 127][..], &(1025u64 << 20).to_be_bytes(), CREATED].concat();
    passes(&mut server, &mut client, &opening).await;
    assert_eq!(gateway.rows(1).await[0]["error"], "not_analysed");
    passes(&mut server, &mut client, b"and the rest of it").await;
}

#[tokio::test]
async fn an_upstream_that_drops_the_handshake_gives_502() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "GET /up/v1/responses", OFFER).await;
    upstream.accept().await.head().await;
    client.message().await.refused_with(502, "route up cannot reach");
    assert_eq!(gateway.rows(1).await[0]["error"], "upstream_unreachable");
}

#[tokio::test]
async fn an_upstreams_refusal_is_passed_on_and_a_web_page_never_gets_that_far() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let page = format!("{OFFER}origin: https://example.com\r\n");
    Peer::begin(&gateway, "GET /up/v1/responses", &page).await.message().await.refused_with(403, "web pages");
    for status in ["426 Upgrade Required", "401 Unauthorized"] {
        let mut client = Peer::begin(&gateway, "GET /up/v1/responses", OFFER).await;
        let mut server = upstream.accept().await;
        server.head().await;
        server.respond(status, "retry-after: 3\r\nconnection: close\r\n", "not today").await;
        let refusal = client.message().await;
        assert!(
            refusal.line.ends_with(status)
                && refusal.body == b"not today"
                && refusal.header("retry-after") == Some("3")
        );
    }
}

#[tokio::test]
async fn a_refused_handshakes_row_starts_when_it_was_sent() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "GET /up/v1/responses", OFFER).await;
    let mut server = upstream.accept().await;
    server.head().await;
    let received = jiff::Timestamp::now();
    server.respond("401 Unauthorized", "connection: close\r\n", "not today").await;
    client.message().await;
    let started: jiff::Timestamp = gateway.rows(1).await[0]["time"].as_str().unwrap().parse().unwrap();
    assert!(started <= received);
}

#[tokio::test]
async fn stop_lets_a_reply_on_a_socket_finish_passes_no_new_request_and_says_it_is_going_away() {
    let (gateway, mut client, mut server) = connected().await;
    passes(&mut client, &mut server, &frame(0x81, true, CREATE)).await;
    let stop = gateway.command(&["stop"]).spawn().unwrap();
    crate::lifecycle::until_released(&gateway).await;
    passes(&mut client, &mut server, &frame(0x8a, true, b"still here")).await;
    passes(&mut server, &mut client, &frame(0x81, false, COMPLETED)).await;
    client.send(frame(0x81, true, CREATE)).await;
    assert_eq!(client.rest().await, frame(0x88, false, &1001u16.to_be_bytes()));
    assert_eq!(server.rest().await, b"", "the provider would bill a reply that nobody gets");
    assert_eq!(crate::common::Output::of(stop).await.code, Some(0));
}
