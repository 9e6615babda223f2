use serde_json::{Value, json};
use sidewire_api::Compact;
use sidewire_core::conversation::HostRequest;
use sidewire_core::engine::{Answer, Command};
use sidewire_core::feature::checkpoint::{CompactionJob, Step};

use crate::continuation::{answer_probes, begun};
use crate::world::{Client, World, output_text, parsed, refusal, response};

fn opaque() -> Value {
    json!({"type": "compaction", "encrypted_content": "sealed"})
}

fn job() -> (World, CompactionJob) {
    let (mut world, mut client) = begun(json!({"compaction": {"mode": "native"}}));
    answer_probes(&mut world, 110);
    let span = HostRequest::read(client.head(), client.say("filler").body()).unwrap();
    let wish: Compact =
        serde_json::from_value(json!({"session": "s", "loan": "", "window": 200_000})).unwrap();
    let Answer::Compaction(job) = world.command(Command::Compact(wish, Some(span), "c1".into())) else {
        panic!()
    };
    (world, *job.unwrap())
}

/// With a client whose history is the portable form of a checkpoint that it has shown.
fn compacted() -> (World, Client) {
    let (mut world, mut job) = job();
    let outcome = world.send(&job.call(), response("resp_c", opaque(), [0, 1000]));
    let Step::Done(result) = job.next(&outcome) else { panic!("the result is valid") };
    let shown = world.command(Command::ShowCheckpoint(result.checkpoint.unwrap()));
    assert!(matches!(shown, Answer::CheckpointShown(Ok(()))));
    let mut client = Client::gpt("s").header("x-sidewire-checkpoint", "c1");
    client.say(&result.summary.unwrap());
    (world, client)
}

#[test]
fn a_checkpoint_is_replayed_under_continuation_and_asides_see_it() {
    let (mut world, mut client) = compacted();
    for (turn, is_delta) in [(1, false), (2, true)] {
        let relay = world.open(client.say("go on"));
        let sent = parsed(&world.plan(relay).body.unwrap());
        assert_eq!(sent.get("previous_response_id").is_some(), is_delta);
        assert_eq!(sent["input"].as_array().unwrap().contains(&opaque()), !is_delta);
        world.respond(relay, client.answered("fine", [0, 500 * turn]));
    }
    assert!(world.fork("s").contains("sealed") && !world.fork("s").contains("[sidewire checkpoint"));
    assert_eq!(world.only().replay.unwrap().portable_because, None);
}

#[test]
fn a_refused_checkpoint_gives_way_to_portable_history_from_then_on() {
    let (mut world, mut client) = compacted();
    let relay = world.open(client.say("go on"));
    assert!(world.plan(relay).retriable);
    let retried = world.retry(relay, refusal(422, "in_a_relays_own_words")).unwrap();
    assert_eq!(parsed(&retried.body.unwrap())["input"], json!(client.history));
    world.respond(relay, client.answered("fine", [0, 500]));
    let relay = world.open(client.say("go on"));
    world.plan(relay);
    assert_eq!(world.only().replay.unwrap().portable_because.unwrap(), "the provider refused it");
}

#[test]
fn a_checkpoint_is_not_blamed_for_a_refusal_that_comes_without_it_too() {
    for last in [refusal(400, "invalid_value"), response("resp_9", output_text("fine"), [0, 500])] {
        let (mut world, mut client) = compacted();
        let relay = world.open(client.say("go on"));
        world.plan(relay);
        world.retry(relay, refusal(400, "invalid_value")).unwrap();
        assert!(world.retry(relay, refusal(400, "invalid_value")).unwrap().body.is_none());
        world.respond(relay, last);
        let relay = world.open(client.say("go on"));
        assert!(parsed(&world.plan(relay).body.unwrap())["input"].as_array().unwrap().contains(&opaque()));
    }
}

#[test]
fn a_compaction_is_repeated_then_tried_in_its_other_form_and_reports_the_first_refusal() {
    let (mut world, mut job) = job();
    let first = job.call();
    assert!(matches!(job.next(&world.send(&first, refusal(503, "server_error"))), Step::Repeat(_)));
    let Step::Send(second) = job.next(&world.send(&first, refusal(400, "unknown_item"))) else { panic!() };
    assert_eq!(second.head.url.path(), "/v1/responses/compact");
    assert_ne!(first.head.headers["idempotency-key"], second.head.headers["idempotency-key"]);
    let Step::Done(result) = job.next(&world.send(&second, refusal(404, "not_found"))) else { panic!() };
    assert!(result.error.unwrap().contains("refused the compaction (status 400, unknown_item)"));
}

#[test]
fn a_host_without_a_span_gets_a_summary_only_of_the_turn_that_it_means_and_only_with_room() {
    let (mut world, _) = begun(json!({"compaction": {"mode": "native"}}));
    let mut summary = |last_prompt: u64, window: u64| {
        let wish = json!({"session": "s", "last_prompt": last_prompt, "window": window});
        let command = Command::Compact(serde_json::from_value(wish).unwrap(), None, "c1".into());
        let Answer::Compaction(job) = world.command(command) else { panic!() };
        job.map(|job| parsed(&job.call().body).to_string())
    };
    assert!(summary(1000, 200_000).unwrap().contains("replaced by a summary"));
    assert!(summary(1001, 200_000).unwrap_err().contains("has not seen"));
    assert!(summary(1000, 1000).unwrap_err().contains("no room"));
}
