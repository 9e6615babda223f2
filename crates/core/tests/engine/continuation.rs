use serde_json::{Value, json};
use sidewire_core::conversation::Setback;
use sidewire_core::engine::Command;
use sidewire_core::record::ErrorCode;
use sidewire_core::socket::Failure;

use crate::world::{Client, World, attempt, output_text, parsed, refusal, response};

/// After a first turn, with the first probe unanswered.
pub fn begun(mut settings: Value) -> (World, Client) {
    settings["continuation"] = json!({"enabled": true, "allow_provider_storage": true});
    let (mut world, mut client) = (World::new(settings), Client::gpt("s"));
    assert_eq!(turn(&mut world, &mut client, 1000)["store"], true);
    (world, client)
}

/// Returns the body that went upstream.
fn turn(world: &mut World, client: &mut Client, prompt_tokens: u64) -> Value {
    let relay = world.open(client.say("go on"));
    let body = world.plan(relay).body.unwrap_or_else(|| client.body());
    world.respond(relay, client.answered("fine", [0, prompt_tokens]));
    parsed(&body)
}

pub fn answer_probes(world: &mut World, second_tokens: u64) {
    world.answer_call(response("resp_probe", output_text("OK"), [0, 100]));
    let second = world.answer_call(response("resp_other", output_text("OK"), [0, second_tokens]));
    assert_eq!(second["previous_response_id"], "resp_probe");
}

#[test]
fn after_the_probes_each_turn_sends_only_what_is_new_until_the_state_is_too_old() {
    let (mut world, mut client) = begun(json!({}));
    answer_probes(&mut world, 110);
    for step in 1..=3 {
        world.wait(30 * 60);
        let sent = turn(&mut world, &mut client, 1000 + step);
        assert_eq!(sent["previous_response_id"], format!("resp_{}", step * 2));
        assert_eq!(sent["input"].as_array().unwrap().len(), 1);
    }
    world.wait(30 * 60 + 1);
    assert_eq!(turn(&mut world, &mut client, 2000)["input"].as_array().unwrap().len(), 9);
    let counts = world.only().continuation;
    assert_eq!(
        (counts.full, counts.delta, counts.last_reason.unwrap().as_str()),
        (2, 3, "the state was too old")
    );
}

#[test]
fn a_turn_waits_for_the_probes_but_only_three_seconds() {
    for is_answered in [true, false] {
        let (mut world, mut client) = begun(json!({}));
        let relay = world.open(client.say("go on"));
        let ticket = world.submit(Command::Plan(relay));
        world.wait(2);
        assert!(world.answer(ticket).is_none() && world.engine.is_pending(ticket));
        if is_answered {
            answer_probes(&mut world, 110)
        } else {
            world.wait(1)
        }
        let sent = parsed(&attempt(world.answer(ticket).unwrap()).unwrap().body.unwrap());
        assert_eq!(sent.get("previous_response_id").is_some(), is_answered);
    }
}

#[test]
fn a_route_that_ignores_handles_gets_the_agents_own_bytes() {
    let (mut world, mut client) = begun(json!({}));
    answer_probes(&mut world, 10);
    assert_eq!(turn(&mut world, &mut client, 1100)["store"], false);
    assert_eq!(
        world.engine.status(world.now).continuation.off,
        ["route openai: it accepts response ids and ignores them"]
    );
}

#[test]
fn probes_that_showed_nothing_are_repeated_after_ten_minutes() {
    let (mut world, mut client) = begun(json!({}));
    world.answer_call(refusal(500, "server_error"));
    for (pause, calls) in [(599, 0), (1, 1)] {
        world.wait(pause);
        turn(&mut world, &mut client, 1100);
        assert_eq!(world.calls.len(), calls);
    }
}

#[test]
fn a_lost_handle_is_retried_in_full_once_and_both_attempts_are_recorded() {
    let (mut world, mut client) = begun(json!({}));
    answer_probes(&mut world, 110);
    let (relay, lost) = (world.open(client.say("go on")), || refusal(400, "previous_response_not_found"));
    assert!(world.plan(relay).retriable);
    assert_eq!(parsed(&world.retry(relay, lost()).unwrap().body.unwrap())["input"], json!(client.history));
    assert!(world.retry(relay, refusal(500, "server_error")).is_none());
    world.respond(relay, client.answered("fine", [0, 1100]));
    assert_eq!(world.records[3..].iter().map(|it| it.status.unwrap()).collect::<Vec<_>>(), [400, 200]);
    assert_eq!(world.only().continuation.retry_outcome.unwrap(), "succeeded");
}

#[test]
fn a_reply_that_cannot_have_had_the_history_switches_the_route_off() {
    let (mut world, mut client) = begun(json!({}));
    answer_probes(&mut world, 110);
    turn(&mut world, &mut client, 12);
    assert_eq!(world.records[3].error, Some(ErrorCode::HistoryLost));
    assert_eq!(world.engine.status(world.now).problems.len(), 1);
    assert_eq!(turn(&mut world, &mut client, 1200)["store"], false);
}

#[test]
fn a_refusal_counts_against_the_route_only_if_the_retry_succeeds() {
    let (mut world, mut client) = begun(json!({}));
    answer_probes(&mut world, 110);
    for step in 1..=4 {
        let relay = world.open(client.clone().say("too long"));
        world.plan(relay);
        let retries =
            [(); 3].map(|()| world.retry(relay, refusal(400, "anything")).map(|it| it.body.is_some()));
        assert_eq!(retries, [Some(true), Some(false), None]);
        world.respond(relay, refusal(400, "anything"));
        turn(&mut world, &mut client, 1000 + step);
    }
    assert!(world.engine.status(world.now).continuation.off.is_empty());
}

fn on_sockets() -> (World, Client) {
    let mut client = Client::gpt("s");
    client.options["stream"] = true.into();
    (World::new(json!({"continuation": {"enabled": true}})), client)
}

#[test]
fn a_failed_upgrade_is_tried_again_soon_after_an_outage_and_late_after_a_plain_no() {
    for (status, pause) in [(None, 300), (Some(503), 300), (Some(404), 3600)] {
        let (mut world, mut client) = on_sockets();
        let relay = world.open(client.say("go on"));
        assert!(world.plan(relay).socket.is_some());
        let retried =
            attempt(world.command(Command::Retry(relay, Setback::Socket(Failure::Upgrade(status)))));
        assert!(retried.unwrap().body.is_none());
        world.respond(relay, client.answered("fine", [0, 1000]));
        assert_eq!((world.records.len(), world.only().continuation.full), (1, 1));
        for (seconds, is_on_socket) in [(pause - 1, false), (1, true)] {
            world.wait(seconds);
            let relay = world.open(client.say("go on"));
            assert_eq!(world.plan(relay).socket.is_some(), is_on_socket);
        }
    }
}

#[test]
fn a_socket_that_gives_no_reply_is_waited_for_once_an_hour() {
    let (mut world, mut client) = on_sockets();
    let relay = world.open(client.say("go on"));
    world.plan(relay);
    let retried = attempt(world.command(Command::Retry(relay, Setback::Socket(Failure::Silent))));
    assert!(retried.unwrap().body.is_none());
    world.respond(relay, client.answered("fine", [0, 1000]));
    assert_eq!(world.records.len(), 2);
    for (seconds, is_on_socket) in [(3599, false), (1, true)] {
        world.wait(seconds);
        let relay = world.open(client.say("go on"));
        assert_eq!(world.plan(relay).socket.is_some(), is_on_socket);
    }
}

#[test]
fn a_route_that_has_stored_the_probes_is_not_switched_off_by_one_refusal() {
    let (mut world, mut client) = begun(json!({}));
    answer_probes(&mut world, 110);
    world.wait(3600);
    for off in [0, 0, 1] {
        let relay = world.open(client.say("go on"));
        world.plan(relay);
        assert!(world.retry(relay, refusal(408, "timeout")).unwrap().body.is_none());
        world.respond(relay, client.answered("fine", [0, 1100]));
        assert_eq!(world.engine.status(world.now).continuation.off.len(), off);
    }
}
