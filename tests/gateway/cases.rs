//! The situations in `tests/cases`.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::common::{Gateway, Output, http, serve, within};

/// The requests that the provider has had.
type Requests = Arc<Mutex<Vec<(HeaderMap, Value)>>>;

fn case(name: &str) -> Value {
    let file = format!("{}/tests/cases/{name}.json", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(file).unwrap().parse().unwrap()
}

async fn play(name: &str) -> (Gateway, Output) {
    let (gateway, output, _) = play_case(case(name)).await;
    (gateway, output)
}

fn fits(when: &Value, body: &Value) -> bool {
    let role = body["messages"].as_array().and_then(|messages| messages.last()).map(|last| &last["role"]);
    let all = |list: &str, is_there: bool| {
        when[list]
            .as_array()
            .into_iter()
            .flatten()
            .all(|key| body.get(key.as_str().unwrap()).is_some() == is_there)
    };
    all("has", true) && all("lacks", false) && when.get("last_role").is_none_or(|wanted| Some(wanted) == role)
}

/// Plays a case, and gives what its last command printed.
async fn play_case(case: Value) -> (Gateway, Output, Vec<(HeaderMap, Value)>) {
    let (next, requests) = (Arc::new(Mutex::new(Value::Null)), Requests::default());
    let (replies, seen) = (next.clone(), requests.clone());
    let mock = serve(async move |headers: HeaderMap, axum::Json(body): axum::Json<Value>| {
        let replies = replies.lock().unwrap().clone();
        let reply = replies.as_array().unwrap().iter().find(|reply| fits(&reply["when"], &body)).unwrap();
        seen.lock().unwrap().push((headers, body));
        let Some(events) = reply["events"].as_array() else {
            let status = StatusCode::from_u16(reply["status"].as_u64().unwrap() as u16).unwrap();
            return (status, axum::Json(&reply["json"])).into_response();
        };
        let text: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        let rest = stream::pending().take((reply["stays_open"] == true).into());
        Body::from_stream(stream::iter([Ok::<_, Infallible>(text)]).chain(rest)).into_response()
    });
    let gateway = Gateway::start(&case["config"].as_str().unwrap().replace("$MOCK", &mock.await)).await;
    let (last, steps) = case["steps"].as_array().unwrap().split_last().unwrap();
    for (at, step) in steps.iter().enumerate() {
        *next.lock().unwrap() = step["replies"].clone();
        let mut request = http().post(gateway.url.clone() + step["send"]["path"].as_str().unwrap());
        for (name, value) in step["send"]["headers"].as_object().unwrap() {
            request = request.header(name, value.as_str().unwrap());
        }
        let mut response = request.json(&step["send"]["body"]).send().await.unwrap();
        while within(response.chunk()).await.unwrap().is_some() && step["hang_up"] != true {}
        drop(response);
        gateway.rows(at + 1).await;
    }
    *next.lock().unwrap() = last["replies"].clone();
    let output =
        gateway.run(&Vec::from_iter(last["run"].as_array().unwrap().iter().filter_map(Value::as_str))).await;
    let requests = requests.lock().unwrap().clone();
    (gateway, output, requests)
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
async fn a_delta_that_is_refused_in_unknown_words_is_sent_in_full() {
    let mut case = case("continuation-unknown-refusal");
    case["steps"].as_array_mut().unwrap().push(json!({"run": ["status", "--json"]}));
    let (gateway, status, requests) = play_case(case).await;
    let turns = requests.iter().filter(|(_, body)| body.get("tools").is_some());
    assert_eq!(Vec::from_iter(turns.map(|(_, body)| body["input"].as_array().unwrap().len())), [1, 1, 3]);
    assert_eq!(status.json()["conversations"][0]["continuation"]["retry_outcome"], "succeeded");
    assert_eq!(gateway.rows(5).await[4]["status"], 200);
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

/// What `ask` printed, and the requests that it made.
async fn asked(case: Value) -> (Output, Vec<(HeaderMap, Value)>) {
    let (_, output, requests) = play_case(case).await;
    (output, requests[1..].to_vec())
}

/// The case, with these replies to its question.
fn replying(name: &str, replies: Value) -> Value {
    let mut case = case(name);
    case["steps"][1]["replies"] = replies;
    case
}

#[tokio::test]
async fn paused_code_is_not_resumed() {
    let (output, requests) = asked(case("aside-container")).await;
    output.failed_with("paused at the provider");
    assert_eq!(requests.len(), 0);
}

#[tokio::test]
async fn values_for_one_request_or_one_turn_are_not_copied() {
    let (output, requests) = asked(case("aside-fallback-credit")).await;
    assert_eq!((&output.json()["answer"], requests.len()), (&json!("It is working on dates.rs."), 1));

    let mut on_socket = case("aside-turn-state");
    on_socket["steps"][0]["send"]["body"]["client_metadata"] =
        json!({"x-codex-turn-state": "state", "other": "1"});
    let (headers, body) = &asked(on_socket).await.1[0];
    assert!(!headers.contains_key("x-codex-turn-state") && headers["thread-id"] == headers["session-id"]);
    assert_eq!(
        json!([body["client_metadata"], body["prompt_cache_key"]]),
        json!([{"other": "1"}, "thread-0001"])
    );
}

#[tokio::test]
async fn opaque_reasoning_goes_back_with_its_turn() {
    assert_eq!(
        asked(case("aside-reasoning-opaque")).await.1[0].1["messages"][1]["reasoning_opaque"],
        "SIGNED-1"
    );
}

#[tokio::test]
async fn an_answer_that_is_cut_says_why_and_an_empty_one_fails() {
    let (refused, requests) = asked(case("aside-refused")).await;
    refused.failed_with("the model refused (A safety classifier declined this request.)");
    assert_eq!(requests.len(), 1);
    asked(case("aside-out-of-tokens")).await.0.failed_with("output limit");

    let messages =
        |text: &str, reason| json!({"content": [{"type": "text", "text": text}], "stop_reason": reason});
    let chat = |text: &str, reason| match reason {
        "refusal" => {
            json!({"choices": [{"message": {"content": text, "refusal": "No."}, "finish_reason": "stop"}]})
        }
        _ => json!({"choices": [{"message": {"content": text}, "finish_reason": reason}]}),
    };
    let responses = |text: &str, reason| {
        let mut content = vec![json!({"type": "output_text", "text": text})];
        content.extend((reason == "refusal").then(|| json!({"type": "refusal", "refusal": "No."})));
        let status = if ["refusal", "stop"].contains(&reason) { "completed" } else { "incomplete" };
        let output = [json!({"type": "message", "role": "assistant", "content": content})];
        json!({"status": status, "incomplete_details": {"reason": reason}, "output": output})
    };
    let (limit, filter, refusal) = (Some("output limit"), Some("content filter"), Some("refused"));
    type Reply = fn(&str, &'static str) -> Value;
    let apis: [(_, Reply, _); 3] = [
        (
            "aside-refused",
            messages,
            [("max_tokens", limit), ("pause_turn", Some("paused")), ("refusal", refusal), ("end_turn", None)],
        ),
        (
            "aside-quota",
            chat,
            [("length", limit), ("content_filter", filter), ("refusal", refusal), ("stop", None)],
        ),
        (
            "aside-turn-state",
            responses,
            [("max_output_tokens", limit), ("content_filter", filter), ("refusal", refusal), ("stop", None)],
        ),
    ];
    for (name, reply, endings) in apis {
        for (reason, words) in endings {
            let with = |text| replying(name, json!([{"status": 200, "json": reply(text, reason)}]));
            asked(with("")).await.0.failed_with(words.unwrap_or("empty"));
            let answer = asked(with("It began")).await.0.json();
            assert_eq!((&answer["answer"], answer["cut"].is_null()), (&json!("It began"), words.is_none()));
            assert!(
                answer["cut"].as_str().unwrap_or_default().contains(words.unwrap_or_default()),
                "{answer}"
            );
        }
    }
}

#[tokio::test]
async fn an_exhausted_account_is_asked_once_however_it_is_worded() {
    let (output, requests) = asked(case("aside-quota")).await;
    output.failed_with("insufficient balance");
    assert_eq!(requests.len(), 1);
    for (status, code, message) in [
        (429, "1113", "余额不足或无可用资源包,请充值。"),
        (429, "rate_limit_error", "You have reached your weekly limit."),
        (429, "e17", "Ihr Guthaben ist aufgebraucht."),
        (503, "server_error", "The key's budget has been exceeded."),
        (402, "error", "Pay up."),
    ] {
        let reply = json!([{"status": status, "json": {"error": {"code": code, "message": message}}}]);
        let (output, requests) = asked(replying("aside-quota", reply)).await;
        output.failed_with(message);
        assert_eq!(
            (requests.len(), output.stderr.to_lowercase().contains("ask again")),
            (1, false),
            "{message}"
        );
    }
}

#[tokio::test]
async fn the_question_travels_in_a_result_where_a_user_message_would_lose_the_cache_or_be_refused() {
    let name = "aside-template-drops-reasoning";
    let answer = asked(case(name)).await.0.json();
    assert_eq!(json!([answer["usage"]["cache_read"], answer["cacheable"]]), json!([60_000, 60_000]));

    let refusal =
        json!({"when": {"last_role": "user"}, "status": 400, "json": {"error": "Unexpected role."}});
    let mut refusing = replying(name, json!([refusal, case(name)["steps"][1]["replies"][1]]));
    for (model, roles) in [("devstral-2", vec!["tool"]), ("gpt-5.4", vec!["user", "tool"])] {
        refusing["steps"][0]["send"]["body"]["model"] = model.into();
        let (output, requests) = asked(refusing.clone()).await;
        let last = |(_, body): &(_, Value)| body["messages"].as_array().unwrap().last().unwrap().clone();
        assert_eq!(Vec::from_iter(requests.iter().map(|it| last(it)["role"].clone())), roles);
        assert!(last(requests.last().unwrap())["content"].as_str().unwrap().ends_with("working on?"));
        assert_eq!(output.json()["answer"], "It is working on dates.rs.");
    }
}
