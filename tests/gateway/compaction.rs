//! Compaction and replay for a host that speaks the control API.

use serde_json::{Value, json};
use sidewire_sim::{Api, Sim, Turn};

use crate::common::dialogue::{APIS, Dialogue};
use crate::common::{Gateway, route};

async fn set_up(api: Api, mode: &str) -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&format!("{}[compaction]\nmode = '{mode}'", route(&sim.url()))).await;
    let agent = Dialogue::new(&gateway, api).header("x-sidewire-session", "s1");
    let mut agent = agent.header("x-codex-beta-features", "one, two").header("anthropic-beta", "own");
    agent.say("one [[say a fact]]").await;
    (sim, gateway, agent)
}

/// Compacts all of the agent's history.
async fn compact(gateway: &Gateway, agent: &Dialogue) -> Value {
    agent.clone().header("x-sidewire-loan", "t").push_user("filler").send().await;
    gateway.control("/compactions", json!({"session": "s1", "loan": "t", "window": 200_000})).await
}

/// The agent after that, with portable history.
fn resumed(agent: &Dialogue, checkpoint: &Value) -> Dialogue {
    let id = checkpoint["id"].as_str().unwrap();
    let mut agent = agent.clone().header("x-sidewire-checkpoint", id);
    agent.history.truncate(usize::from(agent.api == Api::Responses));
    agent.push_user(&format!("[sidewire checkpoint {id}] portable"));
    agent
}

#[tokio::test]
async fn the_request_is_the_span_and_a_trigger_and_is_retried_under_one_key() {
    let (sim, gateway, agent) = set_up(Api::Responses, "Native").await;
    let mut turns =
        [Turn::error(503, "server_error", "busy"), Turn::text("x").cut_after(2), Turn::text("x")].into_iter();
    sim.script(move |_| turns.next().unwrap_or(Turn::error(503, "server_error", "busy")));
    assert_eq!(compact(&gateway, &agent).await["checkpoint"]["version"], 1);

    let [main, tries @ ..] = &sim.exchanges()[..] else { panic!() };
    let mut expected = main.json();
    expected["input"] = [agent.history.clone(), vec![json!({"type": "compaction_trigger"})]].concat().into();
    assert_eq!(tries.len(), 3);
    for sent in tries {
        assert_eq!(sent.json(), expected);
        assert_eq!(sent.headers["idempotency-key"], tries[0].headers["idempotency-key"]);
        assert_eq!(sent.headers["x-codex-beta-features"], "one,two,remote_compaction_v2");
    }
    assert!(compact(&gateway, &agent).await["error"].as_str().unwrap().contains("busy"));
    assert_eq!(gateway.rows(7).await.iter().filter(|row| row["purpose"] == "compaction").count(), 6);
}

#[tokio::test]
async fn where_the_wish_is_refused_responses_tries_its_endpoint_and_messages_a_summary() {
    let (sim, gateway, agent) = set_up(Api::Responses, "native").await;
    sim.configure(|options| options.compacts = false);
    assert!(compact(&gateway, &agent).await["checkpoint"].is_object());
    assert_eq!(sim.exchanges()[2].path, "/v1/responses/compact");
    assert!(sim.exchanges()[2].usage.unwrap().cache_read > 0);
    sim.configure(|options| options.compact_endpoint = false);
    assert!(compact(&gateway, &agent).await["error"].as_str().unwrap().contains("compaction_trigger"));

    let (sim, gateway, agent) = set_up(Api::Messages, "native").await;
    sim.configure(|options| options.compacts = false);
    sim.script(|_| Turn::text("In short."));
    let done = compact(&gateway, &agent).await;
    assert_eq!((&done["summary"], &done["checkpoint"]), (&json!("In short."), &Value::Null));
}

#[tokio::test]
async fn a_summary_reads_the_cache_gets_room_and_is_refused_when_it_is_no_whole_answer() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api, "summary").await;
        let limit = if api == Api::Responses { "max_output_tokens" } else { "max_tokens" };
        agent.fields[limit] = 16.into();
        agent.say("two").await;
        agent.fields[limit] = 300.into();
        let main = sim.exchanges()[1].usage.unwrap();
        for (turn, good) in [
            (Turn::text("word ".repeat(100)), true),
            (Turn::text("word ".repeat(400)), false),
            (Turn::text(" "), false),
            (Turn::call("read", "{}").with_text("First I look."), false),
        ] {
            sim.script(move |_| turn.clone());
            let done = compact(&gateway, &agent).await;
            assert_eq!((done["summary"].is_string(), done["error"].is_null()), (good, good), "{done}");
            assert!(done["usage"]["cache_read"].as_u64().unwrap() + 64 > main.prompt());
        }
    }
}

#[tokio::test]
async fn a_checkpoint_is_replayed_only_where_it_was_made() {
    for api in [Api::Responses, Api::Messages] {
        let (sim, gateway, agent) = set_up(api, "native").await;
        let checkpoint = compact(&gateway, &agent).await["checkpoint"].take();
        assert_eq!(checkpoint["entries"].as_str().unwrap().contains("a fact"), api == Api::Responses);
        for key in ["", "session", "route", "url", "model"] {
            let mut shown = checkpoint.clone();
            shown
                .get_mut(key)
                .into_iter()
                .for_each(|own| *own = format!("x{}", own.as_str().unwrap()).into());
            gateway.control("/checkpoints", shown).await;
            let mut agent = resumed(&agent, &checkpoint);
            let own = agent.clone().push_user("next").body().to_string();
            agent.say("next").await;
            let sent = sim.exchanges().pop().unwrap();
            assert_eq!(sent.text() == own, !key.is_empty(), "{key}");
            assert_eq!(sent.text().contains("portable"), !key.is_empty());
            let beta = if key.is_empty() && api == Api::Messages { "own,compact-2026-09-04" } else { "own" };
            assert_eq!(sent.headers["anthropic-beta"], beta);
        }
    }
}

/// Written as the first release stores it. Every later release must replay it byte for byte.
#[tokio::test]
async fn a_checkpoint_of_format_1_is_read_and_a_newer_or_damaged_one_is_refused() {
    let (sim, gateway, agent) = set_up(Api::Responses, "native").await;
    let entries = r#"{"role":"user", "content":"caf\u00e9"},{"type":"compaction","encrypted_content":"e"}"#;
    let mut stored = json!({"version": 1, "id": "0f", "session": "s1", "route": "up", "model": "gpt-6.2-sol",
                            "url": sim.url() + "/v1/responses", "entries": format!("[{entries}]")});
    gateway.control("/checkpoints", stored.clone()).await;
    resumed(&agent, &stored).say("next").await;
    let [_, refused, portable] = &sim.exchanges()[..] else { panic!() };
    assert!(refused.text().contains(entries) && portable.text().contains("portable"));

    for (key, value, words) in [("entries", json!("[{}"), "damaged"), ("version", json!(2), "newer sidewire")]
    {
        stored[key] = value;
        assert!(
            gateway.control("/checkpoints", stored.clone()).await["message"]
                .as_str()
                .unwrap()
                .contains(words)
        );
    }
}

#[tokio::test]
async fn an_agents_own_compaction_passes_unchanged_and_is_in_the_ledger() {
    let (sim, gateway, mut agent) = set_up(Api::Responses, "native").await;
    agent.history.push(json!({"type": "compaction_trigger"}));
    assert!(agent.send().await.text().await.unwrap().contains(r#""type":"compaction""#));
    assert_eq!(sim.exchanges()[1].text(), agent.body().to_string());
    assert_eq!(gateway.rows(2).await[1]["purpose"], "compaction");
}

#[tokio::test]
async fn a_bad_mode_or_threshold_is_refused_with_the_reason() {
    for (line, words) in [("mode = 'on'", "`native`"), ("threshold = 90", "such as 0.9")] {
        Gateway::unstarted(&format!("[compaction]\n{line}")).run(&["serve"]).await.failed_with(words);
    }
}

#[tokio::test]
async fn a_marker_is_compacted_only_where_its_checkpoint_replaces_it() {
    let (sim, gateway, mut agent) = set_up(Api::Responses, "native").await;
    let done = compact(&gateway, &agent).await;
    agent.history.truncate(1);
    agent.push_user(done["summary"].as_str().unwrap());
    for (previous, sent) in [(&Value::Null, 0), (&done["checkpoint"], 1)] {
        let before = sim.exchanges().len();
        agent.clone().header("x-sidewire-loan", "t").push_user("filler").send().await;
        let wish = json!({"session": "s1", "loan": "t", "window": 200_000, "previous": previous});
        let next = gateway.control("/compactions", wish).await;
        assert_eq!(
            (sim.exchanges().len() - before, next["checkpoint"].is_object()),
            (sent, sent == 1),
            "{next}"
        );
    }
}
