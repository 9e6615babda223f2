//! A side question on a conversation at rest.

use serde_json::json;
use sidewire_sim::{Api, Sim, Turn};

use crate::common::Gateway;
use crate::common::dialogue::{APIS, Dialogue};

pub async fn set_up(api: Api) -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let dialogue = Dialogue::new(&gateway, api);
    (sim, gateway, dialogue)
}

#[tokio::test]
async fn it_reads_the_whole_cacheable_prefix_and_the_agent_loses_nothing() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        agent.say("first").await;
        agent.say("second [[say the main reply]]").await;
        let answer = gateway.ask("why? [[say because]]").await;
        agent.say("third").await;

        let [_, main, aside, next] = &sim.exchanges()[..] else { panic!("four requests") };
        assert_eq!((&answer["answer"], &answer["tier"]), (&json!("because"), &json!("exact")));
        assert!(answer["cacheable"].as_u64().unwrap() > 1500, "{answer}");
        assert_eq!(answer["usage"]["cache_read"], answer["cacheable"], "{api:?}");
        assert_eq!(answer["usage"]["cache_read"], aside.usage.unwrap().cache_read);
        assert!(next.usage.unwrap().cache_read >= aside.usage.unwrap().cache_read);
        assert!(
            aside.text().contains("the main reply") && aside.text().contains("temporary side conversation")
        );
        assert!(!next.text().contains("why?"));

        let options = |mut body: serde_json::Value| (body[agent.list()].take(), body).1;
        assert_eq!(options(aside.json()), options(main.json()));
        assert_eq!(aside.headers["authorization"], "Bearer sk-first");
        let rows = gateway.rows(4).await;
        assert_eq!(
            rows.iter().map(|row| &row["purpose"]).collect::<Vec<_>>(),
            ["main", "main", "aside", "main"]
        );
        assert!(rows.iter().all(|row| row["conversation"] == answer["conversation"]));
        assert_eq!((&rows[2]["usage"], &rows[2]["cost_usd"]), (&answer["usage"], &answer["cost_usd"]));
    }
}

#[tokio::test]
async fn the_answer_goes_to_standard_output_without_control_sequences_and_its_cost_to_standard_error() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    sim.script(|_| Turn::text("plain \u{1b}]0;title\u{7}text"));
    let output = gateway.run(&["ask", "why", "so?"]).await;
    assert_eq!(output.stdout, "plain ]0;titletext\n");
    let cached = sidewire_api::display::count(sim.exchanges()[0].usage.unwrap().cache_write);
    assert!(
        output.stderr.contains(&format!("\nexact · read {cached} of {cached} cacheable · ")),
        "{}",
        output.stderr
    );
    assert!(sim.exchanges()[1].text().contains("why so?"));
}

#[tokio::test]
async fn a_conversation_that_is_not_streamed_is_forked_too() {
    for api in APIS {
        let (_sim, gateway, mut agent) = set_up(api).await;
        agent.fields["stream"] = false.into();
        agent.fields.as_object_mut().unwrap().remove("stream_options");
        assert_eq!(agent.push_user(r#"[[call read {"path":"a"}]]"#).send().await.status(), 200);
        let answer = gateway.ask("[[say whole]]").await;
        assert_eq!(
            (&answer["answer"], &answer["usage"]["cache_read"]),
            (&json!("whole"), &answer["cacheable"])
        );
    }
}

#[tokio::test]
#[cfg_attr(
    windows,
    ignore = "under Wine the command inherits the simulator's socket, so a cut never arrives"
)]
async fn throttling_and_overload_are_retried_before_any_output_and_an_exhausted_quota_is_not() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    let throttled = Turn::error(429, "rate_limit_error", "slow down").with_header("retry-after", "0");
    let overloaded = Turn::stream_error("overloaded_error", "busy").with_header("retry-after", "0");
    let mut turns = [throttled.clone(), overloaded, Turn::text("at last")].into_iter();
    sim.script(move |_| turns.next().unwrap());
    assert_eq!(gateway.ask("why?").await["answer"], "at last");

    for (turn, attempts) in [
        (throttled, 5),
        (Turn::error(429, "usage_limit_reached", "no more"), 1),
        (Turn::error(429, "rate_limit_error", "tomorrow").with_header("retry-after", "86400"), 1),
        (Turn::text("some words and then nothing").cut_after(4), 1),
    ] {
        let before = sim.exchanges().len();
        sim.script(move |_| turn.clone());
        gateway.run(&["ask", "why?"]).await.failed_with("route up");
        assert_eq!(sim.exchanges().len() - before, attempts);
    }
}

#[tokio::test]
async fn quick_lowers_the_effort_only_where_that_keeps_the_cache() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        agent.say("hello").await;
        let answer = gateway.run(&["ask", "--quick", "--json", "why?"]).await.json();
        assert_eq!(answer["usage"]["cache_read"], answer["cacheable"]);
        assert_eq!(answer["quick"], api == Api::Responses);
        let last = sim.exchanges().remove(1).history.pop().unwrap();
        assert_eq!(last["reasoning"]["effort"] == "low", api == Api::Responses);
    }
}

#[tokio::test]
async fn an_unknown_model_is_unpriced_until_the_user_prices_it() {
    let (sim, gateway, mut agent) = set_up(Api::Chat).await;
    agent.fields["model"] = "home-made".into();
    agent.say("hello").await;
    assert!(gateway.run(&["ask", "why?"]).await.stderr.ends_with("· unpriced\n"));
    let prices = "[prices.home-made]\ninput = 1\ncache_read = 0.5\noutput = 2\n";
    gateway.configure(&(crate::common::route(&sim.url()) + prices));
    let answer = gateway.ask("why?").await;
    let usage = sim.exchanges()[2].usage.unwrap();
    let expected = (usage.input as f64 + usage.cache_read as f64 * 0.5 + usage.output as f64 * 2.0) / 1e6;
    assert!((answer["cost_usd"].as_f64().unwrap() - expected).abs() < 1e-12);
}
