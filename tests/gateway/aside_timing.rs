//! A side question while the agent is busy.

use serde_json::json;
use sidewire_sim::{Api, Gate, Hold, Sim, Turn};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::aside::set_up;
use crate::common::dialogue::APIS;
use crate::common::{Gateway, Output, within};

/// The prompt `slow` gets `turn`, held at `hold`; any other is answered at once.
pub fn hold(sim: &Sim, turn: Turn, hold: Hold) -> Gate {
    let gate = Gate::new();
    let held = turn.held(hold, &gate);
    sim.script(
        move |prompt| if prompt.last_user_text == "slow" { held.clone() } else { Turn::text("quick") },
    );
    gate
}

/// Starts `ask`, and returns once it has said that it waits.
async fn waiting_ask(gateway: &Gateway) -> tokio::process::Child {
    let mut ask = gateway.command(&["ask", "--json", "why?"]).spawn().unwrap();
    let mut lines = BufReader::new(ask.stderr.as_mut().unwrap()).lines();
    while !within(lines.next_line()).await.unwrap().unwrap().starts_with("Waiting") {}
    ask
}

#[tokio::test]
async fn it_waits_for_the_first_event_and_not_just_the_status() {
    for api in APIS {
        for point in [Hold::BeforeHead, Hold::BeforeFirstEvent] {
            let (sim, gateway, mut agent) = set_up(api).await;
            let gate = hold(&sim, Turn::text("at last"), point);
            let main = agent.start("slow");
            gate.reached().await;
            let ask = waiting_ask(&gateway).await;
            assert_eq!(sim.exchanges().len(), 1);
            gate.open();
            assert!(Output::of(ask).await.json()["usage"]["cache_read"].as_u64().unwrap() > 1500);
            main.await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn it_answers_while_the_main_reply_streams() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        let gate =
            hold(&sim, Turn::text("a long reply, in pieces").with_thinking("hm"), Hold::AfterFirstText);
        let main = agent.start("slow");
        gate.reached().await;
        let answer = gateway.ask("why?").await;
        assert!(answer["usage"]["cache_read"].as_u64().unwrap() > 1500);
        assert!(sim.exchanges()[1].text().contains("not finished yet"));
        assert_eq!(gateway.conversations().await[0]["state"], "replying");
        gate.open();
        main.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn it_answers_while_tools_run() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        sim.script(|prompt| match prompt.last_user_text.as_str() {
            "work" => {
                Turn::call("read", json!({"path": "a"})).and_call("bash", json!({})).with_thinking("plan")
            }
            _ => Turn::text("quick"),
        });
        agent.start("work").await.unwrap().unwrap();
        assert_eq!(gateway.conversations().await[0]["state"], "tools");
        let answer = gateway.ask("why?").await;
        assert_eq!(answer["usage"]["cache_read"], answer["cacheable"]);
        assert_eq!(sim.exchanges()[1].text().matches("not seen yet").count(), 2);
    }
}

#[tokio::test]
async fn after_a_request_that_fails_or_is_abandoned_it_forks_the_one_before() {
    let failures = [
        Turn::error(500, "api_error", "down"),
        Turn::stream_error("overloaded_error", "busy"),
        Turn::text("never read"),
    ];
    for (index, failure) in failures.into_iter().enumerate() {
        let (sim, gateway, mut agent) = set_up(Api::Messages).await;
        let gate = hold(&sim, failure, Hold::BeforeHead);
        agent.say("good").await;
        let main = agent.start("slow");
        gate.reached().await;
        let ask = waiting_ask(&gateway).await;
        if index == 2 {
            main.abort()
        } else {
            gate.open()
        }
        let answer = Output::of(ask).await.json();
        assert_eq!(answer["usage"]["cache_read"], answer["cacheable"]);
        assert!(!sim.exchanges()[2].text().contains("slow"));
    }
}

#[tokio::test]
async fn on_a_model_that_drops_reasoning_it_waits_for_an_open_call_and_so_does_a_follow_up() {
    let (sim, gateway, mut agent) = set_up(Api::Chat).await;
    agent.fields["model"] = "qwen3.6-27b".into();
    let call =
        serde_json::json!({"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}});
    agent.push_user("slow").history.extend([
        serde_json::json!({"role": "assistant", "reasoning_content": "First a read.", "tool_calls": [call]}),
        serde_json::json!({"role": "tool", "tool_call_id": "c1", "content": "a file"}),
    ]);
    let gate = Gate::new();
    let held = Turn::call("read", "{}").with_text("One more.").held(Hold::AfterFirstText, &gate);
    sim.script(move |prompt| if prompt.rounds == 1 { held.clone() } else { Turn::text("because") });
    let mut response = agent.send().await;
    response.chunk().await.unwrap();

    let ask = waiting_ask(&gateway).await;
    gate.open();
    assert_eq!(Output::of(ask).await.json()["answer"], "because");
    gateway.run(&["ask", "--json", "--follow", "and then?"]).await.json();
    for (sent, words) in sim.exchanges()[1..].iter().zip([vec!["why?"], vec!["why?", "because", "and then?"]])
    {
        let last = sent.json()["messages"].as_array_mut().unwrap().pop().unwrap();
        assert!(last["role"] == "tool" && words.iter().all(|it| last.to_string().contains(it)), "{last}");
    }
}
