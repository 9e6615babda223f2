//! A turn that finds no room, or is past a limit, has its usage recorded and leaves nothing out of date behind.

use serde_json::json;
use sidewire_core::budget::Excess;
use sidewire_core::id::RelayId;

use crate::world::{Client, World, message, output_text, response};

/// Opens a turn while something else holds all of the memory.
fn open_without_room(world: &mut World, client: &mut Client) -> RelayId {
    let mut rest = world.engine.budget().hold();
    rest.set(1 << 30);
    world.open(client.say(&"x".repeat(40_000)))
}

fn skip_turn(world: &mut World, client: &mut Client) {
    let relay = open_without_room(world, client);
    world.respond(relay, client.answered("fine", [50_000, 10_000]));
}

fn begun(mut client: Client) -> (World, Client) {
    let mut world = World::new(json!({}));
    (0..2).for_each(|_| world.turn(&mut client, "hello", [50_000, 0]));
    (world, client)
}

#[test]
fn a_turn_without_room_has_the_row_that_it_would_have_had() {
    let [(mut roomy, mut same), (mut world, mut client)] = [(); 2].map(|()| begun(Client::claude("s")));
    roomy.turn(&mut same, &"x".repeat(40_000), [50_000, 10_000]);
    skip_turn(&mut world, &mut client);
    let [expected, row] = [&roomy, &world].map(|it| serde_json::to_value(it.records[2].row()).unwrap());
    assert!(row == expected && row["cost_usd"].is_f64(), "{row}");
    assert_eq!([&roomy, &world].map(|it| it.engine.status(it.now).not_compared), [0, 1]);
}

#[test]
fn nothing_extends_the_turn_before_a_skipped_one() {
    let (mut world, mut client) = begun(Client::claude("s"));
    let older = world.open(client.say("older"));
    skip_turn(&mut world, &mut client);
    world.respond(older, message(&["late"], [50_000, 0]));
    assert_eq!((world.only().state.as_str(), world.only().requests), ("skipped", 4));
    assert!(world.ask("s").err().unwrap().contains("`gateway.memory_mib` left no room for it"));
    world.turn(&mut client, "the newest", [60_000, 10]);
    assert!(world.fork("s").contains("the newest"));
}

#[test]
fn no_miss_is_judged_across_a_skipped_turn_even_after_a_restart() {
    for client in [Client::claude("s"), Client::claude("s").unlabelled()] {
        for restarts in [false, true] {
            let (mut world, mut client) = begun(client.clone());
            // The skipped turn renews the entry, so the miss that follows is no expiry.
            world.wait(200);
            skip_turn(&mut world, &mut client);
            world.wait(200);
            if restarts {
                // The ledger keeps the last of each conversation.
                world.stored.drain(..world.stored.len() - 1);
                world.restart();
            }
            (0..2).for_each(|_| world.turn(&mut client, "again", [0, 60_000]));
            assert_eq!(world.causes(), "- - - - provider");
        }
    }
}

#[test]
fn a_delta_on_a_skipped_turn_is_not_taken_for_a_whole_history() {
    let (mut world, mut client) = (World::new(json!({})), Client::gpt("s"));
    client.options["store"] = json!(true);
    for turn in 0..3 {
        client.history.clear();
        let relay =
            if turn == 1 { open_without_room(&mut world, &mut client) } else { world.open(client.say("hi")) };
        world.respond(relay, response(&format!("resp_{turn}"), output_text("fine"), [0, 5000]));
        client.options["previous_response_id"] = json!(format!("resp_{turn}"));
    }
    assert!(world.ask("s").err().unwrap().contains("a history that the gateway has not seen"));
    assert_eq!(world.causes(), "- - -");
}

#[test]
fn a_reply_that_is_not_kept_whole_is_not_extended() {
    let (mut world, mut client) = begun(Client::claude("s"));
    let (relay, mut rest) = (world.open(client.say("write")), world.engine.budget().hold());
    rest.set(1 << 30);
    world.respond(relay, message(&[&*"x".repeat(1000); 100], [50_000, 0]));
    assert_eq!(
        (world.records[2].usage.unwrap().output, world.records[2].not_compared),
        (5, Some(Excess::Memory))
    );
    assert!(world.ask("s").is_err());
}

#[test]
fn a_request_with_too_many_of_anything_is_recorded_under_its_model() {
    let (entries, values) = (Excess::Entries(200_000), Excess::Values(100_000));
    for (body, part, excess) in [
        (r#"{"messages":[],@"model":"claude-sonnet-4-5"}"#, r#""messages":[],"#, entries),
        (r#"{"messages":[@0],"model":"claude-sonnet-4-5"}"#, "0,", entries),
        (r#"{"messages":[],"tools":[@0],"model":"claude-sonnet-4-5"}"#, "0,", entries),
        (r#"{"messages":[{"content":[@0]}],"model":"claude-sonnet-4-5"}"#, "{},", values),
        (r#"{"messages":[],"metadata":{@"a":0},"model":"claude-sonnet-4-5"}"#, r#""a":0,"#, values),
    ] {
        let (mut world, client) = begun(Client::claude("s"));
        let relay = world.open_with(client.head(), body.replace('@', &part.repeat(200_000)).into());
        world.respond(relay, message(&["hi"], [0, 7]));
        let record = &world.records[2];
        assert_eq!((record.not_compared, record.usage.unwrap().cache_write), (Some(excess), 7), "{body}");
        // Of so many top-level keys only the first are read.
        assert_eq!(record.cost_usd.is_some(), !part.starts_with("\"messages"), "{body}");
        assert!(world.ask("s").is_err() && world.engine.budget().used() < 1 << 20);
    }
}

#[test]
fn turns_under_way_take_the_room_of_the_least_recently_used() {
    let mut world = World::new(json!({"gateway": {"memory_mib": 40}}));
    let padded = |client: &mut Client| [client.say("hi").body().to_vec(), vec![b' '; 1 << 20]].concat();
    let mut clients = Vec::from_iter((0..40).map(|at| Client::claude(&at.to_string())));
    for client in &mut clients {
        let relay = world.open_with(client.head(), padded(client).into());
        world.respond(relay, client.answered("fine", [0, 0]));
    }
    for client in clients.iter_mut().rev().take(20) {
        world.open_with(client.head(), padded(client).into());
        assert!(world.engine.budget().used() <= (40 + 16) << 20);
    }
    assert_eq!(world.conversations().iter().filter(|it| it.state == "waiting").count(), 20);
}
