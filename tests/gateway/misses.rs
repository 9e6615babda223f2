//! `why`, and the misses that take more than one conversation or an unusual provider.

use std::time::Duration;

use serde_json::{Value, json};
use sidewire_sim::{Api, Sim, Turn};

use crate::common::dialogue::Dialogue;
use crate::common::{CONSENT, Gateway, forms, route, serve};

pub async fn set_up(api: Api) -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let mut agent =
        Dialogue::with_system(&gateway, api, "It is Monday.").header("x-opencode-session-id", "s1");
    agent.say("one").await;
    (sim, gateway, agent)
}

pub fn change_the_day(agent: &mut Dialogue) {
    for part in agent.history.iter_mut().chain([&mut agent.fields]) {
        *part = serde_json::from_str(&part.to_string().replace("Monday", "Tuesday")).unwrap();
    }
}

pub async fn causes(gateway: &Gateway, rows: usize) -> String {
    let causes = gateway
        .rows(rows)
        .await
        .into_iter()
        .map(|row| row["miss"]["cause"].as_str().unwrap_or("-").to_owned());
    causes.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn why_gives_cause_place_excerpt_money_and_remedy_and_all_but_the_excerpt_survive_a_restart() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    gateway.run(&["why"]).await.failed_with("no such cache miss");
    change_the_day(&mut agent);
    agent.say("two").await;
    let line = gateway.run(&["status", "--line"]).await.stdout;
    assert!(line.contains("read 0% · miss: system_text $0.00") && line.contains("cache ~4m"), "{line}");
    agent.say("three").await;

    let mut why = gateway.run(&["why", "--json"]).await.json();
    let lost = sim.exchanges()[0].usage.unwrap().cache_write;
    assert_eq!(
        json!([why["request"], why["cause"], why["section"], why["index"], why["lost_tokens"]]),
        json!([2, "system_text", "system", 0, lost])
    );
    // Sonnet 5.5 writes at $2.50 and reads at $0.10 a million.
    assert!((why["lost_usd"].as_f64().unwrap() - lost as f64 * 2.4e-6).abs() < 1e-9);
    let shown = gateway.run(&["why", "2"]).await.stdout;
    assert!(
        ["It is Monday.", "It is Tuesday.", "system block 0", "Remedy"]
            .iter()
            .all(|words| shown.contains(words)),
        "{shown}"
    );
    assert_eq!(gateway.run(&["why", "3", "--json"]).await.json()["lost_tokens"], 0);
    gateway.run(&["why", "9"]).await.failed_with("no request 9");

    gateway.run(&["stop"]).await;
    assert_eq!(why["excerpt"].take()["added"], "Tuesday");
    assert_eq!(gateway.run(&["why", "--json"]).await.json(), why);
    assert_eq!(gateway.run(&["status", "--line"]).await.stdout, "\n");
    for file in gateway.home().read_dir().unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains("Tuesday"));
    }
}

#[tokio::test]
async fn the_first_miss_after_a_restart_is_named_also_where_writes_are_reported_as_0() {
    for api in [Api::Messages, Api::Responses] {
        let sim = Sim::start().await;
        sim.configure(|options| options.hide_writes = api == Api::Responses);
        let mut gateway = Gateway::to(&sim.url()).await;
        let mut agent =
            Dialogue::with_system(&gateway, api, "It is Monday.").header("x-opencode-session-id", "s1");
        for is_changed in [false, false, true] {
            if is_changed {
                change_the_day(&mut agent);
            }
            agent.say("more").await;
            gateway.run(&["stop"]).await;
            let old = gateway.url.clone();
            gateway.serve(&[]).await;
            agent.url = agent.url.replace(&old, &gateway.url);
        }
        assert_eq!(causes(&gateway, 3).await, "- - system_text", "{api:?}");
    }
}

#[tokio::test]
async fn a_flattened_summary_is_waste_and_the_turn_after_it_is_a_cold_start() {
    let (_sim, gateway, mut agent) = set_up(Api::Messages).await;
    let mut summary = agent.clone();
    (summary.fields, summary.history) =
        (json!({"model": "claude-sonnet-5-5", "max_tokens": 99, "stream": true}), vec![]);
    summary.say(&format!("<conversation>{}", "words ".repeat(500))).await;
    agent.history.clear();
    change_the_day(&mut agent);
    agent.say("In short").await;
    assert_eq!(causes(&gateway, 3).await, "- uncached_summary -");
}

#[tokio::test]
async fn a_flattened_summary_wastes_nothing_once_the_entry_has_expired() {
    let (sim, gateway, mut summary) = set_up(Api::Messages).await;
    gateway.configure(&(route(&sim.url()) + "cache_lifetime = '1ns'"));
    (summary.fields, summary.history) =
        (json!({"model": "claude-sonnet-5-5", "max_tokens": 99, "stream": true}), vec![]);
    summary.say(&format!("<conversation>{}", "words ".repeat(500))).await;
    assert_eq!(causes(&gateway, 2).await, "- -");
}

#[tokio::test]
async fn continuation_a_broken_reply_and_its_retry_are_no_miss_and_hide_none() {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&format!("{}{CONSENT}profiles = ['up/*']", route(&sim.url()))).await;
    let mut agent =
        Dialogue::with_system(&gateway, Api::Responses, "Monday").header("x-opencode-session-id", "s1");
    let long = "long ".repeat(500);
    agent.say(&long).await;
    agent.say(&long).await;
    let mut cut = Some(Turn::text("In pieces").cut_after(4));
    sim.script(move |_| cut.take().unwrap_or_default());
    agent.clone().start(&long).await.unwrap().unwrap_err();
    agent.say(&long).await;
    change_the_day(&mut agent);
    agent.say(&long).await;
    assert_eq!(forms(&sim)[1], "delta");
    let found = causes(&gateway, sim.exchanges().len()).await;
    assert_eq!(found.trim_start_matches("- "), "system_text");
}

#[tokio::test]
async fn a_fork_under_another_session_and_a_move_to_another_route_are_compared_with_their_origin() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    sim.advance(Duration::from_hours(1));
    agent.clone().header("x-opencode-session-id", "s2").say("two").await;
    let why = gateway.run(&["why", "--json"]).await.json();
    assert_eq!((&why["place"], &why["guess"]), (&json!("the session header"), &json!(true)));

    gateway.configure(&format!("[routes.other]\nurl = '{}'", sim.url()));
    let mut moved = Dialogue::new(&gateway, Api::Responses).header("x-opencode-session-id", "s1");
    moved.url = moved.url.replace("/up/", "/other/");
    moved.say("three").await;
    assert_eq!(causes(&gateway, 3).await, "- routing model");
}

#[tokio::test]
async fn a_short_prefix_and_a_rewind_that_reads_what_it_can_are_no_miss() {
    let (_sim, gateway, mut agent) = set_up(Api::Messages).await;
    let mut small = agent.clone().header("x-opencode-session-id", "s2");
    (small.fields["model"], small.history) = ("claude-haiku-4-5".into(), vec![]);
    small.say("a").await;
    small.say("b").await;
    agent.say(&"long ".repeat(900)).await;
    agent.say("three").await;
    agent.history.truncate(2);
    agent.say(&"other ".repeat(900)).await;
    assert_eq!(causes(&gateway, 6).await, "- - - - - -");
}

#[tokio::test]
async fn reasoning_that_the_model_drops_is_a_labelled_guess() {
    let (sim, gateway, mut agent) = set_up(Api::Responses).await;
    sim.configure(|options| options.drop_earlier_reasoning = true);
    agent.fields["model"] = "gpt-5".into();
    sim.script(|_| Turn::call("read", "{}").with_thinking("hm"));
    agent.say("work").await;
    let call = agent.history.last().unwrap()["call_id"].clone();
    agent
        .history
        .push(json!({"type": "function_call_output", "call_id": call, "output": "text ".repeat(900)}));
    sim.script(|_| Turn::text("fine"));
    agent.take_reply(&crate::common::dialogue::events(&agent.send().await.text().await.unwrap()));
    agent.say("next").await;
    assert!(gateway.run(&["why"]).await.stdout.contains("when the user speaks (a guess)"));
}

#[tokio::test]
async fn a_fallback_shows_only_in_the_reply_beside_the_providers_diagnosis_and_no_cache_is_no_miss() {
    let turn = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let answer = async move || {
        let (model, written) = [("a", 9000), ("b", 9000), ("b", 0), ("b", 0)]
            [turn.fetch_add(1, std::sync::atomic::Ordering::Relaxed)];
        axum::Json(
            json!({"model": model, "content": [], "diagnostics": {"cache_miss_reason": {"type": "model_changed"}},
                          "usage": {"input_tokens": 9000 - written, "cache_creation_input_tokens": written}}),
        )
    };
    let gateway = Gateway::to(&serve(answer).await).await;
    for session in ["s1", "s1", "s2", "s2"] {
        let mut agent = Dialogue::new(&gateway, Api::Messages).header("x-opencode-session-id", session);
        agent.fields["model"] = "local".into();
        agent.say(session).await;
    }
    assert_eq!(causes(&gateway, 4).await, "- model - -");
    let why = gateway.run(&["why", "--json"]).await.json();
    assert_eq!((&why["diagnosis"], &why["lost_usd"]), (&json!("model_changed"), &Value::Null));
}
