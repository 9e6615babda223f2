//! What a team's tools make of the gateway's figures: OpenTelemetry's own definitions, and a real Prometheus.

#[path = "../common/mod.rs"]
mod common;

use std::process::Stdio;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use common::dialogue::Dialogue;
use common::{Gateway, Output, eventually, http, route, serve};
use serde_json::{Map, Value, json};
use sidewire_sim::{Api, Sim};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// A billed turn, a miss, a refusal, and a subscription's turn. Returns their rows.
async fn traffic(sim: &Sim, gateway: &Gateway) -> Vec<Value> {
    let mut agent = Dialogue::with_system(gateway, Api::Messages, "private words")
        .header("x-claude-code-session-id", "s1");
    agent.say("private question").await;
    agent.fields["tools"][0]["name"] = "private_tool".into();
    agent.say("another").await;
    agent.clone().header("authorization", "").push_user("refused").send().await;
    sim.configure(|options| options.subscription = Some(Default::default()));
    agent
        .header("authorization", "Bearer sk-ant-oat01-x")
        .header("x-claude-code-session-id", "s2")
        .say("more")
        .await;
    gateway.rows(4).await
}

async fn piped(command: &mut Command, input: &[u8]) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    Output::of(child).await
}

/// JSON has 64-bit integers as strings.
fn attributes(holder: &Value) -> Value {
    let plain = |attribute: &Value| {
        let (kind, value) = attribute["value"].as_object().unwrap().iter().next().unwrap();
        let value = if kind == "intValue" { value.as_str().unwrap().parse().unwrap() } else { value.clone() };
        (attribute["key"].as_str().unwrap().to_owned(), value)
    };
    holder["attributes"].as_array().unwrap().iter().map(plain).collect::<Map<_, _>>().into()
}

#[tokio::test]
#[ignore = "needs Python with opentelemetry-proto"]
async fn each_request_is_a_span_in_the_gen_ai_conventions_with_none_of_its_text() {
    let (sim, bodies) = (Sim::start().await, Arc::new(Mutex::new(Vec::new())));
    let kept = bodies.clone();
    let collector = serve(async move |body: Bytes| kept.lock().unwrap().extend(body)).await;
    let config = format!("[opentelemetry]\nendpoint = '{collector}'\nresource = {{ 'host.name' = 'desk' }}");
    let gateway = Gateway::start(&(route(&sim.url()) + &config)).await;
    let rows = traffic(&sim, &gateway).await;
    gateway.run(&["stop"]).await;

    // Messages that are joined decode as one, with their lists joined.
    let bodies = bodies.lock().unwrap().clone();
    assert!(["private", "sk-"].iter().all(|text| !String::from_utf8_lossy(&bodies).contains(text)));
    let decoder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dashboards/decode.py");
    let export = piped(Command::new("python").arg(decoder), &bodies).await.json();
    let batches = export["resourceSpans"].as_array().unwrap();
    let resource = attributes(&batches[0]["resource"]);
    assert_eq!(json!([resource["service.name"], resource["host.name"]]), json!(["sidewire", "desk"]));
    let spans: Vec<&Value> =
        batches.iter().flat_map(|it| it["scopeSpans"][0]["spans"].as_array().unwrap()).collect();
    assert_eq!(spans.len(), rows.len());
    for (span, row) in spans.iter().zip(&rows) {
        assert_eq!(
            json!([span["name"], span["kind"]]),
            json!(["chat claude-sonnet-5-5", "SPAN_KIND_CLIENT"])
        );
        let (found, usage) = (attributes(span), &row["usage"]);
        let prompt: Option<u64> =
            ["input", "cache_read", "cache_write"].iter().map(|kind| usage[kind].as_u64()).sum();
        let dollars =
            if row["subscription"].is_null() { "sidewire.cost_usd" } else { "sidewire.subscription_usd" };
        for (key, expected) in [
            ("gen_ai.operation.name", &json!("chat")),
            ("gen_ai.provider.name", &json!("up")),
            ("gen_ai.request.model", &row["model"]),
            ("gen_ai.conversation.id", &row["session"]),
            ("gen_ai.usage.input_tokens", &json!(prompt)),
            ("gen_ai.usage.output_tokens", &usage["output"]),
            ("gen_ai.usage.cache_read.input_tokens", &usage["cache_read"]),
            ("gen_ai.usage.cache_creation.input_tokens", &usage["cache_write"]),
            ("error.type", &row["error"]),
            ("sidewire.miss.cause", &row["miss"]["cause"]),
            (dollars, &row["cost_usd"]),
        ] {
            assert_eq!(&found[key], expected, "{key} in {found}");
        }
    }
    assert_eq!(spans[2]["status"]["code"], "STATUS_CODE_ERROR");
    assert!(rows[1]["miss"].is_object() && attributes(spans[3])["sidewire.cost_usd"].is_null());
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn prometheus_scrapes_the_ledgers_figures() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let rows = traffic(&sim, &gateway).await;
    let job = json!({"job_name": "sidewire", "scrape_interval": "200ms", "metrics_path": "/_sidewire/v1/metrics",
        "authorization": {"credentials": gateway.client().endpoint().token},
        "static_configs": [{"targets": [gateway.url.trim_start_matches("http://")]}]});
    std::fs::write(gateway.file("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("prometheus");
    command.arg(format!("--web.listen-address={address}")).current_dir(gateway.home());
    let _prometheus = command.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let query = async |query: &str| {
        let request = http().get(format!("http://{address}/api/v1/query")).query(&[("query", query)]);
        let answer: Value = request.send().await.ok()?.json().await.ok()?;
        answer["data"]["result"][0]["value"][1].as_str()?.parse::<f64>().ok()
    };
    let sum =
        |rows: &[Value], pointer| rows.iter().filter_map(|row| row.pointer(pointer)?.as_f64()).sum::<f64>();
    for (asked, expected) in [
        ("up", 1.0),
        ("sum(sidewire_requests_total)", 4.0),
        ("sum(sidewire_cost_usd_total)", sum(&rows[..3], "/cost_usd")),
        ("sum(sidewire_subscription_usd_total)", sum(&rows[3..], "/cost_usd")),
        ("sum(sidewire_tokens_total{kind='cache_write'})", sum(&rows, "/usage/cache_write")),
        ("sum(sidewire_lost_usd_total{cause='tools_added'})", sum(&rows[..3], "/miss/lost_usd")),
        ("sidewire_quota_used_ratio{window='5h'}", sum(&rows, "/quota/windows/0/used")),
        ("count(sidewire_quota_reset_timestamp_seconds > time())", 2.0),
    ] {
        let found = eventually(async || query(asked).await).await;
        assert!((found - expected).abs() < 1e-9, "{asked} is {found}, not {expected}");
    }
}
