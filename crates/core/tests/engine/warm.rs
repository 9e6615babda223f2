use std::time::Duration;

use serde_json::json;
use sidewire_api::Warm;
use sidewire_core::engine::{Answer, Command, Input};
use sidewire_core::id::LaunchId;

use crate::world::{Client, World, message};

const CACHED: u64 = 50_000;

fn after_a_turn(keep_warm: serde_json::Value) -> (World, Client) {
    let (mut world, mut client) =
        (World::new(json!({"keep_warm": keep_warm})), Client::claude("s").launched("l"));
    world.give(Input::Launch { id: LaunchId("l".into()), is_attached: true });
    world.turn(&mut client, "first", [0, CACHED]);
    (world, client)
}

/// The seconds at which refreshes are sent within a day, if each reads `read` tokens.
fn refreshes(world: &mut World, read: u64) -> Vec<u64> {
    std::iter::from_fn(|| {
        world.wait(86_400);
        world.calls.front()?;
        assert_eq!(world.answer_call(message(&[], [read, CACHED - read]))["max_tokens"], 0);
        Some(world.now.uptime.as_secs())
    })
    .collect()
}

fn state(world: &World) -> String {
    world.only().account.warm.unwrap()
}

#[test]
fn nothing_is_timed_or_sent_by_default() {
    let (mut world, _) = after_a_turn(json!({}));
    assert_eq!(world.engine.deadline(), None);
    assert!(refreshes(&mut world, CACHED).is_empty());
}

#[test]
fn refreshes_come_at_nine_tenths_of_the_lifetime_until_the_cap() {
    let (mut world, _) = after_a_turn(json!({"enabled": true, "max_time": "20m"}));
    assert_eq!(refreshes(&mut world, CACHED), [270, 540, 810, 1080]);
    assert_eq!(
        (state(&world).as_str(), world.engine.deadline()),
        ("stopped: the cap on time is reached", None)
    );
}

#[test]
fn by_default_refreshes_cost_less_than_going_cold() {
    let (mut world, _) = after_a_turn(json!({"enabled": true}));
    let cold = world.only().account.cold_usd.unwrap();
    assert_eq!(refreshes(&mut world, CACHED).len(), 8);
    assert!(world.records[1..].iter().map(|record| record.cost_usd.unwrap()).sum::<f64>() < cold);
}

#[test]
fn a_refresh_that_writes_is_the_last() {
    let (mut world, _) = after_a_turn(json!({"enabled": true}));
    assert_eq!(refreshes(&mut world, 0), [270]);
    assert_eq!(state(&world), "stopped: a refresh wrote the entry instead of reading it");
}

#[test]
fn a_turn_starts_the_wait_again_and_an_overtaken_refresh_does_not_count() {
    let (mut world, mut client) = after_a_turn(json!({"enabled": true, "max_time": "5m"}));
    world.wait(270);
    world.turn(&mut client, "second", [CACHED, 0]);
    world.answer_call(message(&[], [0, CACHED]));
    assert_eq!(refreshes(&mut world, CACHED), [540]);
}

#[test]
fn an_entry_that_expired_while_the_laptop_slept_is_left_alone() {
    let (mut world, _) = after_a_turn(json!({"enabled": true}));
    world.now.wall += Duration::from_hours(1);
    assert!(refreshes(&mut world, CACHED).is_empty());
    assert_eq!(state(&world), "stopped: the entry has expired");
}

#[test]
fn a_stalled_turn_that_its_retry_has_overtaken_holds_nothing_up() {
    let (mut world, mut client) = after_a_turn(json!({"enabled": true, "max_time": "5m"}));
    world.open(client.clone().say("second"));
    world.turn(&mut client, "second", [CACHED, 0]);
    assert_eq!(refreshes(&mut world, CACHED), [270]);
}

#[test]
fn it_ends_when_the_agent_exits() {
    let (mut world, _) = after_a_turn(json!({"enabled": true}));
    world.give(Input::Launch { id: LaunchId("l".into()), is_attached: false });
    assert!(refreshes(&mut world, CACHED).is_empty());
    assert_eq!(state(&world), "stopped: the agent has exited");
}

#[test]
fn a_wish_that_cannot_be_met_leaves_the_one_before_in_force() {
    let (mut world, _) = after_a_turn(json!({}));
    let wish = |ms| Command::Warm(Warm { max_time_ms: Some(ms), ..Warm::default() });
    assert!(matches!(world.command(wish(600_000)), Answer::Warm(Ok(_))));
    assert!(
        matches!(world.command(wish(1000)), Answer::Warm(Err(why)) if why.contains("before the first refresh"))
    );
    assert_eq!(refreshes(&mut world, CACHED), [270, 540]);
}
