//! What Responses and Chat Completions read, write and bill.

mod common;

use std::time::Duration;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::Sim;

/// 2,000 tokens of text and its quotes.
const FIRST: u64 = 2001;

fn gpt(model: &str, later: &[Value]) -> Value {
    let input = [&[user(filler(2000))], later].concat();
    json!({"model": model, "input": input})
}

#[tokio::test]
async fn breakpoint_models_bill_writes_and_read_exact_counts() {
    let sim = Sim::start().await;
    assert_eq!(usage(&sim, RESPONSES, gpt("gpt-5.6", &[])).await.cache_write, FIRST);
    let report = &reply(&sim, RESPONSES, gpt("gpt-5.6", &[assistant("ok"), user("go")])).await["usage"];
    assert_eq!(report["input_tokens"], FIRST + 2);
    assert_eq!(report["input_tokens_details"]["cached_tokens"], FIRST);
    assert_eq!(report["input_tokens_details"]["cache_write_tokens"], 2);
}

#[tokio::test]
async fn each_change_keeps_or_loses_the_entry() {
    let sim = Sim::start().await;
    let base = gpt("gpt-6.2-sol", &[]);
    accepted(&sim, RESPONSES, &base).await;
    let part = |text: &str| json!({"type": "input_text", "text": text});
    let changes = [
        ("tool_choice", json!("none"), FIRST),
        ("input", json!([user([part(&filler(2000))])]), FIRST),
        ("input", json!([user([part(&filler(2000)), part("extended")])]), 0),
        ("prompt_cache_key", json!("other"), 0),
        ("prompt_cache_options", json!({"mode": "explicit"}), 0),
        ("reasoning", json!({"effort": "high"}), 0),
        ("parallel_tool_calls", json!(false), 0),
    ];
    for (field, value, expected) in changes {
        assert_eq!(usage(&sim, RESPONSES, with(&base, field, value)).await.cache_read, expected, "{field}");
    }
    sim.advance(Duration::from_mins(30));
    assert_eq!(usage(&sim, RESPONSES, &base).await.cache_read, 0);
}

#[tokio::test]
async fn lookup_tries_20_earlier_message_ends() {
    for (distance, expected) in [(20, FIRST + 1), (21, 0)] {
        let sim = Sim::start().await;
        accepted(&sim, RESPONSES, gpt("gpt-5.6", &[user("go")])).await;
        let longer = gpt("gpt-5.6", &vec![user("go"); distance + 1]);
        assert_eq!(usage(&sim, RESPONSES, longer).await.cache_read, expected);
    }
}

#[tokio::test]
async fn upgrading_to_12_hours_pays_a_full_write() {
    let sim = Sim::start().await;
    accepted(&sim, RESPONSES, gpt("gpt-5.6", &[])).await;
    let long = with(&gpt("gpt-5.6", &[]), "prompt_cache_options", json!({"ttl": "12h"}));
    let report = reply(&sim, RESPONSES, &long).await;
    assert_eq!(
        report["usage"]["input_tokens_details"]["cache_write_tokens_details"]["ttl_12h_tokens"],
        FIRST
    );
    sim.advance(Duration::from_hours(11));
    assert_eq!(usage(&sim, RESPONSES, &long).await.cache_read, FIRST);
}

#[tokio::test]
async fn earlier_models_write_free_and_read_multiples_of_128() {
    let sim = Sim::start().await;
    let first = usage(&sim, RESPONSES, gpt("gpt-5.4", &[])).await;
    assert_eq!((first.input, first.cache_write), (FIRST, 0));
    assert_eq!(usage(&sim, RESPONSES, gpt("gpt-5.4", &[user("go")])).await.cache_read, 1920);
}

#[tokio::test]
async fn chat_caches_as_the_models_vendor_does() {
    let sim = Sim::start().await;
    let vendors = [
        ("gpt-5.4", 1920),
        ("gpt-5.6", 2007),
        ("anthropic/claude-sonnet-5.5", 2007),
        ("deepseek-v4-pro", 1984),
    ];
    for (model, expected) in vendors {
        let body = json!({"model": model, "messages": [user([marked(&filler(2000), "5m")])]});
        assert_eq!(usage(&sim, CHAT, &body).await.cache_read, 0);
        let report = &reply(&sim, CHAT, &body).await["usage"];
        assert_eq!(report["prompt_tokens_details"]["cached_tokens"], expected, "{model}");
        assert_eq!(report["prompt_cache_hit_tokens"] == expected, model.starts_with("deepseek"));
    }
}
