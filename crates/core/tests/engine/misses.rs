use serde_json::json;
use sidewire_api::LaunchEvent;

use crate::world::{Client, World, message};

fn causes(world: &World) -> Vec<String> {
    world.engine.misses().into_iter().map(|why| why.miss.finding.cause).collect()
}

#[test]
fn the_same_loss_is_the_providers_before_the_lifetime_and_expiry_after_it() {
    for (pause, cause) in [(299, "provider"), (300, "expiry")] {
        let (mut world, mut client) = (World::new(json!({})), Client::claude("s").launched("l"));
        world.turn(&mut client, "first", [0, 50_000]);
        world.wait(pause);
        world.turn(&mut client, "second", [0, 50_020]);
        assert_eq!(causes(&world), [cause]);
        assert_eq!(world.records[1].miss.as_ref().unwrap().lost_tokens, 50_000);
        assert!(
            matches!(&world.notices[..], [LaunchEvent::Miss { session: Some(session), .. }] if session == "s")
        );
    }
}

#[test]
fn an_aside_that_reads_the_entry_renews_it() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    world.turn(&mut client, "first", [0, 50_000]);
    let expires = world.only().account.expires.unwrap();
    world.wait(200);
    let call = world.ask("s").unwrap().call().unwrap();
    world.send(&call, message(&["because"], [50_000, 40]));
    assert_eq!(world.only().account.expires.unwrap().duration_since(expires).as_secs(), 200);
    world.wait(200);
    world.turn(&mut client, "second", [0, 50_020]);
    assert_eq!(causes(&world), ["provider"]);
}

#[test]
fn a_turn_sent_before_the_first_reply_has_begun_is_a_race() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    let relays = ["first", "second"].map(|prompt| world.open(client.say(prompt)));
    relays.into_iter().for_each(|relay| world.respond(relay, message(&["fine"], [0, 50_000])));
    assert_eq!(causes(&world), ["race"]);
}
