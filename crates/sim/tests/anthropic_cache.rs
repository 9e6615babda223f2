//! What Messages reads, writes and bills.

mod common;

use std::time::Duration;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::{Gate, Hold, Sim, Turn};

fn opening(ttl: &str) -> Value {
    claude([user([marked(&filler(600), ttl)])])
}

async fn read(sim: &Sim, body: impl std::fmt::Display) -> u64 {
    usage(sim, MESSAGES, body).await.cache_read
}

#[tokio::test]
async fn a_moved_marker_reads_the_earlier_entry_and_writes_the_rest() {
    let sim = Sim::start().await;
    let first = usage(&sim, MESSAGES, opening("5m")).await;
    // 2,400 bytes of text in 25 bytes of framing.
    assert_eq!((first.input, first.cache_read, first.cache_write), (0, 0, 607));
    let next = claude([user(filler(600)), assistant("abc"), user([marked("abc", "5m"), text("abc")])]);
    let second = usage(&sim, MESSAGES, next).await;
    assert_eq!((second.input, second.cache_read, second.cache_write), (7, 607, 14));
}

#[tokio::test]
async fn a_prefix_that_was_never_marked_cannot_be_read() {
    let sim = Sim::start().await;
    read(&sim, claude([user([text(&filler(600)), marked("one", "5m")])])).await;
    assert_eq!(read(&sim, opening("5m")).await, 0);
}

#[tokio::test]
async fn lookback_reaches_19_positions_and_not_20() {
    for (distance, expected) in [(19, 607), (20, 0)] {
        let sim = Sim::start().await;
        read(&sim, opening("5m")).await;
        let mut blocks = vec![text(&filler(600))];
        blocks.extend(vec![text("more"); distance - 1]);
        blocks.push(marked("last", "5m"));
        assert_eq!(read(&sim, claude([user(blocks)])).await, expected);
    }
}

#[tokio::test]
async fn a_run_of_calls_or_results_is_one_position() {
    let sim = Sim::start().await;
    read(&sim, opening("5m")).await;
    let run = |block: fn(&str) -> Value| (0..30).map(|n| block(&format!("t{n}"))).collect::<Vec<_>>();
    let body = claude([user(filler(600)), assistant(run(tool_use)), user(run(tool_result))]);
    assert_eq!(read(&sim, with(&body, "cache_control", json!({"type": "ephemeral"}))).await, 607);
    assert_eq!(last_usage(&sim).input, 0);
}

#[tokio::test]
async fn the_minimum_prefix_depends_on_the_model() {
    let sim = Sim::start().await;
    let minimums = [
        ("claude-opus-5", 512),
        ("claude-sonnet-5", 1024),
        ("claude-opus-4-7", 2048),
        ("claude-haiku-4-5-20251001", 4096),
    ];
    for (model, minimum) in minimums {
        for (size, written) in [(minimum - 1, 0), (minimum, minimum)] {
            let body = with(&claude([user([marked(&filler(size - 7), "5m")])]), "model", model);
            assert_eq!(usage(&sim, MESSAGES, body).await.cache_write, written as u64, "{model}");
        }
    }
}

#[tokio::test]
async fn an_entry_expires_unless_a_read_renews_it() {
    for (ttl, seconds) in [("5m", 300), ("1h", 3600)] {
        let sim = Sim::start().await;
        read(&sim, opening(ttl)).await;
        for (idle, expected) in [(seconds - 1, 607), (seconds - 1, 607), (seconds, 0)] {
            sim.advance(Duration::from_secs(idle));
            assert_eq!(read(&sim, opening(ttl)).await, expected);
        }
    }
}

#[tokio::test]
async fn writes_are_split_by_lifetime() {
    let sim = Sim::start().await;
    let body = claude([user([marked(&filler(600), "1h"), marked(&filler(100), "5m")])]);
    let split = json!({"ephemeral_1h_input_tokens": 607, "ephemeral_5m_input_tokens": 107});
    assert_eq!(reply(&sim, MESSAGES, body).await["usage"]["cache_creation"], split);
}

#[tokio::test]
async fn each_change_loses_its_own_sections() {
    let sim = Sim::start().await;
    let tool = json!({"name": "read", "description": filler(600), "cache_control": {"type": "ephemeral"}});
    let base = with(&with(&opening("5m"), "tools", [tool]), "system", [marked(&filler(600), "5m")]);
    let all = usage(&sim, MESSAGES, &base).await.cache_write;
    let billing = [text("x-anthropic-billing-header: cch=1"), marked(&filler(600), "5m")];
    let changes = [
        ("max_tokens", json!(50), all),
        ("system", json!(billing), all),
        ("output_config", json!({"effort": "high"}), all),
        ("output_config", json!({"effort": "low"}), all - 607),
        ("tool_choice", json!({"type": "none"}), all - 607),
        ("thinking", json!({"type": "adaptive"}), all - 607),
        ("speed", json!("fast"), all - 2 * 607),
        ("system", json!("other"), all - 2 * 607),
        ("tools", json!([]), 0),
        ("model", json!("claude-opus-5-5"), 0),
    ];
    for (field, value, expected) in changes {
        assert_eq!(read(&sim, with(&base, field, value)).await, expected, "{field}");
    }
    request(&sim, "other", MESSAGES, &base).send().await.unwrap();
    assert_eq!(last_usage(&sim).cache_read, 0);
}

#[tokio::test]
async fn key_order_counts_in_schemas_and_inputs_only() {
    let sim = Sim::start().await;
    let call = with(&tool_use("t"), "input", json!({"a": 1, "b": 2}));
    let mut body =
        claude([user("go"), assistant([call]), user([tool_result("t"), marked(&filler(600), "5m")])]);
    body["tools"] = json!([{"name": "read", "input_schema": {"c": 3, "d": 4}}]);
    let all = usage(&sim, MESSAGES, &body).await.cache_write;
    let swaps = [
        (r#""a":1"#, r#""b":2"#, 0),
        (r#""c":3"#, r#""d":4"#, 0),
        (r#""content":"done""#, r#""tool_use_id":"t""#, all),
    ];
    for (first, second, expected) in swaps {
        let swapped = body.to_string().replace(&format!("{first},{second}"), &format!("{second},{first}"));
        assert_ne!(swapped, body.to_string());
        assert_eq!(read(&sim, swapped).await, expected);
    }
}

#[tokio::test]
async fn an_entry_is_readable_once_its_reply_has_begun() {
    for (hold, expected) in [(Hold::BeforeHead, 0), (Hold::BeforeFirstEvent, 0), (Hold::AfterFirstText, 607)]
    {
        let sim = Sim::start().await;
        let gate = Gate::new();
        let held = gate.clone();
        sim.script(move |_| Turn::text("held").held(hold, &held));
        let writer =
            tokio::spawn(request(&sim, "key", MESSAGES, with(&opening("5m"), "stream", true)).send());
        gate.reached().await;
        sim.script(|_| Turn::text("free"));
        assert_eq!(read(&sim, opening("5m")).await, expected, "{hold:?}");
        gate.open();
        let stream = writer.await.unwrap().unwrap().text().await.unwrap();
        assert_eq!(events(&stream).last().unwrap()["type"], "message_stop");
    }
}
