//! One side leaves, stalls, breaks off or sends too much.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio::net::TcpSocket;
use tokio::time::timeout;

use crate::common::upstream::{CHUNKED, EVENTS, PROMPT, Peer, Upstream, length};
use crate::common::{CONSENT, Gateway, route, within};

const MIB: usize = 1 << 20;

async fn assert_incomplete(gateway: &Gateway, status: Option<u16>, error: &str) -> Value {
    let row = gateway.rows(1).await.remove(0);
    assert_eq!(json!([row["complete"], row["status"], row["error"]]), json!([false, status, error]));
    row
}

/// Sends until nothing more is taken, and returns how much was. A slow machine can only make it stop sooner.
async fn fill(peer: &mut Peer, limit: usize) -> usize {
    let (block, mut sent) = (vec![b'x'; 64 << 10], 0);
    while sent < limit
        && let Ok(written) = timeout(Duration::from_millis(300), peer.stream.write(&block)).await
    {
        sent += written.unwrap();
    }
    sent
}

#[tokio::test]
async fn a_client_that_leaves_before_the_first_byte_cancels_the_upstream() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (client, mut server) = upstream.prompted(&gateway).await;
    drop(client);
    assert_eq!(server.rest().await, b"");
    assert_incomplete(&gateway, None, "client_left").await;
}

#[tokio::test]
async fn a_client_that_leaves_in_mid_upload_cancels_the_upstream() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", CHUNKED).await;
    client.send_chunk("{").await;
    let mut server = upstream.accept().await;
    server.head().await;
    assert_eq!(server.chunk().await.unwrap(), b"{");
    drop(client);
    assert_eq!(server.chunk().await, None);
    assert_incomplete(&gateway, None, "client_left").await;
}

#[tokio::test]
async fn a_client_that_leaves_in_mid_stream_cancels_the_upstream() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    server.send_head("200 OK", CHUNKED).await;
    server.send_chunk(EVENTS[0]).await;
    client.head().await;
    client.chunk().await.unwrap();
    drop(client);
    assert_eq!(server.rest().await, b"");
    assert_eq!(assert_incomplete(&gateway, Some(200), "client_left").await["usage"]["input"], 11);
}

#[tokio::test]
async fn a_malformed_upload_is_not_blamed_on_the_upstream() {
    let (_upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", CHUNKED).await;
    client.send("not a size\r\n").await;
    client.message().await.refused_with(400, "request body");
}

#[tokio::test]
async fn a_cut_upstream_is_cut_for_the_client_after_the_bytes_it_sent() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    server.send(format!("HTTP/1.1 200 OK\r\n{CHUNKED}\r\n{:x}\r\n{}\r\n", EVENTS[0].len(), EVENTS[0])).await;
    drop(server);
    assert_eq!(client.head().await.status(), 200);
    assert_eq!(client.chunk().await.unwrap(), EVENTS[0].as_bytes());
    assert_eq!(client.chunk().await, None);
    assert_incomplete(&gateway, Some(200), "upstream_cut").await;
}

#[tokio::test]
async fn a_slow_reader_holds_the_upstream_back_and_loses_nothing_when_it_is_cut() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "GET /up/file", "").await;
    let mut server = upstream.accept().await;
    server.head().await;
    server.send_head("200 OK", &length(512 * MIB)).await;
    let sent = fill(&mut server, 256 * MIB).await;
    assert!(sent < 256 * MIB, "the gateway read ahead of its client");
    drop(server);
    client.head().await;
    let mut received = 0;
    // Pausing keeps the gateway's buffer full up to the cut.
    while let count @ 1.. = client.up_to(64 << 10).await.len() {
        received += count;
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    assert_eq!(received, sent);
}

#[tokio::test]
async fn an_upstream_that_does_not_read_holds_the_client_back() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/files", &length(120 * MIB)).await;
    let _server = upstream.accept().await;
    assert!(fill(&mut client, 119 * MIB).await < 119 * MIB);
}

#[tokio::test]
async fn an_unreachable_upstream_gives_502_in_the_shape_of_each_api() {
    // Bound but not listening: it refuses connections, and nothing else can take the port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let gateway = Gateway::to(&url).await;
    for (path, outer, inner) in [
        ("messages", json!("error"), "api_error"),
        ("responses", Value::Null, "server_error"),
        ("chat/completions", Value::Null, "server_error"),
    ] {
        let start = format!("POST /up/v1/{path}?key=sk-query");
        let response = Peer::request(&gateway, &start, "", PROMPT).await.message().await;
        response.refused_with(502, &format!("route up cannot reach {url}"));
        response.refused_with(502, "refused");
        let body = response.json();
        assert_eq!((&body["type"], &body["error"]["type"]), (&outer, &json!(inner)));
        assert!(!body.to_string().contains("sk-query"));
    }
    assert_incomplete(&gateway, Some(502), "upstream_unreachable").await;
}

#[tokio::test]
async fn a_401_before_the_upload_ends_reaches_the_client() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", &length(32 * MIB + 1)).await;
    client.send("{").await;
    let mut server = upstream.accept().await;
    server.head().await;
    server.respond("401 Unauthorized", "connection: close\r\n", "bad key").await;
    within(tokio::io::AsyncBufReadExt::fill_buf(&mut client.stream)).await.unwrap();
    drop(server);
    // Many clients read nothing until they have written everything.
    client.send(vec![b' '; 32 * MIB]).await;
    let response = client.message().await;
    assert_eq!((response.status(), &*response.body), (401, &b"bad key"[..]));
    assert_eq!(gateway.rows(1).await[0]["status"], 401);
}

/// Whether the gateway first reads the answer or fails to write is a race, so this runs it many times.
#[tokio::test]
async fn a_401_from_an_upstream_that_hangs_up_on_the_upload_reaches_the_client_whole() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&format!("{}{CONSENT}profiles = ['up/*']", route(&upstream.url))).await;
    let body = vec![b' '; 4 * MIB];
    // Streamed and analysed, streamed only, and read whole for a rewrite.
    for path in ["/v1/messages", "/v1/files", "/v1/responses"].repeat(12) {
        let start = format!("POST /up{path}");
        let refuse = async { upstream.accept().await.refuse_and_hang_up().await };
        let (mut client, refused) = tokio::join!(Peer::request(&gateway, &start, "", &body), refuse);
        assert_eq!(refused.line, format!("POST {path} HTTP/1.1"));
        client.message().await.is_the_refusal();
    }
}

/// The reset is reported once, to the gateway's next write or its next read, so this runs the race many times.
#[tokio::test]
#[cfg_attr(windows, ignore = "Wine's server can take the reset, and leave the reader a clean end")]
async fn a_reply_of_no_stated_length_is_cut_by_a_reset_during_the_upload() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (body, reply) = (vec![b' '; 8 * MIB], "x".repeat(40_000));
    for _ in 0..24 {
        let break_off = async {
            let mut server = upstream.accept().await;
            server.head().await;
            server.up_to(MIB).await;
            server.send(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}")).await;
            server.stream.get_ref().set_zero_linger().unwrap();
        };
        let mut client = Peer::begin(&gateway, "POST /up/v1/files", &length(body.len())).await;
        // The cut may also end the upload.
        let _ = tokio::join!(within(client.stream.write_all(&body)), break_off);
        assert_eq!(client.head().await.status(), 200);
        while let Some(chunk) = client.chunk().await {
            assert!(!chunk.is_empty(), "the reply was closed as if complete");
        }
    }
}

#[tokio::test]
async fn an_upstream_that_hangs_up_on_the_upload_without_an_answer_gives_502() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", &length(32 * MIB + 1)).await;
    client.send("{").await;
    let hang_up = async { upstream.accept().await.head().await };
    tokio::join!(client.send(vec![b' '; 32 * MIB]), hang_up);
    client.message().await.refused_with(502, "route up");
    assert_incomplete(&gateway, Some(502), "upstream_unreachable").await;
}

#[tokio::test]
async fn a_declared_body_over_128_mib_gets_413_before_it_is_sent() {
    let (_upstream, gateway) = Upstream::behind_gateway().await;
    for expect in ["", "expect: 100-continue\r\n"] {
        let mut client =
            Peer::begin(&gateway, "POST /up/v1/messages", &(length(128 * MIB + 1) + expect)).await;
        client.message().await.refused_with(413, "128 MiB");
    }
}

#[tokio::test]
async fn a_chunked_body_gets_413_once_it_passes_128_mib() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", CHUNKED).await;
    let mut server = upstream.socket().await;
    let drained = tokio::spawn(async move { copy(&mut server, &mut sink()).await });
    let block = vec![b' '; MIB];
    for _ in 0..129 {
        client.send_chunk(&block).await;
    }
    client.message().await.refused_with(413, "128 MiB");
    within(drained).await.unwrap().unwrap();
    assert_incomplete(&gateway, Some(413), "request_too_large").await;
}

/// A gateway with one kept connection, on which the upstream has just read the next prompt.
async fn on_a_kept_connection() -> (Upstream, Gateway, Peer, Peer) {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    server.respond("200 OK", "", "first").await;
    client.message().await;
    gateway.rows(1).await;
    let client = Peer::request(&gateway, "POST /up/v1/messages", "", PROMPT).await;
    server.message().await;
    (upstream, gateway, client, server)
}

#[tokio::test]
async fn a_kept_connection_that_closes_without_a_byte_is_replaced_once() {
    for closes_again in [false, true] {
        let (upstream, _gateway, mut client, kept) = on_a_kept_connection().await;
        drop(kept);
        let mut fresh = upstream.accept().await;
        assert_eq!(fresh.message().await.body, PROMPT.as_bytes());
        if closes_again {
            drop(fresh);
            client.message().await.refused_with(502, "cannot reach");
        } else {
            fresh.respond("200 OK", "", "second").await;
            assert_eq!(client.message().await.body, b"second");
        }
    }
}

#[tokio::test]
async fn an_upload_that_loses_its_kept_connection_half_way_is_sent_again_whole() {
    let (upstream, gateway, mut client, mut kept) = on_a_kept_connection().await;
    kept.respond("200 OK", "", "second").await;
    client.message().await;
    gateway.rows(2).await;
    let body = Vec::from_iter((0..MIB).map(|at| (at % 251) as u8));
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", &length(MIB)).await;
    tokio::join!(client.send(&body[..MIB / 2]), kept.up_to(MIB / 4));
    drop(kept);
    let mut fresh = upstream.accept().await;
    let ((), request) = tokio::join!(client.send(&body[MIB / 2..]), fresh.message());
    assert!(request.body == body);
}

#[tokio::test]
async fn a_request_is_not_sent_again_once_a_byte_of_its_reply_has_come() {
    let (_upstream, _gateway, mut client, mut kept) = on_a_kept_connection().await;
    kept.send("HTTP/1.1 2").await;
    drop(kept);
    client.message().await.refused_with(502, "cannot reach");
}
