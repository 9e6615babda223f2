//! OpenCode's automatic compaction in the middle of a tool loop.

use serde_json::json;
use sidewire_sim::{Exchange, Turn};

use crate::opencode::log_in;
use crate::proof::{KEY, World};
use crate::user::{finish, succeed, text};

const SUMMARY: &str = "Six ledgers were read.";
const LAST_STEP: &str = "The last ledger was read too.";
const FILES: usize = 7;

/// Reads files of 12,000 tokens or so until the window is full. Returns what OpenCode printed as errors, the requests
/// for a summary, and the turn after them.
async fn compacted(world: &World, model: &str, says: bool) -> (String, Vec<Exchange>, Exchange) {
    world.configure("[compaction]\nmode = 'native'\n");
    let (provider, name) = model.split_once('/').unwrap();
    let limit =
        json!({"models": {name: {"limit": {"context": 100_000, "input": 100_000, "output": 20_000}}}});
    world.user.write(
        "project/opencode.json",
        json!({"provider": {provider: limit}, "compaction": {"tail_turns": 0}}),
    );
    for file in 0..FILES + 2 {
        world.user.write(
            &format!("project/{file}.txt"),
            format!("Entry of ledger {file}, in full.\n").repeat(1300),
        );
    }
    world.sim.script(move |prompt| match prompt.rounds {
        _ if prompt.last_user_text.contains("about to be replaced") => Turn::text(SUMMARY),
        _ if prompt.text.contains("Generate a title") => Turn::text("A title"),
        _ if prompt.tools.is_empty() => Turn::text(LAST_STEP),
        _ if prompt.text.contains(LAST_STEP) => Turn::text("Finished."),
        file if says => read(file).with_text("Reading."),
        file => read(file),
    });
    let mut start = world.run(&format!("opencode run -m {model} Audit"));
    let output = succeed(start.envs([("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", KEY)])).await;
    let mut all = world.sim.exchanges();
    let next = all.pop().unwrap();
    let is_summary = |it: &Exchange| {
        ["about to be replaced", "summarization"].iter().any(|words| it.text().contains(words))
    };
    all.retain(is_summary);
    (text(&output.stderr), all, next)
}

fn read(file: usize) -> Turn {
    Turn::call("read", json!({"filePath": format!("{file}.txt")}))
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn its_summary_reads_the_cache_and_has_the_results_that_no_request_has_held() {
    let world = World::new().await;
    let (_, summaries, next) = compacted(&world, "anthropic/claude-sonnet-5-5", true).await;
    let usages = Vec::from_iter(summaries.iter().map(|it| it.usage.unwrap()));
    let (read, sent) =
        usages.iter().fold((0, 0), |(read, sent), it| (read + it.cache_read, sent + it.prompt()));
    println!("read {read} of {sent}: {usages:?}");
    assert!(sent > 70_000 && read * 100 >= sent * 95);
    let ledgers = |it: &Exchange| {
        Vec::from_iter((0..FILES + 2).filter(|file| it.text().contains(&format!("ledger {file},"))))
    };
    let seen = ledgers(&summaries[0]).len();
    assert_eq!(summaries.iter().map(ledgers).collect::<Vec<_>>(), [(0..seen).collect(), vec![seen]]);
    assert!(next.text().contains(&format!("{SUMMARY}\\n\\n{LAST_STEP}")) && ledgers(&next).is_empty());
    assert!(world.user.json(&["log"]).await.iter().all(|row| row["miss"].is_null()));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_until_opencode_has_shown_the_hook_that_edits_a_reply_its_own_request_gets_the_summary() {
    let (_, summaries, _) = compacted(&World::new().await, "openai/gpt-5.5", false).await;
    let [cached, own] = &summaries[..] else { panic!("{} requests", summaries.len()) };
    let usage = cached.usage.unwrap();
    assert!(usage.cache_read * 100 >= usage.prompt() * 95);
    assert!(own.text().contains(SUMMARY) && !own.text().contains("ledger 0,"));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_without_consent_to_use_a_login_it_says_so_and_opencodes_own_summary_has_everything() {
    let world = World::new().await;
    world.reconfigure("reuse_login = true", "");
    log_in(&world);
    let (errors, summaries, _) = compacted(&world, "openai/gpt-5.5", true).await;
    assert!(
        errors.contains("OpenCode writes this summary itself") && errors.contains("reuse_login"),
        "{errors}"
    );
    assert!(summaries.len() == 1 && summaries[0].text().contains("ledger 0,"));

    let before = world.sim.exchanges().len();
    let refused = finish(world.run("opencode run -c -m openai/gpt-5.5").arg("/aside why not")).await;
    assert!(!refused.status.success() && world.sim.exchanges().len() == before, "{refused:?}");
    assert!(text(&refused.stderr).contains("use `sidewire ask`"), "{refused:?}");
}
