//! Asides, misses and the live checks against a real prefix cache: llama.cpp's server with a small model. `.ci/run llama` runs this.

mod common;
#[path = "agents/user.rs"]
mod user;

use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use common::{eventually, http};
use serde_json::{Value, json};
use tokio::process::Child;
use user::{User, require_isolation};

/// A few hundred tokens: prefill is slow on two cores.
fn system() -> String {
    (1..=30).map(|shelf| format!("Shelf {shelf} holds {} jars of honey. ", shelf * 7)).collect()
}

const TASK: &str = "How many jars are on shelf 2?";

async fn llama_server(user: &User, http: &reqwest::Client, args: &[&str]) -> (Child, String) {
    require_isolation();
    let model = std::env::var("SIDEWIRE_TEST_MODEL").expect("SIDEWIRE_TEST_MODEL names a GGUF file");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = user.command("llama-server", &["-m", &model, "--host", "127.0.0.1", "--port", &port]);
    command.args("-c 4096 -np 1 -t 1 --offline --no-ui".split(' ')).args(args).stderr(Stdio::null());
    let mut server = command.spawn().expect("llama-server is on PATH");
    let url = format!("http://127.0.0.1:{port}");
    eventually(async || {
        assert_eq!(server.try_wait().unwrap(), None, "llama-server ended");
        http.get(format!("{url}/health")).send().await.ok()?.error_for_status().ok()
    })
    .await;
    (server, url)
}

/// The server, and the URL of a route to it.
async fn behind_gateway(user: &User, http: &reqwest::Client, args: &[&str]) -> (Child, String) {
    let (server, url) = llama_server(user, http, args).await;
    user.write("sidewire/config.toml", format!("[routes.llama]\nurl = \"{url}\""));
    (server, format!("{}/llama", user.json(&["start"]).await[0]["url"].as_str().unwrap()))
}

fn prompt_tokens(usage: &Value) -> u64 {
    ["input", "cache_read", "cache_write"].iter().map(|part| usage[part].as_u64().unwrap()).sum()
}

async fn an_aside_reads_the_main_request(path: &str, mut body: Value) {
    let (user, http) = (User::new(), http());
    let (_server, url) = behind_gateway(&user, &http, &[]).await;

    body["model"] = "smollm2".into();
    body["stream"] = true.into();
    body["temperature"] = 0.into();
    let request = http.post(format!("{url}{path}")).json(&body);
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
    let main = eventually(async || user.json(&["log"]).await.pop()).await;
    let total = prompt_tokens(&main["usage"]);
    assert!(total > 300 && main["usage"]["cache_read"] == 0, "the main request is cold: {main}");

    let aside = user.json(&["ask", "And on shelf 3?"]).await.remove(0);
    let read = aside["usage"]["cache_read"].as_u64().unwrap();
    println!("{path}: the main request had {total} tokens, and the aside read {read}");
    assert_eq!(aside["tier"], "exact");
    assert_ne!(aside["answer"], "");
    assert!(read * 100 >= total * 98, "read {read} of {total}");
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/run llama"]
async fn an_aside_reads_98_percent_on_messages() {
    let messages = json!([{ "role": "user", "content": TASK }]);
    let body = json!({ "max_tokens": 32, "system": system(), "messages": messages });
    an_aside_reads_the_main_request("/v1/messages", body).await;
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/run llama"]
async fn an_aside_reads_98_percent_on_responses() {
    let input = json!([{ "role": "user", "content": TASK }]);
    let body = json!({ "max_output_tokens": 32, "instructions": system(), "input": input });
    an_aside_reads_the_main_request("/v1/responses", body).await;
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/run llama"]
async fn an_aside_reads_98_percent_on_chat_completions() {
    let messages = json!([{ "role": "system", "content": system() }, { "role": "user", "content": TASK }]);
    let body = json!({ "max_tokens": 32, "stream_options": { "include_usage": true }, "messages": messages });
    an_aside_reads_the_main_request("/v1/chat/completions", body).await;
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/run llama"]
async fn an_edit_in_the_middle_of_a_history_is_located() {
    let (user, http) = (User::new(), http());
    let (_server, url) = behind_gateway(&user, &http, &[]).await;
    let said = |turn: usize| {
        let words = format!("Note {turn}: {}", "the bees are out on the heather. ".repeat(6));
        json!({ "role": if turn.is_multiple_of(2) { "user" } else { "assistant" }, "content": words })
    };
    let mut messages = Vec::new();
    for (length, edits) in [(9, false), (11, false), (13, true)] {
        messages.extend((messages.len()..length).map(said));
        if edits {
            messages[4]["content"] = messages[4]["content"].as_str().unwrap().replace("bees", "wasps").into();
        }
        let body = json!({ "model": "smollm2", "max_tokens": 1, "messages": messages });
        let request = http.post(format!("{url}/v1/chat/completions")).json(&body);
        request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
    }
    let rows = eventually(async || Some(user.json(&["log"]).await).filter(|rows| rows.len() == 3)).await;
    let why = user.json(&["why"]).await.remove(0);
    println!("{why}");
    assert_eq!(
        json!([rows[1]["miss"], why["request"], why["section"], why["index"]]),
        json!([null, 3, "history", 4])
    );
    assert_eq!(why["cause"], "replay");
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/run llama"]
async fn an_aside_in_a_tool_loop_reads_95_percent_with_a_template_that_drops_reasoning() {
    let (user, http) = (User::new(), http());
    let template = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llama/drops_reasoning.jinja");
    let (_server, url) = behind_gateway(&user, &http, &["--jinja", "--chat-template-file", template]).await;
    let call = json!({"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let tool = json!({"name": "look", "parameters": {"type": "object", "properties": {}, "additionalProperties": false}});
    // So small a model calls a tool only if it must, and at once only if it has no other word.
    let mut body = json!({
        "model": "smollm2", "temperature": 0, "max_tokens": 200, "tool_choice": "required", "parallel_tool_calls": false,
        "tools": [{"type": "function", "function": tool}],
        "messages": [
            {"role": "user", "content": TASK},
            {"role": "assistant", "reasoning_content": "I have to look at the shelves.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": system()},
        ],
    });
    let send = async |body: &Value| {
        let response = http.post(format!("{url}/v1/chat/completions")).json(body).send().await.unwrap();
        response.json::<Value>().await.unwrap()
    };
    let main = send(&body).await;
    assert!(main["choices"][0]["message"]["tool_calls"].is_array(), "{main}");
    let total = main["usage"]["prompt_tokens"].as_u64().unwrap();

    let ask = user.sidewire(&["ask", "And on shelf 3?"]).stderr(Stdio::null()).spawn().unwrap();
    let aside = eventually(async || user.json(&["log"]).await.into_iter().nth(1)).await;
    drop(ask);
    body["messages"].as_array_mut().unwrap().push(json!({"role": "user", "content": "And on shelf 3?"}));
    body["max_tokens"] = 1.into();
    let as_message = send(&body).await["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap();
    let read = aside["usage"]["cache_read"].as_u64().unwrap();
    println!("of {total} tokens the aside read {read}, and a user message {as_message}");
    assert!(read * 100 >= total * 95 && as_message * 2 < total);
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/run llama"]
async fn the_live_checks_find_a_cache_that_holds_and_no_feature_of_a_hosted_provider() {
    let user = User::new();
    // So small a model rambles, which takes minutes.
    let (_server, url) = llama_server(&user, &http(), &["--grammar", r#"root ::= "OK, OK, OK""#]).await;
    let prices = "prices.smollm2 = { input = 0, output = 0, cache_read = 0 }";
    user.write("sidewire/config.toml", format!("routes.llama.url = '{url}'\n{prices}"));
    let args = "doctor --live --route llama --model smollm2 --api responses --yes --allow-storage --json";
    let mut doctor = user.sidewire(&Vec::from_iter(args.split(' ')));
    let output = tokio::time::timeout(Duration::from_mins(4), doctor.output()).await.unwrap().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{report:#}");
    let with = |verdict: &str| {
        let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] == verdict);
        Vec::from_iter(checks.map(|check| check["name"].as_str().unwrap())).join(" ")
    };
    assert_eq!(with("holds"), "usage price cache_read idle_aside mid_turn_aside miss keep_warm");
    assert_eq!(
        with("not_offered"),
        "cache_write socket_continuation stored_continuation compaction recall search"
    );
    assert!(output.status.success());
}
