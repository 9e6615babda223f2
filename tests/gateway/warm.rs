//! Keep-warm, on a route whose entries are said to last five seconds.

use std::time::Duration;

use serde_json::{Value, json};
use sidewire_api::Launch;
use sidewire_os::signal::Signal;
use sidewire_sim::{Api, Sim, Turn};

use crate::common::dialogue::{APIS, Dialogue};
use crate::common::{Gateway, eventually, route};

async fn set_up(api: Api, config: &str) -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    let gateway =
        Gateway::start(&format!("{}cache_lifetime = '5s'\n[keep_warm]\n{config}", route(&sim.url()))).await;
    let agent = Dialogue::new(&gateway, api).header("x-opencode-session-id", "s1");
    (sim, gateway, agent)
}

async fn stopped(gateway: &Gateway) -> String {
    eventually(async || {
        let state = gateway.client().status().await.unwrap().conversations.remove(0).account.warm;
        Some(state?.strip_prefix("stopped: ")?.to_owned())
    })
    .await
}

#[tokio::test]
async fn a_refresh_is_the_real_request_with_least_output_and_reads_the_entry_until_a_cap() {
    futures_util::future::join_all(APIS.map(async |api| {
        let (sim, gateway, mut agent) = set_up(api, "enabled = true\nmax_time = '6s'").await;
        agent.say("one").await;
        assert_eq!(stopped(&gateway).await, "the cap on time is reached");
        let [main, refresh] = &sim.exchanges()[..] else { panic!() };
        let mut expected = main.json();
        match api {
            Api::Messages => {
                (expected["max_tokens"], _) = (0.into(), expected.as_object_mut().unwrap().remove("stream"))
            }
            Api::Responses => {
                (expected["max_output_tokens"], expected["prompt_cache_options"]) =
                    (16.into(), json!({"prewarm": true}))
            }
            Api::Chat => expected["max_tokens"] = 1.into(),
        }
        assert_eq!(refresh.json(), expected);
        assert!(refresh.usage.unwrap().cache_read + 64 > main.usage.unwrap().prompt());
        assert_eq!(gateway.rows(2).await[1]["purpose"], "warm");
    }))
    .await;
}

#[tokio::test]
async fn it_is_off_until_asked_for_and_its_default_cap_is_below_the_cost_of_going_cold() {
    let (sim, gateway, mut agent) = set_up(Api::Messages, "").await;
    // With reads this dear, one refresh fits the default cap and two do not.
    gateway.configure(&format!(
        "{}cache_lifetime = '5s'\n[prices.claude-sonnet-5-5]\ncache_read = 0.8",
        route(&sim.url())
    ));
    agent.say("one").await;
    assert_eq!(gateway.conversations().await[0]["account"]["warm"], Value::Null);
    let cold = gateway.run(&["warm", "--json"]).await.json()["account"]["cold_usd"].as_f64().unwrap();
    assert_eq!(stopped(&gateway).await, "the cap on money is reached");
    let rows = gateway.rows(2).await;
    assert!(rows.len() == 2 && rows[1]["cost_usd"].as_f64().unwrap() < cold);
    assert!(gateway.run(&["warm", "--off"]).await.stdout.contains("is off"));
    for amount in ["0", "nan", "inf"] {
        gateway.run(&["warm", "--max-usd", amount]).await.failed_with("above 0");
    }
}

#[tokio::test]
async fn a_wish_that_is_refused_leaves_the_former_one() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    Dialogue::new(&gateway, Api::Messages).say("one").await;
    gateway.rows(1).await;
    let state = gateway.run(&["warm", "--json"]).await.json()["account"]["warm"].take();
    gateway.run(&["warm", "--max-time", "1m"]).await.failed_with("before the first refresh");
    assert!(state.is_string());
    assert_eq!(gateway.conversations().await[0]["account"]["warm"], state);
}

#[tokio::test]
async fn after_a_reply_that_broke_off_it_refreshes_that_request() {
    let (sim, gateway, mut agent) = set_up(Api::Messages, "").await;
    agent.say("one").await;
    let mut cut = Some(Turn::text("In pieces").cut_after(2));
    sim.script(move |_| cut.take().unwrap_or_default());
    let _ = agent.start(&"long ".repeat(900)).await.unwrap();
    gateway.rows(2).await;
    gateway.run(&["warm", "--json", "--max-time", "6s"]).await.json();
    assert_eq!(stopped(&gateway).await, "the cap on time is reached");
    let [_, broken, refresh] = &sim.exchanges()[..] else { panic!() };
    assert_eq!(refresh.json()["messages"], broken.json()["messages"]);
}

#[tokio::test]
async fn an_agent_that_has_warmed_itself_in_any_way_is_left_alone_but_one_that_prepares_is_not() {
    for (api, key, value) in [
        (Api::Messages, "max_tokens", json!(0)),
        (Api::Messages, "max_tokens", json!(1)),
        (Api::Responses, "prompt_cache_options", json!({"prewarm": true})),
    ] {
        let sim = Sim::start().await;
        let gateway = Gateway::to(&sim.url()).await;
        let mut agent = Dialogue::new(&gateway, api).header("x-opencode-session-id", "s1");
        let mut warmer = agent.clone();
        (warmer.fields[key], warmer.fields["stream"]) = (value, false.into());
        warmer.clone().say("prepare").await;
        agent.say("one").await;
        gateway.rows(2).await;
        gateway.run(&["warm", "--json"]).await.json();
        warmer.say("one").await;
        gateway.rows(3).await;
        gateway.run(&["warm"]).await.failed_with("keeps its own cache warm");
    }
}

#[tokio::test]
async fn a_chatgpt_login_and_entries_that_last_forever_are_not_warmed() {
    let (sim, gateway, agent) = set_up(Api::Responses, "").await;
    gateway.configure(&(route(&sim.url()) + "cache_lifetime = 'forever'\nreuse_login = true"));
    let logged_in = agent.clone().header("chatgpt-account-id", "a").header("x-opencode-session-id", "s2");
    for (mut agent, words) in [(agent, "last forever"), (logged_in, "no output limit")] {
        agent.say("one").await;
        gateway.rows(sim.exchanges().len()).await;
        gateway.run(&["warm"]).await.failed_with(words);
    }
}

#[tokio::test]
async fn it_stops_when_a_refresh_writes() {
    let (sim, gateway, mut agent) = set_up(Api::Messages, "enabled = true").await;
    agent.say("one").await;
    sim.advance(Duration::from_hours(1));
    assert!(stopped(&gateway).await.contains("wrote the entry"));
    assert_eq!(sim.exchanges().len(), 2);
}

#[tokio::test]
#[cfg_attr(windows, ignore = "no signal suspends a process")]
async fn an_entry_that_expired_during_sleep_is_skipped() {
    let (sim, gateway, mut agent) = set_up(Api::Messages, "enabled = true").await;
    agent.say("one").await;
    let pid = gateway.process.as_ref().unwrap().id().unwrap();
    crate::common::system::suspend(pid);
    tokio::time::sleep(Duration::from_secs(5)).await;
    Signal::Resume.send_to(pid);
    assert_eq!((stopped(&gateway).await.as_str(), sim.exchanges().len()), ("the entry has expired", 1));
}

#[tokio::test]
async fn it_stops_when_the_agent_exits() {
    let (sim, gateway, mut agent) = set_up(Api::Messages, "enabled = true").await;
    let launch =
        Launch { id: "x".into(), agent: "opencode".into(), directory: "/".into(), ..Launch::default() };
    let attachment = gateway.client().attach(&launch.into()).await.unwrap();
    agent.url = agent.url.replace("/up/", "/@x/up/");
    agent.say("one").await;
    drop(attachment);
    assert_eq!((stopped(&gateway).await.as_str(), sim.exchanges().len()), ("the agent has exited", 1));
}

#[tokio::test]
async fn what_cannot_or_need_not_be_warmed_is_refused_with_the_reason() {
    type Change = fn(Dialogue) -> Dialogue;
    fn with(mut agent: Dialogue, key: &str, value: Value) -> Dialogue {
        agent.fields[key] = value;
        agent
    }
    let cases: [(Change, &str); 4] = [
        (
            |agent| with(agent, "thinking", json!({"type": "enabled", "budget_tokens": 2000})),
            "thinking budget",
        ),
        (|agent| agent.header("authorization", "Bearer sk-ant-oat01-x"), "reuse_login"),
        (|agent| with(agent, "model", "claude-unknown".into()), "unpriced"),
        (|agent| agent, "keeps its own cache warm"),
    ];
    for (change, words) in cases {
        let sim = Sim::start().await;
        let gateway = Gateway::to(&sim.url()).await;
        let mut agent = change(Dialogue::new(&gateway, Api::Messages));
        agent.clone().say("one").await;
        if words.contains("its own") {
            agent.fields["max_tokens"] = 8.into();
            agent.say("one").await;
        }
        gateway.run(&["warm", "--max-usd", "1"]).await.failed_with(words);
    }
}
