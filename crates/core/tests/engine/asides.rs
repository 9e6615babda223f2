use serde_json::json;
use sidewire_core::agent::Purpose;
use sidewire_core::feature::aside::{Next, Question};
use sidewire_core::id::AsideId;

use crate::world::{Client, World, message, parsed, refusal};

fn asked() -> (World, Client, Question) {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s").header("x-api-key", "old"));
    world.turn(&mut client, "first", [0, 50_000]);
    let question = world.ask("s").unwrap();
    (world, client, question)
}

#[test]
fn an_aside_is_charged_to_its_conversation_and_never_becomes_its_observation() {
    let (mut world, _, mut question) = asked();
    let before = world.fork("s");
    let outcome = world.send(&question.call()().unwrap(), message(&["because"], [50_000, 40]));
    question.tally.say("because");
    let predicted = question.thread().prediction()(world.engine.view(world.now));
    assert_eq!(question.tally.count(&outcome.record, predicted).unwrap().predicted_read, Some(50_000));
    assert!(matches!(question.next(&outcome, false), Ok(Next::Finish)));
    assert_eq!((world.records[1].purpose, world.fork("s")), (Purpose::Aside, before));
    let costs = world.records.iter().map(|record| record.cost_usd.unwrap());
    assert_eq!((world.only().requests, world.only().account.cost_usd), (1, costs.sum()));
}

#[test]
fn an_overloaded_provider_is_asked_five_times_with_growing_pauses() {
    let (mut world, _, mut question) = asked();
    let (call, mut pauses) = (question.call()().unwrap(), Vec::new());
    let error = loop {
        let outcome = world.send(&call, refusal(529, "overloaded_error"));
        match question.tally.pause(&outcome) {
            Some(pause) => pauses.push(pause.as_millis()),
            None => break question.next(&outcome, false).err().unwrap(),
        }
    };
    assert_eq!(pauses, [500, 1000, 2000, 4000]);
    assert!(error.ends_with("Ask again in a moment."), "{error}");
}

#[test]
fn a_follow_up_keeps_its_fork_and_takes_the_newest_credential() {
    let (mut world, client, mut question) = asked();
    let outcome = world.send(&question.call()().unwrap(), message(&["because"], [50_000, 40]));
    question.tally.say("because");
    question.next(&outcome, false).unwrap();
    world.turn(&mut client.header("x-api-key", "new"), "second", [50_000, 10]);
    let (_, thread) = question.finish(AsideId("a1".into()));
    let thread = thread.unwrap().follow_up(world.engine.view(world.now), "and then?", None).unwrap();
    let call = Question::new(thread, false).call()().unwrap();
    assert_eq!(call.head.headers["x-api-key"], "new");
    let messages = parsed(&call.body)["messages"].to_string();
    assert!(messages.contains("because") && messages.contains("and then?") && !messages.contains("second"));
}

#[test]
fn a_passing_error_is_tried_again_whatever_its_words_hold() {
    for (status, message) in [
        (503, "The load balancer has no backend."),
        (500, "The worker is suspended."),
        (429, "Quota exceeded for requests per minute."),
        (429, "Rate limit reached. See https://example.com/quota"),
    ] {
        let (mut world, _, mut question) = asked();
        let body = json!({"error": {"message": message}}).to_string();
        let outcome = world.send(&question.call()().unwrap(), (status, body.into()));
        assert!(question.tally.pause(&outcome).is_some(), "{message}");
    }
}
