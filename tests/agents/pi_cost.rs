//! One question on a long session, asked with `/aside` and with pi-btw. It prints a table of `docs/development/evidence.md`.

use serde_json::{Value, json};
use sidewire_sim::{Turn, Usage};

use crate::common::eventually;
use crate::pi_desk::*;
use crate::proof::{NOTE, QUESTION, TASK};
use crate::rpc::Rpc;

const ROUNDS: usize = 12;
/// The lines that a round reads: just under the most that one `read` of Pi returns.
const LINES: usize = 1320;

/// At the prices of Pi's catalog, which are per million tokens.
pub fn dollars(usage: Usage, prices: &Value) -> f64 {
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

/// Pi with these words, after a tool loop of about 150,000 tokens, and that size.
pub async fn long_session(desk: &Desk, words: &str, per_round: usize) -> (Rpc, u64) {
    // A call and its result cost about as much as five lines.
    let lines = LINES / per_round - if per_round > 1 { 5 } else { 0 };
    for file in 0..ROUNDS * per_round {
        desk.world.user.write(&format!("project/{file}.txt"), format!("{file:02} {NOTE}\n").repeat(lines));
    }
    desk.world.sim.script(move |prompt| match prompt.rounds {
        _ if prompt.last_user_text.contains(QUESTION) => Turn::text(ANSWER),
        round @ ..ROUNDS => (round * per_round..(round + 1) * per_round)
            .fold(Turn::default(), |turn, file| {
                turn.and_call("read", json!({ "path": format!("{file}.txt") }))
            }),
        _ => Turn::text("It is about a heron."),
    });
    let mut pi = desk.pi(words);
    pi.prompt(TASK).await;
    let session = desk.last().usage.unwrap().prompt();
    assert!((145_000..160_000).contains(&session), "{session}");
    (pi, session)
}

async fn compare(model: &str, pruned: bool) {
    let btw = std::env::var("SIDEWIRE_TEST_PI_BTW").expect("run this test through .ci/isolated");
    let desk = Desk::new().await;
    if pruned {
        desk.world.user.write(".pi/agent/extensions/pruner.js", PRUNER);
    }
    let (mut pi, session) = long_session(&desk, &format!("{model} -e {btw}"), 1).await;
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
#[ignore = "needs the real agent and pi-btw: .ci/run matrix"]
async fn matrix_a_question_on_a_long_session_reads_all_of_it_from_the_cache() {
    for model in [MESSAGES, RESPONSES, CHAT] {
        compare(model, false).await;
        compare(model, true).await;
    }
}
