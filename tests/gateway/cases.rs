//! The situations in `tests/cases`.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::common::{Gateway, Output, http, serve, within};

/// Plays a case, and gives what its last command printed.
async fn play(name: &str) -> (Gateway, Output) {
    let file = format!("{}/tests/cases/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let case: Value = std::fs::read_to_string(file).unwrap().parse().unwrap();
    let next = Arc::new(Mutex::new(Value::Null));
    let reply = next.clone();
    let mock = serve(async move || {
        let reply = reply.lock().unwrap().clone();
        let Some(events) = reply["events"].as_array() else {
            return axum::Json(&reply["json"]).into_response();
        };
        let text: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        Body::from_stream(stream::iter([Ok::<_, Infallible>(text)]).chain(stream::pending())).into_response()
    });
    let gateway = Gateway::start(&case["config"].as_str().unwrap().replace("$MOCK", &mock.await)).await;
    let (last, steps) = case["steps"].as_array().unwrap().split_last().unwrap();
    for (at, step) in steps.iter().enumerate() {
        *next.lock().unwrap() = step["replies"][0].clone();
        let mut request = http().post(gateway.url.clone() + step["send"]["path"].as_str().unwrap());
        for (name, value) in step["send"]["headers"].as_object().unwrap() {
            request = request.header(name, value.as_str().unwrap());
        }
        let mut response = request.json(&step["send"]["body"]).send().await.unwrap();
        while within(response.chunk()).await.unwrap().is_some() && step["hang_up"] != true {}
        drop(response);
        gateway.rows(at + 1).await;
    }
    let output =
        gateway.run(&Vec::from_iter(last["run"].as_array().unwrap().iter().filter_map(Value::as_str))).await;
    (gateway, output)
}

#[tokio::test]
async fn an_hour_that_was_written_for_five_minutes_lasts_five_minutes() {
    let line = play("cache-lifetime-from-usage").await.1.stdout;
    assert!(line.contains("cache ~4m"), "{line}");
}

#[tokio::test]
async fn a_cancelled_request_is_of_unknown_cost_everywhere() {
    let (gateway, report) = play("cancelled-request").await;
    let total = &report.json()["total"];
    assert_eq!(json!([total["cost_usd"], total["unpriced"], total["unreported"]]), json!([null, 1, 1]));
    for command in [&["report"][..], &["log"], &["status", "--line"]] {
        let shown = gateway.run(command).await.stdout;
        assert!(shown.contains("unpriced") && !shown.contains("prices update"), "{shown}");
    }
}

#[tokio::test]
async fn a_prompt_below_the_minimum_is_no_miss() {
    let total = &play("miss-below-minimum").await.1.json()["total"];
    assert_eq!(json!([total["misses"], total["lost_tokens"], total["lost_usd"]]), json!([0, 0, 0.0]));
}

#[tokio::test]
async fn a_move_to_another_host_names_both() {
    let why = play("miss-openrouter-host").await.1.json();
    assert_eq!(json!([why["cause"], why["place"]]), json!(["host", "from Novita to GMICloud"]));
    assert!(why["remedy"].as_str().unwrap().contains("provider.order"));
}

#[tokio::test]
async fn another_models_answer_is_not_billed_as_claudes_but_takes_the_users_price_for_it() {
    let (gateway, log) = play("price-of-requested-name").await;
    let row = log.json();
    let expected = json!(["Qwen3.6-27B-Q4_K_M.gguf", "claude-opus-4-8", null]);
    assert_eq!(json!([row["model"], row["requested_model"], row["cost_usd"]]), expected);
    gateway.configure("[prices.'local/claude-opus-4-8']\ninput = 1\noutput = 0");
    assert_eq!(gateway.rows(1).await[0]["cost_usd"], 0.1);
}
