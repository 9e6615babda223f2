//! Bedrock, Claude on Vertex, Azure and Copilot.

mod common;

use std::time::Duration;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::{AWS_ACCESS_KEY, Sim, Turn, sign};

const VERTEX: &str = "/v1/projects/p/locations/global/publishers/anthropic/models";

fn bedrock(verb: &str) -> String {
    format!("/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/{verb}")
}

fn hosted(version: &str) -> Value {
    json!({"anthropic_version": version, "max_tokens": 100, "messages": [user("hi")]})
}

fn hi() -> Value {
    user(json!([{"text": "hi"}]))
}

fn point(ttl: &str) -> Value {
    json!({"cachePoint": {"type": "default", "ttl": ttl}})
}

#[tokio::test]
async fn claude_in_a_cloud_has_its_model_in_the_path_and_its_version_in_the_body() {
    let sim = Sim::start().await;
    let vertex = format!("{VERTEX}/claude-sonnet-4-5@20250929:rawPredict");
    for (path, version) in [(vertex, "vertex-2023-10-16"), (bedrock("invoke"), "bedrock-2023-05-31")] {
        let body = hosted(version);
        assert_eq!(reply(&sim, &path, &body).await["model"], "claude-sonnet-4-5-20250929");
        refused(&sim, &path, with(&body, "model", CLAUDE), "model: Extra inputs").await;
        accepted(&sim, &path, hosted("2026-10-21")).await;
        refused(&sim, &path, hosted("2023-06-01"), "Invalid API version").await;
        let edits = with(&body, "context_management", json!({}));
        refused(&sim, &path, &edits, "context_management: Extra inputs").await;
        accepted(&sim, &path, with(&edits, "anthropic_beta", ["context-management-2025-06-27"])).await;
    }
    refused(&sim, &bedrock("invoke"), with(&hosted("bedrock-2023-05-31"), "stream", true), "stream: Extra")
        .await;
    let counted = with(&hosted("vertex-2023-10-16"), "model", CLAUDE);
    let count = reply(&sim, &format!("{VERTEX}/count-tokens:rawPredict"), counted).await;
    assert_eq!(count["input_tokens"], sim.exchanges()[0].usage.unwrap().prompt());
}

#[tokio::test]
async fn bedrock_names_an_error_in_a_header_or_a_frame() {
    let (sim, body) = (Sim::start().await, hosted("bedrock-2023-05-31"));
    let path = bedrock("invoke-with-response-stream");
    sim.script(|_| Turn::error(429, "rate_limit_error", "Slow down."));
    let response = request(&sim, "key", &path, &body).send().await.unwrap();
    assert!(response.headers()["x-amzn-errortype"].as_bytes().starts_with(b"ThrottlingException:"));
    sim.script(|_| Turn::stream_error("ThrottlingException", "Slow down."));
    assert_eq!(
        framed(&sim, &path, &body).await,
        [("throttlingException".into(), json!({"message": "Slow down."}))]
    );
}

#[tokio::test]
async fn a_cache_point_has_a_lifetime_a_look_back_and_a_limit() {
    let (sim, path) = (Sim::start().await, bedrock("converse"));
    let body = |further: usize| {
        let content = [vec![json!({"text": "hi"}); 1 + further], vec![point("5m")]].concat();
        json!({"system": [{"text": filler(2000)}, point("1h")], "messages": [user(content)]})
    };
    let first = reply(&sim, &path, body(0)).await["usage"].clone();
    let (long, short) = (&first["cacheDetails"][0], &first["cacheDetails"][1]);
    assert_eq!([&long["ttl"], &short["ttl"]], ["1h", "5m"]);
    assert_eq!(usage(&sim, &path, body(3)).await.cache_read, first["cacheWriteInputTokens"]);
    assert_eq!(usage(&sim, &path, body(30)).await.cache_read, long["inputTokens"]);
    sim.advance(Duration::from_mins(6));
    assert_eq!(usage(&sim, &path, body(30)).await.cache_read, long["inputTokens"]);

    let five = vec![[json!({"text": "hi"}), point("5m")]; 5].concat();
    refused(&sim, &path, json!({"messages": [user(five)]}), "A maximum of 4").await;
}

#[tokio::test]
async fn converse_checks_tools_roles_text_and_reasoning() {
    let (sim, path) = (Sim::start().await, bedrock("converse"));
    sim.script(|_| Turn::call("read", "{}").with_thinking("A look first."));
    let config = json!({"tools": [{"toolSpec": {"name": "read", "inputSchema": {"json": {}}}}]});
    let ask = |messages: &[&Value]| json!({"toolConfig": config, "messages": messages});
    let mut call = reply(&sim, &path, ask(&[&hi()])).await["output"]["message"].clone();
    let id = &call["content"][1]["toolUse"]["toolUseId"];
    let result = user(json!([{"toolResult": {"toolUseId": id, "content": [{"text": "done"}]}}]));
    let whole = ask(&[&hi(), &call, &result]);
    let names: Vec<_> =
        framed(&sim, &bedrock("converse-stream"), &whole).await.into_iter().map(|it| it.0).collect();
    assert_eq!(names[names.len() - 2..], ["messageStop", "metadata"]);

    refused(&sim, &path, with(&whole, "toolConfig", Value::Null), "toolConfig field must be defined").await;
    refused(&sim, &path, ask(&[&hi(), &call, &hi()]), "Expected toolResult blocks").await;
    refused(&sim, &path, ask(&[&hi(), &hi()]), "must alternate").await;
    refused(&sim, &path, ask(&[&user(json!([{"text": " "}]))]), "is blank").await;
    refused(
        &sim,
        &path,
        ask(&[&user([marked("hi", "5m")]), &call, &user([tool_result("a")])]),
        "must set one",
    )
    .await;
    call["content"][0]["reasoningContent"]["reasoningText"]["text"] = "Edited.".into();
    refused(&sim, &path, ask(&[&hi(), &call, &result]), "Invalid `signature`").await;
}

#[tokio::test]
async fn a_signature_covers_the_host_path_query_headers_and_body() {
    let sim = Sim::start().await;
    let (url, body) = (sim.url() + &bedrock("converse?a=1"), json!({"messages": [hi()]}).to_string());
    let post = |to: &str, text: &str| client().post(to).headers(sign(&url, &body)).body(text.to_owned());
    assert_eq!(post(&url, &body).header("x-unsigned", "1").send().await.unwrap().status(), 200);
    let changed = [
        post(&url, &body).header("host", "localhost"),
        post(&url.replace("%3A", ":"), &body),
        post(&url.replace("a=1", "a=2"), &body),
        post(&url, &body).header("x-amz-date", "20260102T000000Z"),
        post(&url, &body.replace("hi", "ho")),
    ];
    for request in changed {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 403);
        assert!(response.headers()["x-amzn-errortype"].as_bytes().starts_with(b"InvalidSignatureException:"));
    }
    sim.revoke(AWS_ACCESS_KEY);
    assert_eq!(post(&url, &body).send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn azure_names_the_model_of_a_deployment_after_a_chunk_without_one() {
    let sim = Sim::start().await;
    sim.configure(|options| _ = options.deployments.insert("mine".into(), "gpt-5.5".into()));
    let request = client().post(sim.url() + "/openai/deployments/mine/chat/completions?api-version=1");
    let body = json!({"messages": [user("hi")], "stream": true}).to_string();
    let chunks =
        events(&request.header("api-key", "key").body(body).send().await.unwrap().text().await.unwrap());
    assert_eq!([&chunks[0]["model"], &chunks[1]["model"]], ["", "gpt-5.5"]);
}

#[tokio::test]
async fn copilot_states_the_cost_beside_the_usage_on_every_api() {
    let sim = Sim::start().await;
    sim.configure(|options| options.copilot = true);
    let responses = json!({"model": "gpt-5.5", "input": "hi"});
    for (path, body) in
        [(MESSAGES, claude([user("hi")])), (CHAT, claude([user("hi")])), (RESPONSES, responses)]
    {
        let streamed = events(&accepted(&sim, path, with(&body, "stream", true)).await);
        let last = streamed.iter().rfind(|it| it["usage"].is_object() || it["response"]["usage"].is_object());
        let cost = last_usage(&sim).input * 175_000 + last_usage(&sim).output * 1_400_000;
        for holder in [last.unwrap(), &reply(&sim, path, &body).await] {
            assert_eq!(holder["copilot_usage"]["total_nano_aiu"], cost, "{path}");
        }
    }
}
