//! Anthropic's message threads.

mod common;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::{Gate, Hold, Sim, Turn};

fn post(sim: &Sim, body: &Value) -> reqwest::RequestBuilder {
    request(sim, "key", MESSAGES, body).header("anthropic-beta", "message-threads-2026-08-12")
}

async fn send(sim: &Sim, body: &Value) -> Value {
    post(sim, body).send().await.unwrap().json().await.unwrap()
}

async fn refusal(sim: &Sim, body: &Value) -> String {
    let response = post(sim, body).send().await.unwrap();
    let status = response.status().as_u16();
    let body: Value = response.json().await.unwrap();
    format!("{status} {}", body["error"]["details"]["error_code"].as_str().unwrap())
}

fn create() -> Value {
    let body = with(&claude([user([marked("First", "5m")])]), "system", filler(2000));
    with(&body, "thread", json!({"type": "create"}))
}

fn after(reply: &Value) -> Value {
    let thread = json!({"type": "continue", "previous_message_id": reply["id"]});
    with(&claude([user([marked("More", "5m")])]), "thread", thread)
}

#[tokio::test]
async fn a_thread_inherits_system_and_messages_but_no_message_marker() {
    let sim = Sim::start().await;
    let mut reply = send(&sim, &create()).await;
    let mut history = vec![user([text("First")])];
    for _ in 0..6 {
        let earlier = last_usage(&sim).prompt();
        history.push(assistant(reply["content"].clone()));
        reply = send(&sim, &after(&reply)).await;
        assert_eq!(last_usage(&sim).cache_read, earlier);
        let sent = [&history[..], &[user([marked("More", "5m")])]].concat();
        assert_eq!(sim.exchanges().pop().unwrap().history, sent);
        history.push(user([text("More")]));
    }
}

#[tokio::test]
async fn a_reply_is_continued_only_once() {
    let (sim, gate) = (Sim::start().await, Gate::new());
    let next = after(&send(&sim, &create()).await);
    let held = Turn::text("Wait").held(Hold::AfterFirstText, &gate);
    sim.script(move |_| held.clone());
    let running = post(&sim, &with(&next, "stream", true)).send().await.unwrap();
    assert_eq!(refusal(&sim, &next).await, "400 thread_continue_in_flight");
    gate.open();
    running.text().await.unwrap();
    assert_eq!(refusal(&sim, &next).await, "400 thread_already_continued");
}

#[tokio::test]
async fn changed_settings_are_refused_and_do_not_use_up_the_reply() {
    let sim = Sim::start().await;
    let next = after(&send(&sim, &create()).await);
    for changed in [with(&next, "model", "claude-opus-5-5"), with(&next, "system", "Other")] {
        assert_eq!(refusal(&sim, &changed).await, "400 thread_fingerprint_mismatch");
    }
    assert_eq!(send(&sim, &next).await["type"], "message");
}

#[tokio::test]
async fn an_unthreaded_or_forgotten_reply_is_not_found() {
    let sim = Sim::start().await;
    let unthreaded = send(&sim, &claude([user("Hello")])).await;
    assert_eq!(refusal(&sim, &after(&unthreaded)).await, "404 thread_not_found");
    let forgotten = send(&sim, &create()).await;
    sim.forget_handles();
    assert_eq!(refusal(&sim, &after(&forgotten)).await, "404 thread_not_found");
}

#[tokio::test]
async fn threads_can_be_unsupported() {
    let sim = Sim::start().await;
    sim.configure(|options| options.threads = false);
    assert_eq!(refusal(&sim, &create()).await, "400 thread_unsupported_request");
}
