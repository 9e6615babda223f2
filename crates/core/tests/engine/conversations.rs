use std::time::Duration;

use serde_json::json;
use sidewire_api::SessionEventKind;
use sidewire_core::engine::Input;
use sidewire_core::id::{RelayId, SessionId};

use crate::world::{Client, World, message, refusal};

#[test]
fn a_record_has_the_times_of_its_inputs() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    let (started, relay) = (world.now.wall, world.open(client.say("hello")));
    world.wait(7);
    assert_eq!(world.only().state, "waiting");
    world.respond(relay, client.answered("hi", [0, 2000]));
    assert_eq!((world.records[0].started.wall, world.records[0].duration), (started, Duration::from_secs(7)));
    assert_eq!((world.only().state.as_str(), world.only().context_tokens), ("idle", Some(2008)));
}

#[test]
fn any_clients_session_label_holds_through_a_new_history_and_a_restart() {
    let ids = [b"one", b"two"].map(|seed| {
        let (mut world, mut client) = (World::seeded(json!({}), seed), Client::claude("s"));
        world.turn(&mut client, "first", [0, 0]);
        world.turn(&mut client, "second", [0, 0]);
        client.history.clear();
        world.turn(&mut client, "a summary", [0, 0]);
        assert_eq!(world.only().requests, 3);
        world.only().id
    });
    assert_eq!(ids[0], ids[1]);
}

#[test]
fn another_session_header_of_an_unknown_client_leaves_it_to_the_content() {
    let mut world = World::new(json!({}));
    for prompt in ["one task", "another task"] {
        world.turn(&mut Client::claude("").unlabelled().header("x-session-id", "shared"), prompt, [0, 0]);
    }
    assert_eq!(world.conversations().len(), 2);
}

#[test]
fn senders_that_share_a_session_get_ids_of_their_own() {
    let mut world = World::new(json!({}));
    let agents = ["opencode/1", "pi/1", "codex/1", "curl/8"];
    let mut clients = agents.map(|agent| Client::claude("same").header("user-agent", agent));
    clients.iter_mut().for_each(|client| client.options["tools"] = json!([{"name": "read"}]));
    for _ in 0..2 {
        clients.iter_mut().for_each(|client| world.turn(client, "hello", [0, 0]));
    }
    let mut ids: Vec<_> = world.conversations().into_iter().map(|it| (it.id, it.requests)).collect();
    ids.sort();
    ids.dedup_by(|a, b| a.0 == b.0);
    assert_eq!(ids.iter().map(|(_, requests)| *requests).collect::<Vec<_>>(), [2; 4]);
}

/// A conversation with one answered turn, then an `older` and a `newer` one that are both open.
fn two_at_once() -> (World, [RelayId; 2]) {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    world.turn(&mut client, "first", [0, 0]);
    let relays = ["older", "newer"].map(|prompt| world.open(client.clone().say(prompt)));
    (world, relays)
}

#[test]
fn a_turn_stays_open_when_a_newer_one_fails() {
    let (mut world, [older, newer]) = two_at_once();
    world.respond(newer, refusal(429, "rate_limit_error"));
    assert_eq!(world.only().state, "waiting");
    assert_eq!(world.ask("s").err().unwrap(), "waiting");
    world.respond(older, message(&["done"], [0, 0]));
    // The newest turn has failed, and asides use the one before.
    assert_eq!(world.only().state, "failed");
    assert!(world.fork("s").contains("older"));
}

#[test]
fn an_older_turn_that_ends_last_does_not_replace_the_newer_one() {
    for ending in [message(&["done"], [0, 0]), refusal(500, "api_error")] {
        let (mut world, [older, newer]) = two_at_once();
        world.respond(newer, message(&["done"], [0, 0]));
        assert_eq!(world.only().state, "idle");
        assert!(world.fork("s").contains("newer"));
        world.respond(older, ending);
        assert_eq!(world.only().state, "idle");
        assert!(world.fork("s").contains("newer"));
        assert_eq!(world.records.len(), 3);
    }
}

#[test]
fn turns_that_were_open_when_the_user_moved_do_not_become_the_observation() {
    let (mut world, relays) = two_at_once();
    world.give(Input::Session(SessionId("s".into()), SessionEventKind::Moved, None));
    relays.into_iter().for_each(|relay| world.respond(relay, message(&["done"], [0, 0])));
    assert_eq!(world.only().state, "moved");
    assert!(world.ask("s").err().unwrap().contains("another branch"));
}

#[test]
fn clines_summary_has_no_session_and_still_belongs_to_that_of_its_own_launch() {
    let cline = |launch: &str, system: &str| {
        let mut client = Client::chat("m").unlabelled().header("user-agent", "Cline/3").launched(launch);
        client.history.push(json!({"role": "system", "content": system}));
        client
    };
    let mut world = World::new(json!({}));
    for launch in ["one", "two"] {
        let mut client = cline(launch, "You are Cline.").header("x-task-id", launch);
        client.options["tools"] = json!([{"type": "function", "function": {"name": "read_files"}}]);
        world.turn(&mut client, "hello", [0, 4000]);
    }
    world.turn(&mut cline("one", "Summarize the provided coding session."), "hello, fine", [0, 100]);
    let owners: Vec<_> = world.records.iter().map(|record| record.owner.conversation).collect();
    assert!(owners[2] == owners[0] && owners[2] != owners[1], "{owners:?}");
}
