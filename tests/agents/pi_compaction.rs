//! When Pi compacts, and what that costs in each mode. The last test prints a table of `docs/development/evidence.md`.

use serde_json::json;
use sidewire_sim::Turn;

use crate::pi_checkpoint::{FACT, desk, is_summary, model, session};
use crate::pi_cost::{dollars, long_session};
use crate::pi_desk::*;
use crate::proof::{NOTE, TASK};

fn set_window(desk: &Desk, tokens: u64) {
    let overrides = json!({ "gpt-6-sol": { "contextWindow": tokens } });
    let openai = json!({ "baseUrl": desk.world.sim.url() + "/openai/v1", "modelOverrides": overrides });
    desk.world.user.write(".pi/agent/models.json", json!({ "providers": { "openai": openai } }));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pressure_compacts_from_the_threshold_on_and_not_before() {
    let desk = desk("native").await;
    set_window(&desk, 100_000);
    // Pi asks from half of the window on.
    let settings = json!({ "compaction": { "keepRecentTokens": 4000, "reserveTokens": 50_000 } });
    desk.world.user.write(".pi/agent/settings.json", settings);
    let mut pi = session(&desk, RESPONSES).await;
    desk.world.user.write("project/notes.txt", format!("{NOTE}\n").repeat(900));
    for _ in 0..12 {
        pi.prompt(TASK).await;
    }
    assert_eq!((pi.recall(&desk).await, pi.cancelled), ("native", 0));

    let exchanges = desk.world.sim.exchanges();
    let triggers: Vec<_> =
        (0..exchanges.len()).filter(|&at| exchanges[at].text().contains("compaction_trigger")).collect();
    let [at] = triggers[..] else { panic!("{triggers:?}") };
    let prompts: Vec<u64> = exchanges.iter().map(|it| it.usage.unwrap().prompt()).collect();
    assert!((80_000..90_000).contains(&prompts[at - 1]) && prompts[at + 1] < 45_000, "{prompts:?}");
    for (before, turn) in prompts.iter().zip(&exchanges[1..at]) {
        assert!(turn.usage.unwrap().cache_read + 64 > *before);
        assert!(turn.json()["max_output_tokens"].as_u64().unwrap() >= 4096);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_overflow_is_compacted_at_once_and_the_turn_goes_on() {
    // Where Pi keeps nothing, the span overflows too, and only its flattened summary fits.
    for (mode, model, kept, carrier) in [
        ("native", RESPONSES, 752, "native"),
        ("native", MESSAGES, 752, "native"),
        ("summary", CHAT, 752, "summary"),
        ("native", RESPONSES, 1, "summary"),
    ] {
        let desk = desk(mode).await;
        desk.world
            .user
            .write(".pi/agent/settings.json", json!({ "compaction": { "keepRecentTokens": kept } }));
        let mut pi = session(&desk, model).await;
        let used = desk.last().usage.unwrap().prompt();
        desk.world.sim.configure(|options| options.context_window = used + 600);
        pi.prompt(&"More words. ".repeat(250)).await;
        let fell_back = usize::from(kept == 1);
        assert_eq!(desk.world.sim.exchanges().iter().filter(|it| it.error.is_some()).count(), 1 + fell_back);
        assert_eq!(pi.notices.len(), fell_back);
        desk.last();
        assert_eq!(pi.recall(&desk).await, carrier);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_instructions_are_honoured_and_a_bad_result_leaves_the_summary_to_pi() {
    for (mode, name) in [("summary", CHAT), ("native", MESSAGES), ("native", RESPONSES)] {
        let desk = desk(mode).await;
        let mut pi = session(&desk, name).await;
        desk.world.sim.script(|prompt| match is_summary(prompt) && !prompt.tools.is_empty() {
            true => Turn::text(""),
            false => model(prompt),
        });
        let before = desk.requests();
        let made = pi.request(json!({ "type": "compact", "customInstructions": "Mind the herons" })).await;
        assert_has(&desk.world.sim.exchanges()[before].text(), "Mind the herons");
        assert_has(made["summary"].as_str().unwrap(), FACT);
        assert_has(&pi.notices[0], "Pi writes this summary itself");
        assert!(pi.entries().await.iter().any(|entry| entry["kind"] == "compaction"));
        assert_eq!(pi.recall(&desk).await, "summary");
    }
}

/// Blanks a word in every request, as a privacy filter does.
const FILTER: &str = r#"export default (pi) => pi.on("before_provider_request", ({ payload }) =>
  JSON.parse(JSON.stringify(payload).replaceAll("heron", "xxxxx").replaceAll("remember", "xxxxx")));"#;

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn the_span_is_what_was_sent_after_other_extensions() {
    let desk = desk("native").await;
    desk.world.user.write(".pi/agent/extensions/filter.js", FILTER);
    let mut pi = session(&desk, RESPONSES).await;
    pi.compact().await;
    let sent = desk.last().text();
    assert!(sent.contains("xxxxx stands") && !sent.contains("heron"));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_native_and_summary_compaction_of_a_long_session_read_it_from_the_cache() {
    for (name, per_round) in [(MESSAGES, 25), (RESPONSES, 25), (CHAT, 25), (RESPONSES, 1)] {
        for mode in ["host", "summary", "native"].into_iter().filter(|&mode| mode != "native" || name != CHAT)
        {
            let desk = desk(mode).await;
            desk.world.user.write(".pi/agent/settings.json", "{}");
            let (mut pi, _) = long_session(&desk, name, per_round).await;
            let prices = pi.request(json!({ "type": "get_state" })).await["model"]["cost"].take();
            desk.world.sim.script(|_| Turn::text("A summary. ".repeat(364)));
            let before = desk.requests();
            pi.compact().await;
            let usages =
                || desk.world.sim.exchanges().split_off(before).into_iter().map(|it| it.usage.unwrap());
            let [input, read]: [u64; 2] =
                [usages().map(|it| it.prompt()).sum(), usages().map(|it| it.cache_read).sum()];
            let cost: f64 = usages().map(|it| dollars(it, &prices)).sum();
            let share = 100.0 * read as f64 / input as f64;
            println!("| {name} | {per_round} | {mode} | {input} | {share:.1}% | ${cost:.3} |");
            assert!(mode == "host" || share >= 95.0);
            pi.quit().await;
        }
    }
}
