//! More at once than there is memory for: all is relayed, every row has its usage, and the rest is counted.

use serde_json::Value;

use crate::common::upstream::{EVENTS, PROMPT, Peer, Upstream, length};
use crate::common::{CONSENT, Gateway, route};
use crate::socket_relay::{COMPLETED, CREATE, CREATED, frame, shake_hands};

/// With the 16 MiB for requests under way, two of these fit and a third does not.
const SIZE: usize = 6 << 20;

async fn cramped(more: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&format!("[gateway]\nmemory_mib = 1\n{more}{}", route(&upstream.url))).await;
    (upstream, gateway)
}

fn padded(json: &[u8], size: usize) -> Vec<u8> {
    [json, &vec![b' '; size - json.len()]].concat()
}

async fn assert_all_have_usage(gateway: &Gateway, rows: usize, not_compared: usize) {
    for row in gateway.rows(rows).await {
        assert!(row["usage"]["output"].as_u64() > Some(0) && row["cost_usd"].is_f64(), "{row}");
        assert_ne!(row["conversation"], Value::Null, "{row}");
    }
    assert_eq!(gateway.status().await["not_compared"], not_compared);
    let line = format!("sidewire_not_compared_requests_total{{reason=\"memory\"}} {not_compared}.0\n");
    assert!(gateway.run(&["metrics"]).await.stdout.contains(&line));
    let note = format!("not checked for a cache miss: {not_compared}.");
    assert!(gateway.run(&["status"]).await.stdout.contains(&note));
}

#[tokio::test]
async fn of_a_burst_only_as_many_are_compared_as_there_is_room_for() {
    let (upstream, gateway) = cramped("").await;
    let (body, mut open) = (padded(PROMPT.as_bytes(), SIZE), Vec::new());
    for session in 0..4 {
        let headers = format!("x-sidewire-session: {session}\r\n");
        let (client, server) =
            tokio::join!(Peer::request(&gateway, "POST /up/v1/messages", &headers, &body), async {
                let mut server = upstream.accept().await;
                assert!(server.message().await.body == body);
                server
            });
        open.push((client, server));
    }
    for (mut client, mut server) in open {
        server.respond("200 OK", "", EVENTS.concat()).await;
        assert!(client.message().await.body == EVENTS.concat().as_bytes());
    }
    assert_all_have_usage(&gateway, 4, 2).await;
}

#[tokio::test]
async fn a_request_that_could_be_rewritten_goes_as_it_came_if_there_is_no_room_for_that() {
    let (upstream, gateway) = cramped(&format!("{CONSENT}profiles = [\"up/*\"]\n")).await;
    for (size, is_rewritten) in [(100, true), (SIZE, false), (3 * SIZE, false)] {
        let body = padded(br#"{"model":"gpt-6.2-sol","store":false,"stream":true,"input":"hi"}"#, size);
        let headers = format!("x-sidewire-session: s\r\nconnection: close\r\n{}", length(size));
        let mut client = Peer::begin(&gateway, "POST /up/v1/responses", &headers).await;
        let ((), request) =
            tokio::join!(client.send(&body), async { upstream.accept().await.message().await });
        assert_eq!(request.body != body, is_rewritten, "{size}");
        assert_eq!(request.header("content-length"), Some(&*request.body.len().to_string()));
    }
}

#[tokio::test]
async fn a_body_that_could_not_be_sent_again_is_not_risked_on_a_kept_connection() {
    let (upstream, gateway) = cramped("").await;
    let (mut client, mut kept) = upstream.prompted(&gateway).await;
    for (rows, start, size) in [(1, "POST /up/v1/messages", 3 * SIZE), (2, "POST /up/v1/files", SIZE)] {
        kept.respond("200 OK", "", "done").await;
        client.message().await;
        gateway.rows(rows).await;
        let (body, mut earlier) = (padded(PROMPT.as_bytes(), size), kept);
        (client, kept) = tokio::join!(Peer::request(&gateway, start, "", &body), async {
            let mut fresh = upstream.accept().await;
            assert!(fresh.message().await.body == body);
            fresh
        });
        assert!(earlier.rest().await.is_empty());
    }
}

#[tokio::test]
async fn a_socket_is_still_read_after_a_message_that_found_no_room() {
    let (upstream, gateway) = cramped("").await;
    let (mut client, mut server) = shake_hands(&upstream, &gateway).await;
    for size in [3 * SIZE, 100] {
        let message = frame(0x81, false, &padded(CREATE, size));
        tokio::join!(client.send(&message), server.up_to(message.len()));
        let reply = [CREATED, COMPLETED].map(|event| frame(0x81, false, event)).concat();
        tokio::join!(server.send(&reply), client.up_to(reply.len()));
    }
    assert_all_have_usage(&gateway, 2, 1).await;
    assert_eq!(gateway.conversations().await[0]["state"], "idle");
}
