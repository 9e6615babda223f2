//! Continuation on a route that supports it.

use std::time::Duration;

use serde_json::{Value, json};
use sidewire_sim::{Api, Exchange, Sim, Turn};

use crate::common::dialogue::Dialogue;
use crate::common::{CONSENT, Gateway, forms, route, turns};

pub async fn set_up(more: &str) -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&format!("{}{CONSENT}profiles = ['up/*']\n{more}", route(&sim.url()))).await;
    let agent = Dialogue::new(&gateway, Api::Responses).header("x-opencode-session-id", "s1");
    (sim, gateway, agent)
}

pub async fn counts(gateway: &Gateway) -> Value {
    gateway.conversations().await[0]["continuation"].take()
}

fn last(sim: &Sim) -> Exchange {
    turns(sim).pop().unwrap()
}

#[tokio::test]
async fn only_what_is_new_is_sent_and_a_stale_handle_is_replaced_unseen() {
    for in_stream in [false, true] {
        let (sim, gateway, mut agent) = set_up("").await;
        sim.configure(|options| options.handle_errors_in_stream = in_stream);
        for turn in 0..4 {
            if turn == 2 {
                sim.forget_handles();
            }
            agent.fields["max_output_tokens"] = (9000 - turn).into();
            agent.fields["client_metadata"] = json!({"turn": turn.to_string()});
            let before = agent.clone().push_user("go").history.clone();
            let reply = agent.say("go").await;
            assert_eq!(
                (reply.matches("event: response.created").count(), reply.contains("not found")),
                (1, false)
            );
            assert_eq!(last(&sim).history, before);
        }
        assert_eq!(forms(&sim), ["full", "delta", "refused delta", "full", "delta"]);
        assert_eq!(last(&sim).json()["input"].as_array().unwrap().len(), 1);

        let (probes, rows): (Vec<_>, Vec<_>) =
            gateway.rows(7).await.into_iter().partition(|row| row["purpose"] == "probe");
        assert_eq!((probes.len(), rows.len()), (2, 5));
        assert_eq!(
            (&rows[2]["error"], &rows[3]["error"]),
            (&json!("previous_response_not_found"), &Value::Null)
        );
        let sent: Vec<_> = turns(&sim).iter().map(|exchange| json!(exchange.raw.len())).collect();
        assert_eq!(rows.iter().map(|row| row["sent_bytes"].clone()).collect::<Vec<_>>(), sent);

        let counts = counts(&gateway).await;
        assert_eq!([&counts["full"], &counts["delta"], &counts["retries"]], [2, 3, 1]);
        assert_eq!((&counts["retry_outcome"], &counts["profile"]), (&json!("succeeded"), &json!("up/*")));
        let id = rows[0]["conversation"].as_str().unwrap();
        let detail = gateway.run(&["status", "-c", id]).await.stdout;
        assert!(detail.contains("Requests: 2 full, 3 delta") && detail.contains("history "), "{detail}");
        let shown =
            [detail, gateway.run(&["status"]).await.stdout, gateway.status().await.to_string()].concat();
        let log = std::fs::read_to_string(gateway.file("serve.log")).unwrap();
        assert!(!(shown + &log).contains("resp_"));
    }
}

#[tokio::test]
async fn without_its_switches_or_outside_the_profiles_no_byte_changes() {
    for config in [
        "[continuation]\nenabled = true\nsockets = false\nprofiles = ['up/*']".into(),
        "[continuation]\nenabled = true\nprofiles = ['other/*']".into(),
        "[continuation]\nallow_provider_storage = true\nprofiles = ['up/*']".into(),
        format!("{CONSENT}profiles = ['other/*', 'up/vendor/gpt-6.2-sol']"),
    ] {
        let sim = Sim::start().await;
        let gateway = Gateway::start(&(route(&sim.url()) + &config)).await;
        let mut agent = Dialogue::new(&gateway, Api::Responses);
        agent.say("one").await;
        let body = format!("{:#}", agent.push_user("two").body());
        agent.post().body(body.clone()).send().await.unwrap();
        assert_eq!((sim.exchanges().len(), last(&sim).text()), (2, body));
    }
}

#[tokio::test]
async fn a_profile_names_a_route_and_a_model_that_may_hold_slashes() {
    for (profile, words) in [
        ("*", "global wildcard"),
        ("*/*", "global wildcard"),
        ("up", "route/model"),
        ("up/gpt-*", "route/model"),
    ] {
        let refusal = Gateway::unstarted(&format!("{CONSENT}profiles = ['{profile}']")).run(&["serve"]).await;
        refusal.failed_with(words);
    }
    let (sim, gateway, mut agent) = set_up("").await;
    gateway.configure(&format!("{}{CONSENT}profiles = ['Up/vendor/GPT-6']", route(&sim.url())));
    agent.fields["model"] = "vendor/gpt-6".into();
    agent.say("one").await;
    agent.say("two").await;
    assert_eq!(forms(&sim), ["full", "delta"]);
}

#[tokio::test]
async fn requests_that_are_no_turn_or_have_their_own_handle_pass_unchanged_and_leave_the_chain() {
    let (sim, _gateway, mut agent) = set_up("").await;
    agent.say("one").await;
    agent.say("two").await;
    let mut own_handle = agent.clone().header("x-opencode-session-id", "s2");
    own_handle.fields["previous_response_id"] = "resp_mine".into();
    let labelled = |purpose| agent.clone().header("x-sidewire-purpose", purpose);
    let passes = async |mut other: Dialogue| {
        let before = sim.exchanges().len();
        other.push_user("other").send().await.text().await.unwrap();
        assert_eq!((sim.exchanges().len(), last(&sim).text()), (before + 1, other.body().to_string()));
    };
    let summary = labelled("compaction");
    for other in [labelled("auxiliary"), labelled("warm"), own_handle] {
        passes(other).await;
    }
    agent.say("three").await;
    assert_eq!(forms(&sim).pop().unwrap(), "delta");
    passes(summary).await;
}

#[tokio::test]
async fn each_conversation_has_a_chain_of_its_own() {
    let (sim, _gateway, mut main) = set_up("").await;
    let mut subagent =
        main.clone().header("x-opencode-session-id", "s2").header("x-opencode-parent-session-id", "s1");
    for _ in 0..2 {
        main.say("main").await;
        subagent.say("sub").await;
    }
    assert_eq!(forms(&sim), ["full", "full", "delta", "delta"]);
    assert_eq!(last(&sim).history[..3], subagent.history[..3]);
}

#[tokio::test]
async fn any_change_ends_the_chain_and_the_next_reply_starts_another() {
    type Change = fn(&mut Dialogue);
    let changes: [(Change, &str); 6] = [
        (|agent| agent.fields["model"] = "gpt-6.3-astra".into(), "model"),
        (|agent| agent.fields["reasoning"]["effort"] = "low".into(), "options"),
        (|agent| agent.fields["tools"][0]["name"] = "view".into(), "options"),
        (|agent| agent.history[1]["content"][0]["text"] = "filtered".into(), "earlier history"),
        (
            |agent| agent.history.last_mut().unwrap()["content"][0]["text"] = "edited".into(),
            "did not come back",
        ),
        (|agent| *agent = agent.clone().header("authorization", "Bearer sk-other"), "account"),
    ];
    for (change, reason) in changes {
        let (sim, gateway, mut agent) = set_up("").await;
        sim.configure(|options| options.verify_signatures = false);
        agent.say("one").await;
        change(&mut agent);
        agent.say("two").await;
        agent.say("three").await;
        assert_eq!(forms(&sim), ["full", "full", "delta"], "{reason}");
        assert!(counts(&gateway).await["last_reason"].as_str().unwrap().contains(reason));
    }
}

#[tokio::test]
async fn old_state_is_not_used() {
    let (sim, gateway, mut agent) = set_up("max_state_age = '1ms'").await;
    agent.say("one").await;
    tokio::time::sleep(Duration::from_millis(5)).await;
    agent.say("two").await;
    assert_eq!(forms(&sim), ["full", "full"]);
    assert_eq!(counts(&gateway).await["last_reason"], "the state was too old");
}

#[tokio::test]
async fn an_aside_reads_what_the_provider_holds_is_not_stored_and_leaves_the_chain() {
    let (sim, gateway, mut agent) = set_up("").await;
    agent.say(r#"[[call read { "path" :  "a" }]]"#).await;
    let call = agent.history.last_mut().unwrap();
    assert_ne!(std::mem::replace(&mut call["arguments"], r#"{"path":"a"}"#.into()), call["arguments"]);
    let result = json!({"type": "function_call_output", "call_id": call["call_id"], "output": "text"});
    agent.history.push(result);
    sim.script(|_| Turn::text("fine"));
    agent.say("two").await;
    agent.say("three").await;

    let answer = gateway.ask("why?").await;
    assert_eq!((&answer["tier"], &answer["usage"]["cache_read"]), (&json!("exact"), &answer["cacheable"]));
    agent.say("four").await;
    assert_eq!(forms(&sim), ["full", "delta", "delta", "plain", "delta"]);
}

#[tokio::test]
async fn compressed_and_unstreamed_requests_are_continued_too() {
    let (sim, _gateway, mut agent) = set_up("").await;
    agent.fields["stream"] = false.into();
    for _ in 0..3 {
        let body = zstd::encode_all(agent.push_user("go").body().to_string().as_bytes(), 0).unwrap();
        let reply = agent.post().header("content-encoding", "zstd").body(body).send().await.unwrap();
        agent.history.extend(reply.json::<Value>().await.unwrap()["output"].as_array().unwrap().clone());
    }
    assert_eq!(forms(&sim), ["full", "delta", "delta"]);
    assert_eq!(last(&sim).headers["content-encoding"], "zstd");
}
