//! Sockets that are refused, close, forget or fail.

use std::time::Duration;

use serde_json::json;
use sidewire_sim::{Handles, Sim, Turn};

use crate::common::dialogue::{Dialogue, events};
use crate::common::{Gateway, forms, turns, within};
use crate::continuation::counts;
use crate::continuation_socket::{DELTA, FULL, STORAGE, open_sockets_become, set_up, sockets};

const REFUSED: &str = "refused socket delta";

/// After a full turn and a delta.
async fn begun(more: &str) -> (Sim, Gateway, Dialogue) {
    let (sim, gateway, mut agent) = set_up(more).await;
    agent.say("one").await;
    agent.say("two").await;
    (sim, gateway, agent)
}

/// A turn in which the model sees the whole history, and the agent one good reply.
async fn say_unharmed(sim: &Sim, agent: &mut Dialogue) {
    let history = agent.clone().push_user("more").history.clone();
    let kinds =
        Vec::from_iter(events(&agent.say("more").await).iter().map(|event| event["type"].to_string()));
    let count = |kind: &str| kinds.iter().filter(|it| it.contains(kind)).count();
    assert_eq!(["created", "response.completed", "error", "failed"].map(count), [1, 1, 0, 0]);
    assert_eq!(turns(sim).pop().unwrap().history, history);
}

/// The next `count` turns get `turn`.
fn script(sim: &Sim, turn: Turn, count: usize) {
    let mut turns = std::iter::repeat_n(turn, count);
    sim.script(move |_| turns.next().unwrap_or_else(|| Turn::text("fine")));
}

#[tokio::test]
async fn a_failed_upgrade_falls_back_in_the_same_turn_and_is_not_tried_with_the_next() {
    for status in [200, 403, 404, 426, 503] {
        for (more, expected) in [("", ["plain", "plain"]), (STORAGE, ["full", "delta"])] {
            let (sim, gateway, mut agent) = set_up(more).await;
            sim.configure(|options| options.refuse_upgrade = Some(status));
            say_unharmed(&sim, &mut agent).await;
            say_unharmed(&sim, &mut agent).await;
            assert_eq!(forms(&sim), expected);
            assert_eq!(sim.exchanges().iter().filter(|it| it.method == "GET").count(), 1);
            assert!(
                gateway.rows(2).await.iter().all(|row| row["error"].is_null() && row["transport"] == "http")
            );
            let off = Vec::from_iter(
                more.is_empty().then(|| format!("route up: it has no socket (status {status})")),
            );
            assert_eq!(gateway.status().await["continuation"]["off"], json!(off));
        }
    }
}

#[tokio::test]
async fn a_refused_key_is_the_agents_to_see_and_says_nothing_about_sockets() {
    let (sim, _gateway, mut agent) = set_up("").await;
    sim.revoke("sk-old");
    let response = agent.clone().header("authorization", "Bearer sk-old").push_user("one").send().await;
    assert_eq!(response.status(), 401);
    agent.say("one").await;
    assert_eq!(forms(&sim), ["refused plain", FULL]);
}

#[tokio::test]
async fn after_a_socket_has_closed_or_grown_old_the_turn_goes_in_full_on_a_new_one() {
    let expire = |sim: &Sim| sim.advance(Duration::from_secs(3600));
    for (end, left) in [(Sim::close_sockets as fn(&Sim), 0), (Sim::cut_sockets, 0), (expire, 1)] {
        let (sim, gateway, mut agent) = begun(STORAGE).await;
        for _ in 0..4 {
            end(&sim);
            open_sockets_become(&sim, left).await;
            say_unharmed(&sim, &mut agent).await;
        }
        say_unharmed(&sim, &mut agent).await;
        let answered = Vec::from_iter(forms(&sim).into_iter().filter(|form| form != REFUSED));
        assert_eq!(answered, [FULL, DELTA, FULL, FULL, FULL, FULL, DELTA]);
        assert_eq!(sockets(&sim).pop(), Some(5));
        let counts = counts(&gateway).await;
        // Wine can report a close after the next delta has left.
        let too_late = counts["retries"].as_u64().filter(|_| sidewire_os::IS_WINDOWS).unwrap_or(0);
        assert_eq!([&counts["full"], &counts["delta"], &counts["warnings"]], [5, 2 + too_late, 0]);
    }
}

#[tokio::test]
async fn a_ping_tells_a_live_socket_from_one_that_has_died_in_silence() {
    let after = async |pause: u64, is_dead: bool| {
        let (sim, _gateway, mut agent) = begun("").await;
        is_dead.then(|| sim.silence_sockets());
        tokio::time::sleep(Duration::from_secs(pause)).await;
        within(say_unharmed(&sim, &mut agent)).await;
        forms(&sim).split_off(2).concat()
    };
    let forms = tokio::join!(after(4, false), after(4, true), after(0, true));
    assert_eq!(forms, (DELTA.into(), FULL.into(), FULL.into()));
}

#[tokio::test]
async fn a_socket_that_closes_before_output_is_replaced_and_then_left_for_http() {
    for events in [0, 1] {
        for (cuts, expected) in [(1, &[DELTA, FULL][..]), (2, &[DELTA, FULL, "plain"])] {
            let (sim, gateway, mut agent) = begun(STORAGE).await;
            script(&sim, Turn::text("lost").cut_after(events), cuts);
            say_unharmed(&sim, &mut agent).await;
            assert_eq!(forms(&sim)[2..], *expected);
            assert_eq!(gateway.rows(5 + cuts).await[4]["error"], "upstream_cut");
        }
    }
}

#[tokio::test]
async fn a_socket_that_closes_in_mid_reply_cuts_the_agent_off_but_only_three_times_in_a_row() {
    let (sim, _gateway, mut agent) = begun("").await;
    script(&sim, Turn::text("cut off later").cut_after(5), 3);
    for _ in 0..3 {
        assert!(agent.clone().push_user("more").send().await.text().await.is_err());
    }
    say_unharmed(&sim, &mut agent).await;
    assert_eq!(forms(&sim)[2..], [DELTA, FULL, FULL, "plain"]);
}

#[tokio::test]
async fn a_lost_handle_is_replaced_unseen_until_that_happens_three_times_in_a_row() {
    let (sim, gateway, mut agent) = begun("retry_full = false").await;
    for forgets in [true, true, false, true, true, true, false] {
        forgets.then(|| sim.forget_on_sockets());
        say_unharmed(&sim, &mut agent).await;
    }
    let lost = [REFUSED, FULL];
    assert_eq!(forms(&sim)[2..], [lost.repeat(2), vec![DELTA], lost.repeat(3), vec!["plain"]].concat());
    let status = gateway.run(&["status"]).await.stdout;
    assert!(status.contains("Off on route up, over a socket: it refuses response ids"), "{status}");
}

#[tokio::test]
async fn a_refused_turn_goes_again_over_http_for_the_providers_own_error() {
    for (turn, status, expected) in [
        (Turn::error(429, "rate_limit_exceeded", "slow down"), 429, 2),
        (Turn::error(401, "invalid_api_key", "no"), 401, 2),
        (Turn::error(503, "overloaded", "no"), 503, 2),
        (Turn::error(400, "invalid_value", "no such tool"), 400, 3),
        (Turn::stream_error("context_length_exceeded", "too long"), 200, 3),
    ] {
        let (sim, gateway, mut agent) = begun(STORAGE).await;
        for _ in 0..3 {
            let before = turns(&sim).len();
            script(&sim, turn.clone().with_header("retry-after", "7"), usize::MAX);
            let mut refused = agent.clone();
            let response = refused.push_user("bad").send().await;
            assert_eq!((response.status().as_u16(), &response.headers()["retry-after"]), (status, &7.into()));
            assert!(response.text().await.unwrap().matches("event: response.created").count() <= 1);
            let attempts = turns(&sim).split_off(before);
            assert_eq!(
                (attempts.len(), attempts.last().unwrap().text()),
                (expected, refused.body().to_string())
            );
            sim.script(|_| Turn::text("fine"));
            say_unharmed(&sim, &mut agent).await;
        }
        assert_eq!(gateway.status().await["continuation"]["off"], json!([]));
    }
}

#[tokio::test]
async fn while_a_rate_limit_or_an_outage_lasts_each_of_the_agents_retries_is_sent_once() {
    for turn in [Turn::error(429, "usage_limit_reached", "no"), Turn::error(503, "overloaded", "no")] {
        let (sim, _gateway, mut agent) = begun(STORAGE).await;
        script(&sim, turn, 4);
        for _ in 0..3 {
            assert!(!agent.clone().push_user("more").send().await.status().is_success());
        }
        say_unharmed(&sim, &mut agent).await;
        say_unharmed(&sim, &mut agent).await;
        assert_eq!(forms(&sim)[2..], [&[REFUSED][..], &["refused plain"; 3], &["plain", FULL]].concat());
    }
}

#[tokio::test]
async fn a_route_that_fails_only_its_deltas_loses_its_sockets_too() {
    let (sim, _gateway, mut agent) = begun("").await;
    for failures in [1, 0, 1, 0, 1, 0] {
        script(&sim, Turn::error(500, "server_error", "no"), failures);
        say_unharmed(&sim, &mut agent).await;
    }
    assert_eq!(
        forms(&sim)[2..],
        [[REFUSED, "plain", FULL].repeat(2), vec![REFUSED, "plain", "plain"]].concat()
    );
}

#[tokio::test]
async fn a_route_that_refuses_on_a_socket_what_it_takes_over_http_loses_its_sockets() {
    let (sim, _gateway, agent) = set_up("").await;
    let mut agent = agent.header("chatgpt-account-id", "a");
    for (turn, refusals) in [1, 1, 0, 1, 1, 1, 0].into_iter().enumerate() {
        agent.fields["instructions"] = turn.to_string().into();
        script(&sim, Turn::error(400, "unknown_parameter", "no"), refusals);
        say_unharmed(&sim, &mut agent).await;
    }
    let refused = ["refused socket full", "plain"];
    assert_eq!(forms(&sim), [refused.repeat(2), vec![FULL], refused.repeat(3), vec!["plain"]].concat());
}

#[tokio::test]
async fn the_probes_find_a_socket_that_refuses_or_ignores_handles_before_any_delta() {
    for handles in [Handles::Ignored, Handles::Refused(400, "what?")] {
        let (sim, _gateway, mut agent) = set_up("").await;
        sim.configure(|options| options.socket_handles = handles);
        for _ in 0..3 {
            say_unharmed(&sim, &mut agent).await;
        }
        assert_eq!(forms(&sim), [FULL, "plain", "plain"]);
    }
}
