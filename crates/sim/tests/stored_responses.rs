//! Continuing a stored response over HTTP, and the ways in which servers decline to.

mod common;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::{Handles, Sim};

fn first() -> Value {
    json!({"model": "gpt-6-sol", "input": [user(filler(2000))]})
}

fn after(parent: &Value) -> Value {
    json!({"model": "gpt-6-sol", "previous_response_id": parent["id"], "input": [user("More")]})
}

#[tokio::test]
async fn a_delta_is_billed_and_cached_like_its_whole_history() {
    let sim = Sim::start().await;
    let parent = reply(&sim, RESPONSES, first()).await;
    let earlier = last_usage(&sim).prompt();
    let delta = usage(&sim, RESPONSES, after(&parent)).await;
    let whole = [user(filler(2000)), parent["output"][0].clone(), user("More")];
    assert_eq!(sim.exchanges()[1].history, whole);
    assert_eq!(delta.cache_read, earlier);
    let resent = usage(&sim, RESPONSES, with(&first(), "input", whole)).await;
    assert_eq!((resent.prompt(), resent.cache_read), (delta.prompt(), delta.prompt()));
    assert_eq!(usage(&sim, RESPONSES, after(&parent)).await, resent, "a response can have several children");
}

#[tokio::test]
async fn instructions_are_not_inherited() {
    let sim = Sim::start().await;
    let parent = reply(&sim, RESPONSES, with(&first(), "instructions", filler(500))).await;
    let earlier = last_usage(&sim).prompt();
    let bare = usage(&sim, RESPONSES, after(&parent)).await;
    assert!(bare.prompt() < earlier && bare.cache_read == 0, "{bare:?}");
    let repeated = usage(&sim, RESPONSES, with(&after(&parent), "instructions", filler(500))).await;
    assert_eq!(repeated.cache_read, earlier);
}

#[tokio::test]
async fn an_unstored_foreign_or_forgotten_response_is_not_found() {
    let sim = Sim::start().await;
    let unstored = reply(&sim, RESPONSES, with(&first(), "store", false)).await;
    refused(&sim, RESPONSES, after(&unstored), "previous_response_not_found").await;
    let stored = reply(&sim, RESPONSES, first()).await;
    assert_eq!(request(&sim, "other", RESPONSES, after(&stored)).send().await.unwrap().status(), 400);
    accepted(&sim, RESPONSES, after(&stored)).await;
    sim.forget_handles();
    refused(&sim, RESPONSES, after(&stored), "previous_response_not_found").await;
}

#[tokio::test]
async fn an_ignored_handle_loses_the_history() {
    let sim = Sim::start().await;
    sim.configure(|options| options.handles = Handles::Ignored);
    let parent = reply(&sim, RESPONSES, first()).await;
    assert!(usage(&sim, RESPONSES, after(&parent)).await.prompt() < 20);
    assert_eq!(sim.exchanges()[1].history, [user("More")]);
}

#[tokio::test]
async fn each_refusal_has_its_own_form_and_can_come_inside_a_stream() {
    let forms = [
        (Handles::NotFound, json!("previous_response_not_found"), "/error/message", "not found"),
        (Handles::ZeroDataRetention, json!("unsupported_parameter"), "/error/message", "Zero Data Retention"),
        (Handles::UnsupportedParameter, Value::Null, "/detail", "Unsupported parameter"),
        (Handles::WebSocketOnly, Value::Null, "/error/message", "WebSocket v2"),
        (Handles::LlamaCpp, json!(400), "/error/message", "llama.cpp"),
        (Handles::InvalidParameter, Value::Null, "/error/message", "Invalid `previous_response_id`"),
    ];
    for (handles, code, place, words) in forms {
        let sim = Sim::start().await;
        sim.configure(|options| options.handles = handles);
        let delta = with(&after(&reply(&sim, RESPONSES, first()).await), "stream", true);
        let response = request(&sim, "key", RESPONSES, &delta).send().await.unwrap();
        assert_eq!(response.status(), 400);
        let body: Value = response.json().await.unwrap();
        let message = body.pointer(place).unwrap();
        assert!(message.as_str().unwrap().contains(words), "{body}");
        assert_eq!(body["error"]["code"], code);

        sim.configure(|options| options.handle_errors_in_stream = true);
        let events = events(&accepted(&sim, RESPONSES, &delta).await);
        assert_eq!(events[0]["type"], "response.created");
        assert_eq!(&events.last().unwrap()["response"]["error"]["message"], message);
    }
}

#[tokio::test]
async fn storage_can_be_refused() {
    let sim = Sim::start().await;
    sim.configure(|options| options.refuse_store = true);
    refused(&sim, RESPONSES, first(), "Store must be set to false").await;
    refused(&sim, RESPONSES, with(&first(), "store", true), "Store must be set to false").await;
    accepted(&sim, RESPONSES, with(&first(), "store", false)).await;
}

#[tokio::test]
async fn a_repeated_item_and_the_fields_of_a_socket_message_are_refused() {
    let sim = Sim::start().await;
    let parent = reply(&sim, RESPONSES, first()).await;
    let repeated = with(&after(&parent), "input", [parent["output"][0].clone(), user("More")]);
    refused(&sim, RESPONSES, repeated, "Duplicate item").await;
    refused(&sim, RESPONSES, with(&first(), "type", "response.create"), "Unknown parameter: 'type'").await;
}
