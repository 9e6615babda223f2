//! Signatures and encrypted reasoning are verified when they come back.

mod common;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::Sim;

/// Three turns with the simulator's own thinking, and a fourth question.
async fn conversation(sim: &Sim) -> Value {
    let mut body = with(&claude([user("first")]), "thinking", json!({"type": "adaptive"}));
    for _ in 0..3 {
        let content = reply(sim, MESSAGES, &body).await["content"].take();
        assert_eq!(content[0]["type"], "thinking");
        body["messages"].as_array_mut().unwrap().extend([assistant(content), user("next")]);
    }
    body
}

#[tokio::test]
async fn a_signature_binds_its_text_account_and_prefix() {
    let sim = Sim::start().await;
    let body = conversation(&sim).await;
    accepted(&sim, MESSAGES, &body).await;
    refused(&sim, MESSAGES, body.to_string().replace("Working", "Edited"), "Invalid `signature`").await;
    let mut edited = with(&body, "system", "new");
    refused(&sim, MESSAGES, &edited, "bound to a different conversation").await;
    edited["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    let dropped = json!({"type": "thinking_dropped", "path": "messages.1.content.0", "reason": "prefix_binding_mismatch"});
    assert_eq!(reply(&sim, MESSAGES, &edited).await["input_transformations"][0], dropped);

    assert_eq!(request(&sim, "rotated", MESSAGES, &body).send().await.unwrap().status(), 400);
    sim.configure(|options| options.accounts = [("rotated".into(), "key".into())].into());
    assert_eq!(request(&sim, "rotated", MESSAGES, &body).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn thinking_can_be_removed_from_either_end_but_not_the_middle() {
    let sim = Sim::start().await;
    let body = conversation(&sim).await;
    for (index, status) in [(1, 200), (3, 400), (5, 200)] {
        let mut body = body.clone();
        body["messages"][index]["content"].as_array_mut().unwrap().remove(0);
        assert_eq!(request(&sim, "key", MESSAGES, body).send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn only_finished_reasoning_of_the_same_account_is_accepted() {
    let sim = Sim::start().await;
    let body = json!({"model": "gpt-5.5", "input": "a", "reasoning": {"effort": "low"}, "stream": true});
    let stream = events(&accepted(&sim, RESPONSES, &body).await);
    let replay = |kind: &str| {
        let item = &stream.iter().find(|event| event["type"] == kind).unwrap()["item"];
        with(&body, "input", json!([user("a"), item, assistant("b"), user("c")]))
    };
    let finished = replay("response.output_item.done");
    accepted(&sim, RESPONSES, &finished).await;
    refused(&sim, RESPONSES, replay("response.output_item.added"), "invalid_encrypted_content").await;
    assert_eq!(request(&sim, "other", RESPONSES, finished).send().await.unwrap().status(), 400);
}
