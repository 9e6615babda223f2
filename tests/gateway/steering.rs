//! Input that steers a response on a socket becomes part of the history, exactly when the server takes it.

use serde_json::{Value, json};

use crate::common::Gateway;
use crate::common::upstream::{Peer, Upstream};
use crate::socket_relay::{frame, passes, shake_hands};

struct Stage {
    upstream: Upstream,
    gateway: Gateway,
    client: Peer,
    server: Peer,
}

impl Stage {
    /// With the response `first` under way.
    async fn new() -> Self {
        let (upstream, gateway) = Upstream::behind_gateway().await;
        let (client, server) = shake_hands(&upstream, &gateway).await;
        let mut stage = Self { upstream, gateway, client, server };
        stage.send(json!({"type": "response.create", "model": "gpt-6.2-sol", "input": "task"})).await;
        stage.begin("first").await;
        stage
    }

    async fn send(&mut self, message: Value) {
        passes(&mut self.client, &mut self.server, &frame(0x81, true, message.to_string().as_bytes())).await;
    }

    async fn emit(&mut self, event: Value) {
        passes(&mut self.server, &mut self.client, &frame(0x81, false, event.to_string().as_bytes())).await;
    }

    async fn begin(&mut self, id: &str) {
        self.emit(json!({"type": "response.created", "response": {"id": id}})).await;
    }

    async fn end(&mut self, id: &str, how: &str) {
        let output = json!([{"type": "message", "role": "assistant", "content": id}]);
        self.emit(json!({"type": format!("response.{how}"), "response": {"id": id, "output": output}})).await;
    }

    async fn steer(&mut self, input: Value) {
        self.send(json!({"type": "response.steer", "previous_response_id": "first", "input": input})).await;
    }

    async fn verdict(&mut self, verdict: &str, id: Option<&str>) {
        let steer = json!({"id": id, "previous_response_id": "first"});
        let error = (verdict == "failed").then(|| json!({"code": "invalid_input", "message": "no"}));
        self.emit(json!({"type": format!("response.steer.{verdict}"), "steer": steer, "error": error})).await;
    }

    /// Checks the history of an aside, up to its question.
    async fn assert_history(&self, expected: &[&str]) {
        let _ask = self.gateway.command(&["ask", "why?"]).spawn().unwrap();
        let aside = self.upstream.accept().await.message().await.json();
        let (_question, history) = aside["input"].as_array().unwrap().split_last().unwrap();
        assert_eq!(
            history.iter().map(|entry| entry["content"].as_str().unwrap()).collect::<Vec<_>>(),
            expected
        );
        assert_eq!((&aside["model"], aside.get("previous_response_id")), (&json!("gpt-6.2-sol"), None));
    }
}

#[tokio::test]
async fn a_successor_has_the_accepted_input_and_a_failed_steer_fails_no_response() {
    let mut stage = Stage::new().await;
    for input in
        [json!("refused"), json!("left"), json!("lost"), json!([{"role": "user", "content": "right"}])]
    {
        stage.steer(input).await;
    }
    stage.verdict("failed", None).await;
    for id in ["a", "b", "c"] {
        stage.verdict("accepted", Some(id)).await;
    }
    stage.verdict("failed", Some("b")).await;
    stage.end("first", "incomplete").await;
    stage.begin("second").await;
    stage.end("second", "completed").await;
    for row in stage.gateway.rows(2).await {
        assert_eq!(json!([row["model"], row["complete"], row["error"]]), json!(["gpt-6.2-sol", true, null]));
    }
    stage.assert_history(&["task", "first", "left", "right", "second"]).await;
}

#[tokio::test]
async fn input_that_stays_queued_comes_first_in_the_clients_next_request() {
    let mut stage = Stage::new().await;
    stage.steer(json!("left")).await;
    stage.verdict("accepted", Some("a")).await;
    stage.end("first", "completed").await;
    stage.verdict("pending", Some("a")).await;
    let next = json!({"type": "response.create", "model": "gpt-6.2-sol", "previous_response_id": "first", "input": "more"});
    stage.send(next).await;
    stage.begin("second").await;
    stage.end("second", "completed").await;
    stage.assert_history(&["task", "first", "left", "more", "second"]).await;
}
