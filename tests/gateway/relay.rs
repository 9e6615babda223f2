//! What one side sends is what the other gets, as it arrives.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use crate::common::upstream::{CHUNKED, EVENTS, Message, PROMPT, Peer, Upstream, length};

const HOP_BY_HOP: &str = "connection: keep-alive, X-Hop\r\nx-hop: 1\r\nkeep-alive: timeout=5\r\nte: trailers\r\n\
                          proxy-authorization: Basic eA==\r\nproxy-authenticate: Basic\r\n";

/// Sorted by name only, because the order of a repeated header's values has meaning.
fn headers_but(message: &Message, skipped: &[&str]) -> String {
    let mut headers: Vec<_> =
        message.headers.iter().filter(|(name, _)| !skipped.contains(&&**name)).collect();
    headers.sort_by_key(|(name, _)| name);
    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect()
}

fn encode(encoding: &str, plain: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    match encoding {
        "gzip" => GzEncoder::new(&mut encoded, Compression::fast()).write_all(plain).unwrap(),
        "deflate" => ZlibEncoder::new(&mut encoded, Compression::fast()).write_all(plain).unwrap(),
        "zstd" => encoded = zstd::encode_all(plain, 1).unwrap(),
        // One stored meta-block and an empty last one (RFC 7932, 9.2).
        "br" => encoded = [&((plain.len() - 1) << 4 | 1 << 20).to_le_bytes()[..3], plain, &[3]].concat(),
        other => panic!("no encoder for {other}"),
    }
    encoded
}

#[tokio::test]
async fn queries_and_all_but_hop_by_hop_headers_pass_both_ways() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let sent = "accept: application/json\r\naccept-encoding: gzip, br\r\nanthropic-beta: b\r\nanthropic-beta: a\r\n\
                authorization: Bearer sk-1\r\nsession_id: Ünï\r\nx-empty: \r\n";
    let returned = "retry-after: 17\r\nset-cookie: b=2\r\nset-cookie: a=1\r\nx_ratelimit_left: 0\r\n";
    let target = "/v1/messages?beta=true&a=%2f%2F+b&a=&c[]=1";
    let mut client =
        Peer::request(&gateway, &format!("POST /up{target}"), &format!("{sent}{HOP_BY_HOP}"), PROMPT).await;
    let mut server = upstream.accept().await;
    let request = server.message().await;
    assert_eq!(request.line, format!("POST {target} HTTP/1.1"));
    assert_eq!(request.header("host"), upstream.url.strip_prefix("http://"));
    assert_eq!(headers_but(&request, &["host", "content-length"]), sent);
    server.respond("429 Slow Down", &format!("{returned}{HOP_BY_HOP}"), "{}").await;
    let response = client.message().await;
    assert_eq!(response.line, "HTTP/1.1 429 Slow Down");
    assert_eq!(headers_but(&response, &["content-length"]), returned);
}

#[tokio::test]
async fn no_header_is_added_to_a_request() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let _client = Peer::request(&gateway, "POST /up/v1/messages", "", PROMPT).await;
    let request = upstream.accept().await.message().await;
    assert_eq!(headers_but(&request, &["host", "content-length"]), "");
}

#[tokio::test]
async fn odd_bodies_and_errors_pass_unchanged() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let cases: [(u16, &[u8]); 6] = [
        (200, br#"{ "z":1.50, "model":"m","z":1e999,"messages":[{"role":"user","content":"\u00e9\/","new":[]}] }"#),
        (400, br#"{"model":"m","messages":[{"role":"user","content":"half \ud83d"}],"input":"\udc00"}"#),
        (529, br#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#),
        (502, b"<html>Bad gateway</html>"),
        (200, b"\xff\xfe\x00{"),
        (500, b""),
    ];
    let mut statuses = Vec::new();
    for path in ["messages", "responses", "chat/completions"] {
        for (status, body) in cases {
            let mut client = Peer::request(&gateway, &format!("POST /up/v1/{path}"), "", body).await;
            let mut server = upstream.accept().await;
            assert_eq!(server.message().await.body, body);
            server.respond(&format!("{status} X"), "connection: close\r\n", body).await;
            let response = client.message().await;
            assert_eq!((response.status(), &*response.body), (status, body));
            statuses.push(json!(status));
        }
    }
    let rows = gateway.rows(statuses.len()).await;
    assert_eq!(rows.iter().map(|row| row["status"].clone()).collect::<Vec<_>>(), statuses);
}

#[tokio::test]
async fn each_chunk_and_ping_arrives_before_the_next_is_sent() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", CHUNKED).await;
    let mut server = upstream.accept().await;
    server.head().await;
    for piece in [&PROMPT[..20], &PROMPT[20..], ""] {
        client.send_chunk(piece).await;
        assert_eq!(server.chunk().await.unwrap(), piece.as_bytes());
    }
    server.send_head("200 OK", CHUNKED).await;
    assert_eq!(client.head().await.status(), 200);
    // Halving the `é` shows that nothing waits for a whole character or event.
    let pieces = EVENTS.iter().flat_map(|event| event.as_bytes().split_inclusive(|&byte| byte == 0xc3));
    for piece in pieces.chain([&[][..]]) {
        server.send_chunk(piece).await;
        assert_eq!(client.chunk().await.unwrap(), piece);
    }
    let row = &gateway.rows(1).await[0];
    assert_eq!((&row["complete"], &row["usage"]["output"]), (&json!(true), &json!(7)));
}

#[tokio::test]
async fn the_status_is_the_upstreams_however_late_it_comes() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    server.send_head("100 Continue", "").await;
    gateway.status().await;
    server.respond("529 Overloaded", "", "later").await;
    assert_eq!(client.message().await.status(), 529);
}

#[tokio::test]
async fn other_endpoints_and_methods_pass_over_one_pooled_connection() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let cases = [
        ("GET", "/v1/models?limit=2", "200 OK", "content-length: 2\r\n", "[]"),
        ("HEAD", "/", "200 OK", "content-length: 1234\r\n", ""),
        ("DELETE", "/v1/responses/a%2Fb", "204 No Content", "", ""),
        ("GET", "/v1/messages", "304 Not Modified", "etag: \"1\"\r\n", ""),
        ("POST", "/v1/messages/count_tokens", "200 OK", "content-length: 2\r\n", "{}"),
    ];
    let mut pooled = None;
    for (index, (method, path, status, headers, body)) in cases.into_iter().enumerate() {
        let mut client = Peer::begin(&gateway, &format!("{method} /up{path}"), "connection: close\r\n").await;
        if pooled.is_none() {
            pooled = Some(upstream.accept().await);
        }
        let server = pooled.as_mut().unwrap();
        let request = server.head().await;
        assert_eq!(request.line, format!("{method} {path} HTTP/1.1"));
        assert_eq!(request.header("transfer-encoding"), None);
        server.send(format!("HTTP/1.1 {status}\r\n{headers}\r\n{body}")).await;
        let response = client.head().await;
        assert_eq!(response.line, format!("HTTP/1.1 {status}"));
        assert_eq!(headers_but(&response, &["connection"]), headers);
        assert_eq!(client.rest().await, body.as_bytes());
        let row = &gateway.rows(index + 1).await[index];
        assert_eq!((&row["api"], &row["complete"]), (&Value::Null, &json!(true)), "{row}");
        assert_eq!(row["status"], response.status());
    }
}

#[tokio::test]
async fn a_chunked_body_passes_with_any_method() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "GET /up/search", CHUNKED).await;
    client.send("2\r\n{}\r\n0\r\n\r\n").await;
    assert_eq!(upstream.accept().await.message().await.body, b"{}");
}

#[tokio::test]
async fn a_length_beside_chunking_does_not_truncate_the_reply() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    server.send_head("200 OK", &(length(2) + CHUNKED)).await;
    server.send("5\r\nwhole\r\n0\r\n\r\n").await;
    assert_eq!(client.message().await.body, b"whole");
}

#[tokio::test]
async fn compressed_bodies_pass_encoded_and_are_analysed() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let pairs = [("zstd", "gzip"), ("gzip", "deflate"), ("zstd", "br"), ("gzip", "zstd")];
    for (index, (up, down)) in pairs.into_iter().enumerate() {
        let (asked, answer) = (encode(up, PROMPT.as_bytes()), encode(down, EVENTS.concat().as_bytes()));
        let header = format!("content-encoding: {up}\r\n");
        let mut client = Peer::request(&gateway, "POST /up/v1/messages", &header, &asked).await;
        let mut server = upstream.accept().await;
        let request = server.message().await;
        assert_eq!((request.header("content-encoding"), &request.body), (Some(up), &asked));
        server
            .send_head("200 OK", &format!("{CHUNKED}content-encoding: {down}\r\nconnection: close\r\n"))
            .await;
        for piece in answer.chunks(3).chain([&[][..]]) {
            server.send_chunk(piece).await;
        }
        let response = client.message().await;
        assert_eq!((response.header("content-encoding"), &response.body), (Some(down), &answer));
        let row = &gateway.rows(index + 1).await[index];
        assert_eq!(row["model"], "claude-sonnet-5-5", "{up}");
        assert_eq!((&row["usage"]["input"], &row["usage"]["output"]), (&json!(11), &json!(7)), "{down}");
    }
}

#[tokio::test]
async fn a_body_that_is_corrupt_or_decodes_past_the_cap_passes_unanalysed() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let padding = encode("zstd", &vec![b' '; 1 << 20]).repeat(129);
    let vast = [encode("zstd", PROMPT.as_bytes()), padding].concat();
    for (index, (encoding, body)) in
        [("zstd", vast), ("gzip", PROMPT.into()), ("new", PROMPT.into())].iter().enumerate()
    {
        let headers = format!("content-encoding: {encoding}\r\nconnection: close\r\n");
        let mut client = Peer::request(&gateway, "POST /up/v1/messages", &headers, body).await;
        let mut server = upstream.accept().await;
        assert_eq!(&server.message().await.body, body);
        server.respond("200 OK", &headers, body).await;
        assert_eq!(&client.message().await.body, body);
        let row = &gateway.rows(index + 1).await[index];
        assert_eq!((&row["model"], &row["complete"]), (&Value::Null, &json!(true)), "{row}");
    }
}

#[tokio::test]
async fn a_request_nested_a_hundred_thousand_deep_passes_and_is_analysed() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let body = PROMPT.replace("\"hi\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    let (mut client, mut server) =
        tokio::join!(Peer::request(&gateway, "POST /up/v1/messages", "", &body), upstream.accept());
    assert!(server.message().await.body == body.as_bytes());
    server.respond("200 OK", "", EVENTS.concat()).await;
    assert_eq!(client.message().await.status(), 200);
    assert_eq!(gateway.rows(1).await[0]["model"], "claude-sonnet-5-5");
}

#[tokio::test]
async fn an_event_past_the_cap_passes_and_its_reply_has_its_usage() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    let stream = EVENTS.concat().replace("héllo", &"x".repeat(sidewire_core::wire::document::MAX_EVENT));
    let ((), response) = tokio::join!(server.respond("200 OK", "", &stream), client.message());
    assert!(response.body == stream.as_bytes());
    let row = &gateway.rows(1).await[0];
    assert!(row["usage"]["output"].as_u64() > Some(0) && row["complete"] == true, "{row}");
}

#[tokio::test]
async fn a_body_of_exactly_128_mib_passes() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let body = PROMPT.replace("hi", &"x".repeat((128 << 20) - PROMPT.len() + "hi".len()));
    let (mut client, (request, mut server)) =
        tokio::join!(Peer::request(&gateway, "POST /up/v1/messages", "", &body), async {
            let mut server = upstream.accept().await;
            (server.message().await, server)
        });
    assert!(request.body == body.as_bytes());
    server.respond("200 OK", "", EVENTS.concat()).await;
    assert_eq!(client.message().await.status(), 200);
    assert_eq!(gateway.rows(1).await[0]["sent_bytes"], body.len());
}

#[tokio::test]
async fn events_that_arrive_together_leave_together_even_before_a_cut() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    let burst: String = EVENTS.iter().map(|event| format!("{:x}\r\n{event}\r\n", event.len())).collect();
    server.send(format!("HTTP/1.1 200 OK\r\n{CHUNKED}\r\n{burst}")).await;
    assert_eq!(client.head().await.status(), 200);
    assert_eq!(client.chunk().await.unwrap(), EVENTS.concat().as_bytes());
    server.send(burst).await;
    drop(server);
    assert_eq!(client.chunk().await.unwrap(), EVENTS.concat().as_bytes());
    assert_eq!(client.chunk().await, None);
}

#[tokio::test]
async fn a_body_that_ends_in_trailers_is_whole() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let trailed = |body: &str| format!("{:x}\r\n{body}\r\n0\r\nx-checksum: 1\r\n\r\n", body.len());
    let mut client = Peer::begin(&gateway, "POST /up/v1/messages", CHUNKED).await;
    client.send(trailed(PROMPT)).await;
    let mut server = upstream.accept().await;
    assert_eq!(server.message().await.body, PROMPT.as_bytes());
    let reply = r#"{"content":[],"usage":{"input_tokens":11,"output_tokens":7}}"#;
    server.send(format!("HTTP/1.1 200 OK\r\n{CHUNKED}\r\n{}", trailed(reply))).await;
    assert_eq!(client.message().await.body, reply.as_bytes());
    let row = &gateway.rows(1).await[0];
    assert_eq!(
        json!([row["complete"], row["model"], row["usage"]["output"]]),
        json!([true, "claude-sonnet-5-5", 7])
    );
}

#[tokio::test]
async fn headers_pass_up_to_the_stated_limit() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let long = format!("x-long: {}\r\n", "a".repeat(250 << 10));
    let _client = Peer::request(&gateway, "POST /up/v1/messages", &long, PROMPT).await;
    assert_eq!(upstream.accept().await.message().await.header("x-long").unwrap().len(), 250 << 10);
    let mut client = Peer::begin(&gateway, "GET /up/v1/models", &"x-many: 1\r\n".repeat(101)).await;
    assert_eq!(client.head().await.status(), 431);
}
