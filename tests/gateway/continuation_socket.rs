//! Continuation over a socket of the gateway's own, on a route that supports it.

use serde_json::{Value, json};
use sidewire_api::Home;
use sidewire_api::failed_checks::{Feature, record_failure, record_pass};
use sidewire_sim::{Api, Gate, Hold, Sim, Subscription, Turn};

use crate::common::dialogue::{Dialogue, events};
use crate::common::{Gateway, eventually, forms, route, turns};
use crate::continuation::counts;

pub const FULL: &str = "socket full";
pub const DELTA: &str = "socket delta";
pub const STORAGE: &str = "allow_provider_storage = true\nprofiles = ['up/*']";

pub async fn set_up(more: &str) -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    sim.configure(|options| options.websockets = true);
    let gateway =
        Gateway::start(&format!("{}[continuation]\nenabled = true\n{more}", route(&sim.url()))).await;
    let agent = Dialogue::new(&gateway, Api::Responses).header("x-opencode-session-id", "s1");
    (sim, gateway, agent)
}

/// The number of each turn's socket, in the order in which turns first used them. HTTP is 0.
pub fn sockets(sim: &Sim) -> Vec<usize> {
    let mut seen = vec![None];
    let number = |socket| {
        seen.extend((!seen.contains(&socket)).then_some(socket));
        seen.iter().position(|it| *it == socket).unwrap()
    };
    turns(sim).iter().map(|turn| turn.socket).map(number).collect()
}

pub async fn open_sockets_become(sim: &Sim, count: usize) {
    eventually(async || (sim.open_sockets() == count).then_some(())).await;
}

#[tokio::test]
async fn deltas_go_on_one_socket_with_nothing_stored_and_the_agent_gets_an_ordinary_stream() {
    let (sim, gateway, mut agent) = set_up("").await;
    for turn in 0..4 {
        agent = agent.header("x-request-id", &turn.to_string());
        let response = agent.push_user("a private prompt").send().await;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let reply = response.text().await.unwrap();
        assert!(reply.starts_with("event: response.created\ndata: {") && reply.ends_with("}\n\n"), "{reply}");
        assert_eq!(turns(&sim).pop().unwrap().history, agent.history);
        agent.take_reply(&events(&reply));
    }
    assert_eq!(
        (forms(&sim), sockets(&sim)),
        ([FULL, DELTA, DELTA, DELTA].map(String::from).into(), vec![1; 4])
    );
    let messages = sim.exchanges().into_iter().filter(|it| it.socket.is_some()).map(|it| it.json());
    assert!(messages.clone().all(|it| it["store"] == false && it.get("stream").is_none()));
    assert_eq!(messages.count(), 6);
    open_sockets_become(&sim, 1).await;

    let rows = gateway.rows(6).await;
    assert!(
        rows.iter().all(|row| row["transport"] == "websocket" && row["cost_usd"].is_number()),
        "{rows:?}"
    );
    let sent = rows.iter().filter(|row| row["purpose"] == "main").map(|row| row["sent_bytes"].clone());
    assert_eq!(Vec::from_iter(sent), Vec::from_iter(turns(&sim).iter().map(|it| json!(it.raw.len()))));
    let counts = counts(&gateway).await;
    assert_eq!(json!([counts["via"], counts["full"], counts["delta"]]), json!(["socket", 1, 3]));
    assert!(
        gateway.run(&["status"]).await.stdout.contains("over sockets with nothing stored, for every route")
    );

    let answer = gateway.ask("why?").await;
    assert_eq!((&answer["tier"], &answer["usage"]["cache_read"]), (&json!("exact"), &answer["cacheable"]));
    agent.say("more").await;
    assert_eq!(forms(&sim)[4..], ["plain", DELTA]);
}

#[tokio::test]
async fn a_socket_that_is_compressed_both_ways_carries_small_and_large_turns() {
    let (sim, _gateway, mut agent) = set_up("").await;
    sim.configure(|options| options.deflate = true);
    for words in [1, 20_000, 1] {
        let prompt = "é word ".repeat(words);
        let history = agent.clone().push_user(&prompt).history.clone();
        assert!(agent.say(&prompt).await.contains("response.completed"));
        assert_eq!(turns(&sim).pop().unwrap().history, history);
    }
    assert_eq!(forms(&sim), [FULL, DELTA, DELTA]);
    assert_eq!(turns(&sim)[0].headers["sec-websocket-extensions"], "permessage-deflate");
}

#[tokio::test]
async fn a_socket_comes_before_stored_handles_and_what_the_agent_stores_stays_stored() {
    let (sim, _gateway, mut agent) = set_up(STORAGE).await;
    agent.say("one").await;
    agent.fields.as_object_mut().unwrap().remove("store");
    let handle = events(&agent.say("two").await)[0]["response"]["id"].clone();
    let own = json!({"model": agent.fields["model"], "previous_response_id": handle, "input": "three"});
    assert_eq!(agent.post().json(&own).send().await.unwrap().status(), 200);
    assert_eq!(forms(&sim), [FULL, DELTA, "delta"]);
}

#[tokio::test]
async fn a_changed_history_keeps_its_socket_and_changed_headers_get_another() {
    let (sim, _gateway, mut agent) = set_up("").await;
    sim.configure(|options| options.verify_signatures = false);
    agent.say("one").await;
    agent.fields["reasoning"]["effort"] = "low".into();
    agent.say("two").await;
    for token in ["Bearer sk-first", "Bearer sk-renewed", "Bearer sk-renewed"] {
        agent = agent.header("authorization", token);
        agent.say("more").await;
        assert_eq!(turns(&sim).pop().unwrap().headers["authorization"], token);
    }
    assert_eq!(forms(&sim), [FULL, FULL, DELTA, FULL, DELTA]);
    assert_eq!(sockets(&sim), [1, 1, 1, 2, 2]);
    open_sockets_become(&sim, 1).await;
}

#[tokio::test]
async fn another_model_gets_another_socket() {
    let (sim, _gateway, mut agent) = set_up("").await;
    sim.configure(|options| options.verify_signatures = false);
    agent.say("one").await;
    agent.fields["model"] = "gpt-5.5".into();
    agent.say("two").await;
    assert_eq!(sockets(&sim), [1, 2]);
}

#[tokio::test]
async fn headers_that_change_with_every_request_go_over_http() {
    let (sim, _gateway, mut agent) = set_up("").await;
    for turn in 0..4 {
        agent = agent.header("x-budget", &turn.to_string());
        agent.say("more").await;
    }
    assert_eq!(forms(&sim), [FULL, FULL, "plain", "plain"]);
}

#[tokio::test]
async fn what_a_socket_cannot_carry_goes_as_it_came() {
    let (sim, _gateway, mut agent) = set_up("").await;
    agent.clone().header("copilot-integration-id", "vscode-chat").say("one").await;
    agent.fields["stream"] = false.into();
    agent.push_user("two").send().await;
    assert_eq!((sim.exchanges().len(), turns(&sim)[1].text()), (2, agent.body().to_string()));
}

#[tokio::test]
async fn a_chatgpt_login_is_continued_without_probes_and_its_quota_arrives_as_headers() {
    let (sim, gateway, agent) = set_up("").await;
    sim.configure(|options| {
        (options.refuse_store, options.subscription) = (true, Some(Subscription::default()));
    });
    let mut agent = agent.header("chatgpt-account-id", "a").header("openai-beta", "responses=experimental");
    for _ in 0..2 {
        let body = zstd::encode_all(agent.push_user("go").body().to_string().as_bytes(), 0).unwrap();
        let response = agent.post().header("content-encoding", "zstd").body(body).send().await.unwrap();
        assert_eq!(response.headers()["x-codex-primary-window-minutes"], "300");
        assert!(response.headers().contains_key("x-codex-secondary-used-percent"));
        let reply = response.text().await.unwrap();
        assert!(!reply.contains("rate_limits"));
        agent.take_reply(&events(&reply));
    }
    let [upgrade, _, _] = &sim.exchanges()[..] else { panic!("{:?}", forms(&sim)) };
    assert_eq!(upgrade.headers["openai-beta"], "responses_websockets=2026-02-06");
    assert!(!upgrade.headers.contains_key("content-encoding"));
    assert_eq!(forms(&sim), [FULL, DELTA]);
    assert_eq!(gateway.status().await["quota"][0]["windows"][0]["name"], "5h");
}

#[tokio::test]
async fn a_second_request_gets_a_socket_of_its_own() {
    let (sim, _gateway, mut agent) = set_up(STORAGE).await;
    agent.say("one").await;
    agent.say("two").await;
    let gate = Gate::new();
    let slow = Turn::text("slow").held(Hold::AfterFirstText, &gate);
    sim.script(
        move |prompt| if prompt.last_user_text == "slow" { slow.clone() } else { Turn::text("quick") },
    );
    let first = agent.clone().start("slow");
    gate.reached().await;
    let second = agent.say("quick").await;
    gate.open();
    let first = first.await.unwrap().unwrap();
    let text = |reply: &str| events(reply).pop().unwrap()["response"]["output"].to_string();
    assert!(text(&first).contains("slow") && !first.contains("quick"));
    assert!(text(&second).contains("quick") && !second.contains("slow"));
    assert_eq!(sockets(&sim), [1, 1, 1, 2]);
    for _ in 0..2 {
        let before = agent.clone().push_user("more").history.clone();
        agent.say("more").await;
        assert_eq!(turns(&sim).pop().unwrap().history, before);
    }
    assert_eq!(forms(&sim).pop().unwrap(), DELTA);
    open_sockets_become(&sim, 1).await;
}

#[tokio::test]
async fn a_cancelled_turn_closes_its_socket_and_nothing_of_it_reaches_the_next() {
    for hold in [Hold::BeforeHead, Hold::AfterFirstText] {
        let (sim, _gateway, mut agent) = set_up("").await;
        agent.say("one").await;
        agent.say("two").await;
        let gate = Gate::new();
        let turn = Turn::text("unwanted").held(hold, &gate);
        sim.script(move |_| turn.clone());
        let cancelled = agent.clone().start("three");
        gate.reached().await;
        cancelled.abort();
        open_sockets_become(&sim, 0).await;
        gate.open();
        sim.script(|_| Turn::text("fine"));
        assert!(!agent.say("four").await.contains("unwanted"));
        agent.say("five").await;
        assert_eq!(forms(&sim), [FULL, DELTA, DELTA, FULL, DELTA]);
    }
}

#[tokio::test]
async fn idle_sockets_are_bounded_and_closed() {
    let (sim, gateway, agent) = set_up("max_idle_sockets = 2").await;
    let agent = agent.header("chatgpt-account-id", "a");
    let mut agents = ["a", "b", "c"].map(|id| agent.clone().header("x-opencode-session-id", id));
    for at in [0, 1, 2, 2, 0] {
        agents[at].say("more").await;
    }
    assert_eq!(forms(&sim), [FULL, FULL, FULL, DELTA, FULL]);
    open_sockets_become(&sim, 2).await;
    gateway.configure(&format!("{}[continuation]\nenabled = true\nsocket_idle = '50ms'", route(&sim.url())));
    agents[0].say("more").await;
    open_sockets_become(&sim, 1).await;
}

#[tokio::test]
async fn a_way_that_has_failed_the_live_checks_is_not_taken_until_it_passes() {
    let (sim, gateway, mut agent) = set_up(STORAGE).await;
    let home = Home::at(gateway.home());
    for feature in [Feature::SocketContinuation, Feature::StoredContinuation] {
        (0..2).for_each(|_| drop(record_failure(&home, feature, "up", "gpt-6.2-sol", "it forgot")));
        agent.say("more").await;
    }
    assert!(counts(&gateway).await["last_reason"].as_str().unwrap().contains("it forgot"));
    assert_eq!(counts(&gateway).await["via"], Value::Null);
    record_pass(&home, Feature::SocketContinuation, "up", "gpt-6.2-sol").unwrap();
    agent.say("more").await;
    assert_eq!(forms(&sim), ["full", "plain", FULL]);
}
