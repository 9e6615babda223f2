//! The first turn after a restart is judged by what was stored of the last one before it.

use serde_json::json;

use crate::world::{Client, World};

fn before_restart(mut client: Client, turns: usize) -> (World, Client) {
    let mut world = World::new(json!({}));
    client.options["system"] = "It is Monday.".into();
    client.options["tools"] = json!([{"name": "read"}, {"name": "bash"}]);
    (0..turns).for_each(|turn| world.turn(&mut client, &format!("secret {turn}"), [50_000, 0]));
    world.restart();
    world.records.clear();
    (world, client)
}

#[test]
fn the_mornings_resume_is_expiry_and_a_warm_one_is_no_miss() {
    for client in [Client::claude("s"), Client::claude("s").unlabelled()] {
        for (pause, read, cause) in
            [(60, 50_000, "-"), (60, 0, "provider"), (400, 0, "expiry"), (50_000, 0, "expiry")]
        {
            let (mut world, mut client) = before_restart(client.clone(), 3);
            world.wait(pause);
            world.turn(&mut client, "good morning", [read, 50_020 - read]);
            assert_eq!(world.causes(), cause);
            assert!(
                world.records[0]
                    .miss
                    .iter()
                    .all(|miss| miss.lost_tokens == 50_000 && miss.lost_usd > Some(0.1))
            );
        }
    }
}

#[test]
fn a_change_is_named_and_placed_by_digests_alone() {
    type Change = fn(&mut Client);
    let changes: [(Change, &str); 10] = [
        (|it| it.options["model"] = "claude-opus-5-5".into(), "model: model"),
        (|it| it.options["system"] = "It is Tuesday.".into(), "system_text: system block 0"),
        (|it| it.options["tools"][1]["description"] = "new".into(), "tools_changed: tool 1 (bash)"),
        (
            |it| it.options["tools"].as_array_mut().unwrap().push(json!({"name": "grep"})),
            "tools_added: tool 2 (grep)",
        ),
        (|it| it.options["tools"].as_array_mut().unwrap().reverse(), "tools_reordered: tool 0 (bash)"),
        (|it| drop(it.options["tools"].as_array_mut().unwrap().remove(0)), "tools_removed: tool 0"),
        (|it| it.options["output_config"] = json!({"effort": "low"}), "options: output_config.effort"),
        (|it| it.history[2]["content"] = "edited".into(), "replay: message 2"),
        (|it| it.history[100]["content"] = "edited".into(), "replay: messages 92 to 104"),
        (|it| *it = it.clone().header("x-api-key", "another"), "account: the credential"),
    ];
    for (change, expected) in changes {
        let (mut world, mut client) = before_restart(Client::claude("s"), 100);
        change(&mut client);
        world.turn(&mut client, "again", [0, 50_020]);
        let finding = world.records[0].miss.clone().expect(expected).finding;
        assert_eq!(format!("{}: {}", finding.cause, finding.place.unwrap()), expected);
        assert!(
            world
                .stored
                .iter()
                .all(|json| json.len() < 2500 && !json.contains("secret") && !json.contains("Monday"))
        );
    }
}

#[test]
fn a_compacted_history_and_another_conversation_are_cold_starts() {
    let (mut world, mut client) = before_restart(Client::claude("s"), 5);
    client.history.clear();
    world.turn(&mut client.clone().header("x-sidewire-session", "other"), "secret 0", [0, 50_000]);
    world.turn(&mut client, "a summary", [0, 9000]);
    assert_eq!(world.causes(), "- -");
}

#[test]
fn a_summary_that_extends_the_history_and_a_retry_with_another_opening_are_judged_too() {
    let (mut world, client) = before_restart(Client::claude("s"), 5);
    world.wait(50_000);
    world.turn(&mut client.header("x-sidewire-purpose", "compaction"), "sum up", [0, 50_020]);
    assert_eq!(world.causes(), "expiry");
    let (mut world, mut client) = before_restart(Client::claude("s"), 5);
    client.history[0]["content"] = "edited".into();
    client.history.truncate(8);
    world.turn(&mut client, "again", [0, 50_000]);
    assert_eq!(world.causes(), "replay");
}
