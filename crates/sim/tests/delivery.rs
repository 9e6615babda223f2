//! Routing, credentials, encodings, scripts and directives.

mod common;

use std::io::Write;

use common::*;
use serde_json::json;
use sidewire_sim::{Sim, Turn};

#[tokio::test]
async fn keys_paths_and_upgrades_get_their_statuses() {
    let sim = Sim::start().await;
    sim.revoke("old");
    let body = claude([user("abc")]);
    client().post(sim.url() + MESSAGES).send().await.unwrap();
    request(&sim, "old", MESSAGES, &body).send().await.unwrap();
    request(&sim, "key", "/v1/models", &body).send().await.unwrap();
    client().get(sim.url() + RESPONSES).header("upgrade", "websocket").send().await.unwrap();
    let count = reply(&sim, "/any/messages/count_tokens?beta=true", &body).await;
    assert_eq!(count, json!({"input_tokens": 7}));
    let statuses: Vec<_> = sim.exchanges().iter().map(|exchange| exchange.status).collect();
    assert_eq!(statuses, [401, 401, 404, 426, 200]);
}

#[tokio::test]
async fn compressed_bodies_are_recorded_raw_and_decoded() {
    let sim = Sim::start().await;
    let body = claude([user("a")]).to_string();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(body.as_bytes()).unwrap();
    for (encoding, raw) in
        [("gzip", gzip.finish().unwrap()), ("zstd", zstd::encode_all(body.as_bytes(), 0).unwrap())]
    {
        request(&sim, "key", MESSAGES, "")
            .header("content-encoding", encoding)
            .body(raw.clone())
            .send()
            .await
            .unwrap();
        let exchange = sim.exchanges().pop().unwrap();
        assert_eq!((exchange.status, exchange.text(), exchange.raw.to_vec()), (200, body.clone(), raw));
    }
}

#[tokio::test]
async fn a_cut_stream_delivers_its_events_and_then_fails() {
    let sim = Sim::start().await;
    sim.script(|_| Turn::text("hello").cut_after(3));
    let mut response =
        request(&sim, "key", MESSAGES, with(&claude([user("a")]), "stream", true)).send().await.unwrap();
    let mut stream = String::new();
    while let Ok(chunk) = response.chunk().await {
        stream += str::from_utf8(&chunk.expect("the stream must not end cleanly")).unwrap();
    }
    assert_eq!(events(&stream).len(), 3);
}

#[tokio::test]
async fn scripted_errors_take_the_shape_of_the_api() {
    let sim = Sim::start().await;
    let body = with(&claude([user("a")]), "stream", true);
    sim.script(|_| Turn::error(429, "rate_limit_exceeded", "wait").with_header("retry-after", "7"));
    let response = request(&sim, "key", CHAT, &body).send().await.unwrap();
    assert_eq!(response.status(), 429);
    assert_eq!(response.headers()["retry-after"], "7");
    assert!(response.text().await.unwrap().contains(r#""code":"rate_limit_exceeded""#));
    sim.script(|_| Turn::stream_error("overloaded_error", "busy"));
    let stream = accepted(&sim, MESSAGES, &body).await;
    assert_eq!(events(&stream)[0]["error"], json!({"type": "overloaded_error", "message": "busy"}));
}

#[tokio::test]
async fn directives_run_one_round_each_and_skip_undeclared_tools() {
    let sim = Sim::start().await;
    let task = r#"[[call absent {}]] [[call read {"a":[[1]]}]] [[call exec text(1)]] [[say Done.]]"#;
    let tools = json!([{"type": "namespace", "name": "files", "tools": [
        {"type": "function", "name": "read"}, {"type": "custom", "name": "exec"},
    ]}]);
    let mut input =
        vec![json!({"type": "additional_tools", "role": "developer", "tools": tools}), user(task)];
    for (field, expected) in [("arguments", r#"{"a":[[1]]}"#), ("input", "text(1)")] {
        let call =
            reply(&sim, RESPONSES, json!({"model": "gpt-6", "input": input})).await["output"][0].take();
        assert_eq!((&call[field], &call["namespace"]), (&json!(expected), &json!("files")));
        let kind = format!("{}_output", call["type"].as_str().unwrap());
        input.extend([call.clone(), json!({"type": kind, "call_id": call["call_id"], "output": "ok"})]);
    }
    let mut body = json!({"model": "gpt-6", "input": input});
    assert_eq!(reply(&sim, RESPONSES, &body).await["output"][0]["content"][0]["text"], "Done.");
    body["text"] =
        json!({"format": {"schema": {"type": "object", "properties": {"title": {"type": "string"}}}}});
    assert_eq!(
        reply(&sim, RESPONSES, &body).await["output"][0]["content"][0]["text"],
        r#"{"title":"Simulated"}"#
    );
}
