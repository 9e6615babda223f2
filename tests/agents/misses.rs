//! Real agents: a tool loop has no miss, and a model switch and an edited instruction file are named.
//! Claude Code and Codex append an edited file, which keeps the prefix.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::pi_desk::{Desk, MESSAGES, assert_has};
use crate::proof::{FOLLOW_UP, KEY, TASK, World};
use crate::user::succeed;

/// The causes found in a tool loop, after a resume, after an edit of `file`, and after a switch of model.
async fn causes(
    start: impl Fn(&World, bool, &str) -> Command,
    models: [&str; 2],
    file: &str,
    read: Turn,
) -> Vec<String> {
    let world = World::new().await;
    world.script(read);
    let (mut found, mut seen) = (Vec::new(), 0);
    for (step, (rule, model)) in
        [("tabs", 0), ("tabs", 0), ("spaces", 0), ("spaces", 1)].into_iter().enumerate()
    {
        world.user.write(&format!("project/{file}"), format!("Indent with {rule}.\n"));
        let mut command = start(&world, step > 0, models[model]);
        command.envs([("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", KEY)]);
        succeed(command.arg(if step == 0 { TASK } else { FOLLOW_UP })).await;
        let rows = world.user.json(&["log"]).await;
        found.push(
            rows[seen..].iter().filter_map(|row| row["miss"]["cause"].as_str()).collect::<Vec<_>>().join(" "),
        );
        seen = rows.len();
        if step == 2 {
            let sent = world.sim.exchanges().pop().unwrap().text();
            assert!(sent.contains("Indent with spaces"));
            assert_eq!(sent.contains("Indent with tabs"), found[2].is_empty());
        }
    }
    found
}

fn continued(resume: bool) -> &'static str {
    if resume { "-c" } else { "" }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn in_claude_code() {
    let start = |world: &World, resume, model: &str| {
        world.run_claude(&format!("--model {model} {} -p", continued(resume)))
    };
    let read = Turn::call("Read", json!({ "file_path": "notes.txt" }));
    let found = causes(start, ["claude-sonnet-5-5", "claude-opus-5-5"], "CLAUDE.md", read).await;
    assert_eq!(found, ["", "", "", "model"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn in_codex() {
    let read = Turn::call("exec_command", json!({ "cmd": "cat notes.txt", "login": false }));
    let found = causes(crate::codex::with_key, ["gpt-6-sol", "gpt-6-luna"], "AGENTS.md", read).await;
    assert_eq!(found, ["", "", "", "model"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn matrix_in_opencode() {
    let start = |world: &World, resume, model: &str| {
        world.run(&format!("opencode run -m openai/{model} {}", continued(resume)))
    };
    let read = Turn::call("read", json!({ "filePath": "notes.txt" }));
    assert_eq!(
        causes(start, ["gpt-5.5", "gpt-5"], "AGENTS.md", read).await,
        ["", "", "instructions", "model"]
    );
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn in_pi() {
    let start = |world: &World, resume, model: &str| {
        world.run(&format!("pi --model anthropic/{model} {} -p", continued(resume)))
    };
    let read = Turn::call("read", json!({ "path": "notes.txt" }));
    let found = causes(start, ["claude-sonnet-4-6", "claude-opus-5-5"], "AGENTS.md", read).await;
    assert_eq!(found, ["", "", "instructions", "model"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_shows_a_miss_when_it_happens_and_is_not_warmed_twice() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    pi.request(json!({ "type": "set_model", "provider": "anthropic", "modelId": "claude-opus-5-5" })).await;
    pi.prompt(FOLLOW_UP).await;
    if pi.misses.is_empty() {
        pi.until("miss").await;
    }
    assert_has(&pi.misses[0], "the model changed; lost ");
    let refusal = crate::user::finish(&mut desk.world.user.sidewire(&["warm"])).await;
    assert_has(&crate::user::text(&refusal.stderr), "keeps its own cache warm");
}
