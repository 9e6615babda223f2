//! Gemini at its three sites.

mod common;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::{Sim, Turn};

const WHOLE: &str = "/v1beta/models/gemini-3.5-flash:generateContent";
const STREAM: &str = "/v1beta/models/gemini-3.5-flash:streamGenerateContent";

fn said(text: &str) -> Value {
    json!({"role": "user", "parts": [{"text": text}]})
}

fn ask(contents: &[&Value]) -> Value {
    json!({"contents": contents})
}

fn responses(count: usize) -> Value {
    json!({"role": "user", "parts": vec![json!({"functionResponse": {"name": "read", "response": {}}}); count]})
}

async fn two_calls(sim: &Sim) -> Value {
    sim.script(|_| Turn::call("read", "{}").and_call("read", "{}"));
    reply(sim, WHOLE, ask(&[&said("hi")])).await["candidates"][0]["content"].clone()
}

#[tokio::test]
async fn a_call_of_this_turn_needs_its_signature() {
    let sim = Sim::start().await;
    let calls = two_calls(&sim).await;
    let signature = calls["parts"][0]["thoughtSignature"].as_str().unwrap();
    assert!(calls["parts"][1]["thoughtSignature"].is_null());
    let replay = |signature: Value| {
        let mut calls = calls.clone();
        calls["parts"][0]["thoughtSignature"] = signature;
        ask(&[&said("hi"), &calls, &responses(2)])
    };
    let url_safe = signature.replace('+', "-").replace('/', "_");
    assert_ne!(url_safe, signature);
    for good in [signature, &url_safe, "skip_thought_signature_validator"] {
        accepted(&sim, WHOLE, replay(good.into())).await;
    }
    refused(&sim, WHOLE, replay(signature[4..].into()), "Corrupted thought signature").await;
    let mut unsigned = replay(Value::Null);
    refused(&sim, WHOLE, &unsigned, "missing a thought_signature").await;
    accepted(&sim, &WHOLE.replace("3.5", "2.5"), &unsigned).await;
    unsigned["contents"].as_array_mut().unwrap().push(said("next"));
    accepted(&sim, WHOLE, &unsigned).await;
}

#[tokio::test]
async fn each_call_has_one_response_and_unknown_fields_are_refused() {
    let sim = Sim::start().await;
    let (hi, calls) = (said("hi"), two_calls(&sim).await);
    for wrong in [responses(1), responses(3), said("never mind")] {
        refused(&sim, WHOLE, ask(&[&hi, &calls, &wrong]), "number of function response parts").await;
    }
    refused(&sim, WHOLE, ask(&[&hi, &responses(1)]), "immediately after a function call").await;
    refused(&sim, WHOLE, with(&ask(&[&hi]), "stream", true), "Unknown name").await;
}

#[tokio::test]
async fn a_clean_hit_reads_some_hundreds_less_than_the_prompt_and_can_shrink() {
    let sim = Sim::start().await;
    let (mut contents, mut reads) = (vec![said(&filler(5000))], Vec::new());
    assert_eq!(usage(&sim, WHOLE, json!({"contents": contents})).await.cache_read, 0);
    for _ in 0..8 {
        let before = last_usage(&sim).prompt();
        contents.extend([json!({"role": "model", "parts": [{"text": "Yes."}]}), said("more")]);
        let usage = usage(&sim, WHOLE, json!({"contents": contents})).await;
        assert!((270..=900).contains(&(before - usage.cache_read)) && usage.cache_write == 0, "{usage:?}");
        reads.push(usage.cache_read);
    }
    assert!(!reads.is_sorted(), "{reads:?}");

    let short = ask(&[&said(&"xyz ".repeat(3000))]);
    for (path, hits) in [(WHOLE, false), (&WHOLE.replace("3.5", "2.5"), true)] {
        accepted(&sim, path, &short).await;
        assert_eq!(usage(&sim, path, &short).await.cache_read > 0, hits);
    }
}

#[tokio::test]
async fn a_stream_is_events_with_crlf_or_else_an_array() {
    let (sim, body) = (Sim::start().await, ask(&[&said("[[say Seven herons]]")]));
    let stream = accepted(&sim, &format!("{STREAM}?alt=sse"), &body).await;
    assert!(stream.ends_with("}\r\n\r\n"));
    for replies in [events(&stream), reply(&sim, STREAM, &body).await.as_array().unwrap().clone()] {
        let texts =
            replies.iter().map(|it| it["candidates"][0]["content"]["parts"][0]["text"].as_str().unwrap());
        assert_eq!(texts.collect::<String>(), "Seven herons");
        assert_eq!(replies.last().unwrap()["candidates"][0]["finishReason"], "STOP");
    }
}

#[tokio::test]
async fn code_assist_wraps_requests_and_replies() {
    let (sim, inner) = (Sim::start().await, with(&ask(&[&said("hi")]), "session_id", "s"));
    assert!(reply(&sim, "/v1internal:loadCodeAssist", "{}").await["cloudaicompanionProject"].is_string());
    let body = json!({"model": "gemini-3.5-flash", "project": "p", "request": inner});
    let whole = reply(&sim, "/v1internal:generateContent", &body).await;
    let counted = reply(&sim, "/v1internal:countTokens", &body).await["totalTokens"].as_u64().unwrap();
    assert_eq!(whole["response"]["usageMetadata"]["promptTokenCount"], counted);
    refused(
        &sim,
        "/v1internal:generateContent",
        with(&inner, "model", "gemini-3.5-flash"),
        "invalid argument",
    )
    .await;
}

#[tokio::test]
async fn the_key_is_in_a_header_or_the_query() {
    let sim = Sim::start().await;
    sim.revoke("old");
    let post =
        |query| client().post(format!("{}{WHOLE}{query}", sim.url())).body(ask(&[&said("hi")]).to_string());
    assert_eq!(post("?key=new").send().await.unwrap().status(), 200);
    assert_eq!(post("").header("x-goog-api-key", "new").send().await.unwrap().status(), 200);
    let refusal = post("?key=old").send().await.unwrap().text().await.unwrap();
    assert!(refusal.contains("API_KEY_INVALID") && refusal.contains("INVALID_ARGUMENT"), "{refusal}");
}
