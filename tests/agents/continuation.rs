//! Real agents on a route with continuation: full, delta, refused delta, full, delta.

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Handles, Turn};
use tokio::process::Command;

use crate::common::{CONSENT, form, turns};
use crate::pi_desk::{Desk, RESPONSES, assert_has, prompt};
use crate::proof::{KEY, TASK, World};
use crate::user::{succeed, text};

/// What the model gets from an item, however its writer spells it.
pub fn meaning(item: &Value) -> Value {
    let words = |value: &Value| match value.as_array() {
        Some(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        None => value.as_str().unwrap_or_default().to_owned(),
    };
    let arguments = item["arguments"].as_str().map(|text| serde_json::from_str::<Value>(text).unwrap());
    let kept = ["role", "phase", "call_id", "name", "encrypted_content"].map(|key| &item[key]);
    json!([kept, arguments, words(&item["content"]), words(&item["output"]), words(&item["summary"])])
}

/// The last run has continuation off, so it shows the agent's own history. Each earlier one must be a start of it.
async fn prove(start: impl Fn(&World, bool) -> Command, read: Turn) {
    let world = World::new().await;
    world.configure(CONSENT);
    world.sim.script(move |prompt| match prompt.rounds {
        _ if prompt.tools.is_empty() => Turn::text("A title"),
        0 => read.clone().with_thinking("The file comes first."),
        _ => Turn::text("It is about a heron.").with_thinking("That is enough."),
    });
    for (run, words) in [TASK, "Read it again", "And once more"].into_iter().enumerate() {
        match run {
            1 => world.sim.forget_handles(),
            2 => world.reconfigure("enabled = true", "enabled = false"),
            _ => {}
        }
        let output = succeed(start(&world, run > 0).env("OPENAI_API_KEY", KEY).arg(words)).await;
        assert_has(&text(&output.stdout), "about a heron");
        assert!(!format!("{output:?}").contains("not found"), "{output:?}");
    }

    let (turns, helpers): (Vec<Exchange>, Vec<Exchange>) = turns(&world.sim)
        .into_iter()
        .partition(|it| form(it).ends_with("delta") || it.text().contains(r#""tools":[{"#));
    assert!(helpers.iter().all(|it| form(it) == "plain"));
    let forms: Vec<_> = turns.iter().map(form).collect();
    assert_eq!(forms, ["full", "delta", "refused delta", "full", "delta", "plain", "plain"]);
    let own: Vec<_> = turns[6].history.iter().map(meaning).collect();
    let mut before = 0;
    for turn in turns.iter().filter(|it| it.error.is_none()) {
        assert!(turn.history.len() > before);
        before = turn.history.len();
        assert_eq!(turn.history.iter().map(meaning).collect::<Vec<_>>(), own[..before]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_is_continued_and_sees_no_refusal() {
    let start = |world: &World, resume| {
        world.run(&format!("pi --model {RESPONSES} {} -p", if resume { "-c" } else { "" }))
    };
    prove(start, Turn::call("read", json!({ "path": "notes.txt" }))).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn matrix_opencode_is_continued_and_sees_no_refusal() {
    let start = |world: &World, resume| {
        world.run(&format!("opencode run -m openai/gpt-5.5 {}", if resume { "-c" } else { "" }))
    };
    prove(start, Turn::call("read", json!({ "filePath": "notes.txt" }))).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codex_over_http_is_continued_and_sees_no_refusal() {
    let start = |world: &World, resume| crate::codex::with_key(world, resume, "gpt-5.5");
    prove(start, Turn::call("exec_command", json!({ "cmd": "cat notes.txt", "login": false }))).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_shows_the_chain_and_warns_when_history_is_lost() {
    let desk = Desk::new().await;
    desk.world.configure(CONSENT);
    let mut pi = desk.pi(RESPONSES);
    pi.prompt(TASK).await;
    for (topic, words) in [
        ("", "of which 1 went as deltas"),
        ("continuation", "Requests: 1 full, 1 delta"),
        ("manifest", "history"),
        ("Health", "No warnings."),
        ("nonsense", "/context status"),
    ] {
        pi.write(prompt(&format!("/context {topic}"))).await;
        let shown = pi.notice().await;
        assert_has(&shown, words);
        assert!(!shown.contains("resp_") && !shown.contains(TASK));
    }
    desk.world.sim.configure(|options| options.handles = Handles::Ignored);
    pi.write(prompt("Again")).await;
    assert_has(&pi.notice().await, "continuation is off on route openai");
}
