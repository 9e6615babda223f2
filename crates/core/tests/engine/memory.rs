use serde_json::json;
use sidewire_core::feature::search::{Environment, Target};

use crate::world::{Client, World, message, output_text, refusal, response};

/// One MiB for all, with a small conversation in it.
fn world() -> World {
    let mut world = World::new(json!({"gateway": {"memory_mib": 1}}));
    world.turn(&mut Client::claude("small"), &"s".repeat(100_000), [0, 2000]);
    world
}

fn sessions(world: &World) -> Vec<String> {
    let mut sessions: Vec<_> = world.conversations().into_iter().filter_map(|it| it.session).collect();
    sessions.sort();
    sessions
}

#[test]
fn a_reply_is_charged_for_its_text_and_not_for_its_events() {
    let mut world = world();
    let (relay, reply) = (world.open(Client::claude("long").say("go on")), message(&["x"; 20_000], [0, 0]));
    assert!(reply.1.len() > 1 << 20);
    world.respond(relay, reply);
    assert!(world.ask("small").is_ok() && world.ask("long").is_ok());
}

#[test]
fn a_request_is_charged_for_all_of_the_body_that_it_keeps_alive() {
    let mut world = world();
    for session in ["a", "b"] {
        let mut client = Client::claude(session);
        let padded = [client.say("hello").body().to_vec(), vec![b' '; 500_000]].concat();
        let relay = world.open_with(client.head(), padded.into());
        world.respond(relay, message(&["hi"], [0, 0]));
    }
    assert_eq!(sessions(&world), ["a", "b"]);
}

#[test]
fn the_request_of_a_failed_turn_is_charged_beside_the_observation() {
    let mut world = world();
    for session in ["a", "b"] {
        let mut client = Client::claude(session);
        world.turn(&mut client, &"x".repeat(245_000), [0, 2000]);
        let relay = world.open(client.say("again"));
        world.respond(relay, refusal(500, "api_error"));
    }
    assert_eq!(sessions(&world), ["a", "b"]);
}

#[test]
fn a_history_that_deltas_share_is_charged_once() {
    let (mut world, mut client) = (world(), Client::gpt("deltas"));
    client.options["store"] = json!(true);
    for turn in 0..40 {
        client.history.clear();
        let relay = world.open(client.say(&"x".repeat(if turn == 0 { 400_000 } else { 1000 })));
        world.respond(relay, response(&format!("resp_{turn}"), output_text("fine"), [0, 10]));
        client.options["previous_response_id"] = json!(format!("resp_{turn}"));
    }
    assert!(world.ask("small").is_ok());
    assert!(world.fork("deltas").len() > 439_000);
}

#[test]
fn a_very_large_conversation_evicts_no_other_and_says_why_it_cannot_be_asked() {
    let (mut world, mut large) =
        (world(), Client::claude("large").unlabelled().header("x-session-id", "large"));
    world.turn(&mut large, &"x".repeat(2 << 20), [0, 2000]);
    // Also while its turn is open.
    let relay = world.open(large.say("again"));
    world.turn(&mut Client::claude("other"), "hello", [0, 0]);
    world.respond(relay, large.answered("fine", [2000, 10]));

    assert_eq!(sessions(&world), ["large", "other", "small"]);
    assert!(world.ask("small").is_ok() && world.ask("other").is_ok());
    let why = world.ask("large").err().unwrap();
    assert!(why.contains("too large to keep: it needs 3 MiB") && why.contains("memory_mib"), "{why}");
    assert_eq!(world.records[1].owner.conversation, world.records[3].owner.conversation);
}

#[test]
fn a_large_conversation_is_kept_while_there_is_room_and_again_once_it_has_shrunk() {
    let (mut world, mut large) = (world(), Client::claude("large"));
    world.turn(&mut large, &"x".repeat(800_000), [0, 2000]);
    assert!(world.ask("large").is_ok());
    world.turn(&mut large, &"y".repeat(200_000), [2000, 10]);
    assert!(world.ask("large").is_err());
    large.history.clear();
    world.turn(&mut large, "a summary", [0, 2000]);
    assert!(world.ask("large").is_ok() && world.ask("small").is_ok());
}

#[test]
fn a_large_conversation_that_can_fit_takes_the_room_of_those_no_longer_in_use() {
    for (size, left) in [(1_000_000, vec!["large"]), (2_000_000, vec!["large", "small"])] {
        let mut world = world();
        world.wait(3600);
        world.turn(&mut Client::claude("large"), &"x".repeat(size), [0, 2000]);
        assert_eq!(world.ask("large").is_ok(), left.len() == 1);
        assert_eq!(sessions(&world), left);
    }
}

#[test]
fn a_search_for_a_conversation_that_was_too_large_does_not_go_to_the_fallback() {
    let search = json!({"fallback": "openrouter/other", "fallback_key_env": "KEY"});
    let mut world = World::new(json!({"gateway": {"memory_mib": 1}, "search": search}));
    world.turn(&mut Client::gpt("large"), &"x".repeat(2 << 20), [0, 2000]);
    let (base, key) = (Some("https://openrouter.ai".into()), Some("key".into()));
    let environment = Environment { base, key, egress: Default::default() };
    let found = Target::find(world.engine.view(world.now), &Default::default(), None, environment);
    assert!(found.err().unwrap().contains("too large to keep"));
}

#[test]
fn the_least_recently_used_go_first_but_none_with_an_open_turn() {
    let mut world = world();
    let mut busy = Client::claude("busy");
    let [_, newer] = ["older", "newer"].map(|prompt| world.open(busy.say(prompt)));
    world.respond(newer, refusal(500, "api_error"));
    for session in ["a", "b", "c", "d", "e"] {
        world.turn(&mut Client::claude(session), &"x".repeat(300_000), [0, 0]);
    }
    assert_eq!(sessions(&world), ["busy", "c", "d", "e"]);
}
