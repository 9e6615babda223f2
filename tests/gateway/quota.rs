//! `quota` against a simulator that meters by weights of its own, and a subscription's dollars.

use std::collections::BTreeMap;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use sidewire_sim::{Api, Sim, Subscription, Turn};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, within};
use crate::misses::change_the_day;

const LOGIN: &str = "Bearer sk-ant-oat01-made-up";

async fn metered(subscription: Subscription) -> (Sim, Gateway) {
    let sim = Sim::start().await;
    sim.configure(|options| (options.subscription, options.websockets) = (Some(subscription), true));
    let gateway = Gateway::to(&sim.url()).await;
    (sim, gateway)
}

/// The largest error in the shares of the sessions, that of other clients, and that of misses, in points of the window.
async fn errors(seed: u64, subscription: Subscription) -> [f64; 3] {
    let (sim, gateway) = metered(subscription.clone()).await;
    sim.script(|prompt| Turn::text("word ".repeat(if prompt.model.contains("opus") { 500 } else { 40 })));
    let session = |name: &str, model: &str| {
        let mut agent = Dialogue::with_system(&gateway, Api::Messages, &format!("{name} Monday"));
        agent.fields["model"] = model.into();
        agent.header("authorization", LOGIN).header("x-claude-code-session-id", name)
    };
    let mut agents = [
        ("a", "claude-opus-5-6"),
        ("b", "claude-sonnet-5-6"),
        ("c", "claude-sonnet-5-6"),
        ("d", "claude-haiku-4-5"),
    ]
    .map(|(name, model)| session(name, model));
    let mut elsewhere = session("elsewhere", "claude-opus-5-6");
    elsewhere.url = format!("{}/v1/messages", sim.url());
    let mut state = seed;
    let mut random = |below: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 33) % below) as usize
    };
    for turn in 0..80 {
        if [0, 30, 55].contains(&turn) {
            elsewhere.clone().say(&format!("{turn} {}", "text ".repeat(4000 + random(4000)))).await;
        }
        let at = random(4);
        if turn == 40 {
            agents.iter_mut().for_each(change_the_day);
        }
        agents[at].say(&"text ".repeat(random([300, 1500, 200, 1500][at]) + 1)).await;
    }
    let (exchanges, rows) = (sim.exchanges(), gateway.rows(80).await);
    let name = |exchange: &sidewire_sim::Exchange| {
        exchange.headers["x-claude-code-session-id"].to_str().unwrap().to_owned()
    };
    let mut truth = BTreeMap::<String, f64>::new();
    exchanges.iter().for_each(|exchange| *truth.entry(name(exchange)).or_default() += exchange.quota);
    let missed = exchanges.iter().filter(|it| name(it) != "elsewhere").zip(&rows).map(|(exchange, row)| {
        let (usage, [input, read, write, output]) = (exchange.usage.unwrap(), subscription.weights);
        let units =
            usage.input as f64 * input + usage.cache_read as f64 * read + usage.cache_write as f64 * write;
        let lost = row["miss"]["lost_tokens"].as_f64().unwrap_or(0.0) * (write - read);
        exchange.quota * lost / (units + usage.output as f64 * output)
    });

    let window = &gateway.run(&["quota", "--json", "--window", "5H"]).await.json()["windows"][0];
    let share = |value: &Value| value.as_f64().unwrap();
    for split in ["sessions", "projects", "models", "purposes"] {
        let ours: f64 = window[split].as_array().unwrap().iter().map(|group| share(&group["used"])).sum();
        assert!((ours + share(&window["others"]) - share(&window["used"])).abs() < 1e-9, "{window}");
    }
    let sessions = window["sessions"].as_array().unwrap();
    assert!(sessions.len() == 4 && share(&window["used"]) > 0.4, "{window}");
    let error = |it: &Value| (share(&it["used"]) - truth[it["key"].as_str().unwrap()]).abs();
    let others = (share(&window["others"]) - truth["elsewhere"]).abs();
    [
        sessions.iter().map(error).fold(0.0, f64::max),
        others,
        (share(&window["misses"]) - missed.sum::<f64>()).abs(),
    ]
    .map(|error| error * 100.0)
}

#[tokio::test]
async fn shares_are_close_to_what_the_provider_metered_whatever_its_weights() {
    let usual = Subscription { limits: [8e5, 8e6], ..Subscription::default() };
    let plans = [
        usual.clone(),
        Subscription { counts_at_once: true, ..usual.clone() },
        Subscription { step: 0.001, ..usual.clone() },
        Subscription { weights: [1.0, 0.0, 2.0, 1.0], models: vec![("opus", 5.0)], ..usual.clone() },
        Subscription { weights: [1.0, 0.3, 1.0, 4.0], models: vec![], ..usual },
    ];
    for (seed, plan) in (1..).zip(plans) {
        let found = errors(seed, plan).await;
        println!("plan {seed}: sessions, others and misses are off by {found:.1?} points");
        assert!(found.iter().all(|error| *error < 5.0), "plan {seed}: {found:?}");
    }
}

#[tokio::test]
async fn a_subscriptions_windows_are_shown_also_after_a_restart_and_its_dollars_stay_apart() {
    let (sim, mut gateway) =
        metered(Subscription { limits: [2e4, 2e5], counts_at_once: true, ..Default::default() }).await;
    assert!(gateway.run(&["quota"]).await.stdout.contains("No current quota"));
    Dialogue::new(&gateway, Api::Messages).header("authorization", LOGIN).say("one").await;
    let used = format!("5h {}% (resets ", (sim.exchanges()[0].quota * 100.0).floor());
    let line = gateway.run(&["status", "--line"]).await.stdout;
    assert!(line.contains(" at API prices · ") && line.contains(&used) && line.contains("7d "), "{line}");
    let page = gateway.run(&["report", "--html"]).await.stdout;
    assert!(page.contains("Claude, 5h window") && page.contains("At API prices") && !page.contains("Spent"));
    assert!(gateway.run(&["quota"]).await.stdout.contains("Shares are estimates"));
    gateway.run(&["quota", "--window", "1h"]).await.failed_with("there are 5h, 7d");

    sim.configure(|options| options.subscription = None);
    Dialogue::new(&gateway, Api::Responses).say("one").await;
    let (rows, total) =
        (gateway.rows(2).await, gateway.run(&["report", "--json"]).await.json()["total"].take());
    assert_eq!(
        json!([total["subscription"]["cost_usd"], total["cost_usd"]]),
        json!([rows[0]["cost_usd"], rows[1]["cost_usd"]])
    );
    assert_eq!(total["requests"], 2);
    let metrics = gateway.run(&["metrics"]).await.stdout;
    let series = |name| metrics.lines().filter(|line| line.starts_with(name)).count();
    assert_eq!(
        ["sidewire_cost_usd_total", "sidewire_subscription_usd_total", "sidewire_quota_used_ratio"]
            .map(series),
        [1, 1, 2]
    );

    gateway.run(&["stop"]).await;
    gateway.serve(&[]).await;
    let status = gateway.run(&["status"]).await.stdout;
    assert!(status.contains("Claude quota") && status.contains(&used), "{status}");
}

#[tokio::test]
async fn chatgpts_quota_comes_from_headers_and_from_a_sockets_events_for_each_account() {
    let (sim, gateway) =
        metered(Subscription { limits: [2e4, 2e5], counts_at_once: true, ..Default::default() }).await;
    let mut agent = Dialogue::new(&gateway, Api::Responses).header("chatgpt-account-id", "first-account");
    agent.say("one").await;
    let mut upgrade = agent.url.replace("http", "ws").into_client_request().unwrap();
    upgrade.headers_mut().insert("authorization", "Bearer another".parse().unwrap());
    upgrade.headers_mut().insert("chatgpt-account-id", "second-account".parse().unwrap());
    let stream = tokio::net::TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
    let (mut socket, _) = tokio_tungstenite::client_async(upgrade, stream).await.unwrap();
    let create = json!({"type": "response.create", "model": "gpt-6.3-astra", "store": false, "input": "text ".repeat(2000)});
    socket.send(Message::text(create.to_string())).await.unwrap();
    while !within(socket.next()).await.unwrap().unwrap().to_string().contains("response.completed") {}

    let metered = sim.exchanges().into_iter().filter(|exchange| exchange.usage.is_some());
    for (row, exchange) in gateway.rows(2).await.iter().zip(metered) {
        let window = &row["quota"]["windows"][0];
        assert_eq!(json!([row["subscription"], window["name"]]), json!(["ChatGPT", "5h"]));
        assert_eq!(window["used"], (exchange.quota * 100.0).floor() / 100.0);
        assert!(!row.to_string().contains("-account"));
    }
    assert_eq!(gateway.status().await["quota"].as_array().unwrap().len(), 2);
    assert_eq!(gateway.run(&["quota", "--json"]).await.json()["windows"].as_array().unwrap().len(), 4);
}
