//! The tool rounds of an aside.

use serde_json::json;
use sidewire_sim::{Api, Sim, Turn};

use crate::aside::set_up;
use crate::common::dialogue::APIS;

/// The model makes this call, and then answers with its result.
pub fn echo(sim: &Sim, call: Turn) {
    sim.script(move |prompt| prompt.tool_results.first().map_or_else(|| call.clone(), Turn::text));
}

#[tokio::test]
async fn a_call_that_is_not_read_only_is_refused_and_the_fork_goes_on() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        agent.fields = agent.fields.to_string().replace(r#""path""#, r#""command""#).parse().unwrap();
        agent.say("hello").await;
        echo(
            &sim,
            Turn::call("bash", json!({"command": "touch x"})).with_text("Let me look.").with_thinking("hm"),
        );
        let answer = gateway.ask("what now?").await;
        let text = answer["answer"].as_str().unwrap();
        assert!(text.starts_with("Let me look.\n\n") && text.contains("not available"), "{text}");
        let [_, first, second] = &sim.exchanges()[..] else { panic!("three requests") };
        let (first, second) = (first.usage.unwrap(), second.usage.unwrap());
        assert_eq!(answer["usage"]["input"], first.input);
        assert!(second.cache_read >= first.cache_read + first.cache_write);
    }
}

#[tokio::test]
async fn after_eight_rounds_it_asks_once_for_an_answer() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    let call = || Turn::call("bash", json!({}));
    sim.script(
        move |prompt| {
            if prompt.last_user_text.contains("No more tools") { Turn::text("so far") } else { call() }
        },
    );
    assert_eq!(gateway.ask("loop").await["answer"], "so far");
    assert_eq!(sim.exchanges().len(), 1 + 9);

    sim.script(move |_| call());
    gateway.run(&["ask", "loop"]).await.failed_with("8 rounds");
    assert_eq!(sim.exchanges().len(), 1 + 9 + 9);
    assert!(sim.exchanges().iter().all(|exchange| exchange.status == 200));
}
