//! Continuation on routes that refuse, forget or ignore handles.

use serde_json::json;
use sidewire_sim::{Gate, Handles, Hold, Turn};

use crate::common::{forms, turns, within};
use crate::continuation::{counts, set_up};

const REFUSALS: [Handles; 10] = [
    Handles::NotFound,
    Handles::InvalidParameter,
    Handles::ZeroDataRetention,
    Handles::UnsupportedParameter,
    Handles::WebSocketOnly,
    Handles::LlamaCpp,
    Handles::Refused(400, "messages.0: a tool_result block has no matching tool_use block"),
    Handles::Refused(403, "Forbidden. The response id is not associated with the user"),
    Handles::Refused(404, "会话不存在"),
    Handles::Refused(422, ""),
];

#[tokio::test]
async fn the_probes_find_a_route_that_refuses_or_ignores_handles_before_any_delta() {
    for handles in REFUSALS.into_iter().chain([Handles::Ignored]) {
        let (sim, gateway, mut agent) = set_up("").await;
        sim.configure(|options| options.handles = handles);
        for _ in 0..3 {
            agent.say("a private prompt").await;
        }
        assert_eq!(forms(&sim), ["full", "plain", "plain"], "{handles:?}");
        let [_, first, second, ..] = &sim.exchanges()[..] else { panic!() };
        assert!(
            [first, second].iter().all(|probe| probe.raw.len() < 700 && !probe.text().contains("private"))
        );
        assert!(gateway.run(&["status"]).await.stdout.contains("Off on route up: it "));
    }
}

#[tokio::test]
async fn each_form_of_refusal_is_retried_once_as_a_status_or_inside_a_stream() {
    for handles in REFUSALS {
        for in_stream in [false, true] {
            let (sim, _gateway, mut agent) = set_up("").await;
            agent.say("one").await;
            agent.say("two").await;
            sim.configure(|options| {
                (options.handles, options.handle_errors_in_stream) = (handles, in_stream)
            });
            for _ in 0..4 {
                let reply = agent.say("more").await;
                assert!(reply.contains("response.completed") && !reply.contains("response.failed"));
            }
            // A refusal may be chance, until it has come three times in a row.
            let expected = [["refused delta", "full"].repeat(3), vec!["plain"]].concat();
            assert_eq!(forms(&sim)[2..], expected, "{handles:?}");
        }
    }
}

#[tokio::test]
async fn a_route_that_refuses_storage_gets_the_agents_bytes_from_then_on() {
    let (sim, _gateway, mut agent) = set_up("retry_full = false").await;
    sim.configure(|options| options.refuse_store = true);
    let sent = agent.clone().push_user("one").body().to_string();
    agent.say("one").await;
    agent.say("two").await;
    assert_eq!(forms(&sim), ["refused full", "plain", "plain"]);
    assert_eq!((sim.exchanges().len(), sim.exchanges()[1].text()), (3, sent));
}

#[tokio::test]
async fn without_retry_full_the_rejection_is_relayed() {
    let (sim, gateway, mut agent) = set_up("retry_full = false").await;
    agent.say("one").await;
    agent.say("two").await;
    sim.forget_handles();
    let refusal = agent.clone().push_user("three").send().await;
    assert_eq!(refusal.status(), 400);
    assert!(refusal.text().await.unwrap().contains("previous_response_not_found"));
    agent.say("three").await;
    assert_eq!(forms(&sim), ["full", "delta", "refused delta", "full"]);
    assert_eq!(counts(&gateway).await["retry_outcome"], "relayed");
}

#[tokio::test]
async fn other_failures_are_relayed_never_retried_and_end_the_chain() {
    for (turn, status) in [
        (Turn::error(401, "invalid_api_key", "previous_response_id needs another key"), 401),
        (Turn::error(429, "rate_limit_exceeded", "slow down").with_header("retry-after", "7"), 429),
        (Turn::error(503, "overloaded", "previous_response_id cannot be read now"), 503),
        (Turn::error(403, "invalid_api_key", "no"), 403),
        (Turn::error(402, "insufficient_quota", "no"), 402),
        (Turn::stream_error("rate_limit_exceeded", "slow down"), 200),
        (Turn::stream_error("server_error", "sorry"), 200),
        (Turn::text("cut off").cut_after(1), 200),
        (Turn::text("cut off later").cut_after(5), 200),
    ] {
        let (sim, _gateway, mut agent) = set_up("").await;
        agent.say("one").await;
        agent.say("two").await;
        sim.script(move |_| turn.clone());
        let response = agent.clone().push_user("three").send().await;
        assert_eq!(
            (response.status().as_u16(), response.headers().contains_key("retry-after")),
            (status, status == 429)
        );
        assert!(!response.text().await.is_ok_and(|text| text.contains("response.completed")));
        sim.script(|_| Turn::text("fine"));
        agent.say("three").await;
        assert_eq!((turns(&sim).len(), forms(&sim).pop().unwrap().as_str()), (4, "full"));
    }
}

#[tokio::test]
async fn a_refusal_of_the_agents_own_bytes_reaches_it_and_leaves_the_route_on() {
    let (sim, gateway, mut agent) = set_up("").await;
    agent.say("one").await;
    agent.say("two").await;
    for _ in 0..3 {
        sim.script(|_| Turn::error(400, "invalid_value", "no such tool in the store"));
        let mut refused = agent.clone();
        let response = refused.push_user("bad").send().await;
        assert_eq!(response.status(), 400);
        assert!(response.text().await.unwrap().contains("no such tool"));
        assert_eq!(turns(&sim).pop().unwrap().text(), refused.body().to_string());
        sim.script(|_| Turn::text("fine"));
        agent.say("good").await;
    }
    assert_eq!(gateway.status().await["continuation"]["off"], json!([]));
}

#[tokio::test]
async fn output_is_relayed_as_it_arrives_and_a_silent_reply_is_not_held_for_ever() {
    let (sim, _gateway, mut agent) = set_up("").await;
    agent.say("one").await;
    agent.say("two").await;
    for hold in [Hold::AfterFirstText, Hold::BeforeFirstEvent] {
        let gate = Gate::new();
        let turn = Turn::text("a reply in pieces").held(hold, &gate);
        sim.script(move |_| turn.clone());
        let response = within(agent.push_user("more").send()).await;
        gate.open();
        agent.take_reply(&crate::common::dialogue::events(&response.text().await.unwrap()));
    }
    assert_eq!(forms(&sim), ["full", "delta", "delta", "delta"]);
}

#[tokio::test]
async fn a_delta_that_lost_its_history_turns_the_route_off_with_a_warning() {
    let (sim, gateway, mut agent) = set_up("").await;
    agent.say("one").await;
    agent.say("two").await;
    sim.configure(|options| options.handles = Handles::Ignored);
    agent.say("three").await;
    agent.say("four").await;
    assert_eq!(forms(&sim), ["full", "delta", "delta", "plain"]);
    assert!(gateway.run(&["status"]).await.stderr.contains("Warning: continuation is off on route up"));
    let rows = gateway.rows(6).await;
    assert_eq!(rows.iter().filter(|row| row["purpose"] == "main").nth(2).unwrap()["error"], "history_lost");
}

#[tokio::test]
async fn reasoning_that_the_provider_drops_is_no_lost_history() {
    let (sim, _gateway, mut agent) = set_up("").await;
    sim.configure(|options| options.drop_earlier_reasoning = true);
    agent.fields["reasoning"]["context"] = "current_turn".into();
    sim.script(|prompt| match prompt.rounds {
        0 if prompt.last_user_text == "work" => {
            Turn::call("read", json!({})).with_thinking("hm ".repeat(2000))
        }
        _ => Turn::text("fine"),
    });
    agent.say("work").await;
    let call = agent.history.last().unwrap()["call_id"].clone();
    agent.history.push(json!({"type": "function_call_output", "call_id": call, "output": "text"}));
    let reply = agent.send().await.text().await.unwrap();
    agent.take_reply(&crate::common::dialogue::events(&reply));
    agent.say("next").await;
    agent.say("last").await;
    let prompts: Vec<_> = turns(&sim).iter().map(|turn| turn.usage.unwrap().prompt()).collect();
    assert!(prompts[2] < prompts[1], "{prompts:?}");
    assert_eq!(forms(&sim), ["full", "delta", "delta", "delta"]);
}

#[tokio::test]
async fn a_subscription_login_is_left_alone_without_consent_to_probe_with_it() {
    let (sim, gateway, agent) = set_up("").await;
    agent.header("chatgpt-account-id", "a").say("one").await;
    assert_eq!(forms(&sim), ["plain"]);
    assert!(counts(&gateway).await["last_reason"].as_str().unwrap().contains("reuse_login"));
}
