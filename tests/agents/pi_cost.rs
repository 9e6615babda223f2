//! One question on a long session, asked with `/aside` and with pi-btw. It prints the table of `docs/pi.md`.

use serde_json::{Value, json};
use sidewire_sim::{Turn, Usage};

use crate::common::eventually;
use crate::pi_desk::*;
use crate::proof::{NOTE, QUESTION, TASK};

/// Each is just under the most that Pi's `read` returns.
const FILES: usize = 12;

/// At the prices of Pi's catalog, which are per million tokens.
fn dollars(usage: Usage, prices: &Value) -> f64 {
    let Usage { input, cache_read, cache_write, output } = usage;
    [("input", input), ("cacheRead", cache_read), ("cacheWrite", cache_write), ("output", output)]
        .map(|(name, tokens)| prices[name].as_f64().unwrap() * tokens as f64 / 1e6)
        .iter()
        .sum()
}

/// Shortens the oldest tool result in every request, as extensions that prune the context do.
const PRUNER: &str = r#"export default (pi) => pi.on("context", ({ messages }) => {
  const oldest = messages.find(({ role }) => role === "toolResult");
  if (oldest) oldest.content[0].text = oldest.content[0].text.slice(4000);
  return { messages };
});"#;

async fn compare(model: &str, pruned: bool) {
    let btw = std::env::var("SIDEWIRE_TEST_PI_BTW").expect("run this test through .ci/isolated");
    let desk = Desk::new().await;
    for file in 0..FILES {
        desk.world.user.write(&format!("project/{file}.txt"), format!("{file:02} {NOTE}\n").repeat(1320));
    }
    if pruned {
        desk.world.user.write(".pi/agent/extensions/pruner.js", PRUNER);
    }
    desk.world.sim.script(|prompt| match prompt.rounds {
        _ if prompt.last_user_text.contains(QUESTION) => Turn::text(ANSWER),
        file @ ..FILES => Turn::call("read", json!({ "path": format!("{file}.txt") })),
        _ => Turn::text("It is about a heron."),
    });
    let mut pi = desk.pi(&format!("{model} -e {btw}"));
    pi.prompt(TASK).await;
    let session = desk.last().usage.unwrap().prompt();
    assert!((145_000..160_000).contains(&session), "{session}");
    let prices = pi.request(json!({ "type": "get_state" })).await["model"]["cost"].take();

    let mut ask = async |command: &str| {
        let before = desk.requests();
        pi.write(prompt(&format!("{command} {QUESTION}"))).await;
        eventually(async || (desk.requests() > before).then_some(())).await;
        assert_has(&desk.last().text(), QUESTION);
        desk.last().usage.unwrap()
    };
    let (ours, theirs) = (ask("/aside").await, ask("/btw").await);
    let [left, right] = [ours, theirs].map(|it| format!("{} | ${:.4}", it.cache_read, dollars(it, &prices)));
    println!("| {model} | {} | {session} | {left} | {right} |", if pruned { "pruner" } else { "none" });
    assert!(ours.cache_read + 64 > session, "{ours:?}");
    pi.quit().await;
}

#[tokio::test]
#[ignore = "needs the real agent and pi-btw: .ci/run agents"]
async fn a_question_on_a_long_session_reads_all_of_it_from_the_cache() {
    for model in [MESSAGES, RESPONSES, CHAT] {
        compare(model, false).await;
        compare(model, true).await;
    }
}
