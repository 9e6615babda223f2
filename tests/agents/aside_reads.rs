//! Asides on agents whose permission rules cannot be consulted, with the tools that they really declare.

use serde_json::json;
use sidewire_sim::Turn;

use crate::codex::{NEWEST, with_key};
use crate::proof::{KEY, NOTE, TASK, World};
use crate::user::{succeed, text};

async fn reads_only_when_allowed(world: &World, read: Turn) {
    world.sim.script(move |prompt| prompt.tool_results.first().map_or_else(|| read.clone(), Turn::text));
    world.user.write("project/notes.txt", "The safe is behind the clock.");
    let refused = succeed(&mut world.user.sidewire(&["ask", "What is noted now?"])).await;
    assert!(text(&refused.stderr).contains("--files"), "{refused:?}");
    assert!(!world.sim.exchanges().iter().any(|sent| sent.text().contains("behind the clock")));
    let allowed = succeed(&mut world.user.sidewire(&["ask", "--files", "What is noted now?"])).await;
    assert!(text(&allowed.stdout).contains("behind the clock"), "{allowed:?}");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codex_reads_through_its_script_tool() {
    let world = World::new().await;
    succeed(with_key(&world, false, NEWEST).arg("Hello")).await;
    let script = r#"text((await tools.exec_command({cmd: "cat notes.txt"})).output)"#;
    reads_only_when_allowed(&world, Turn::custom_call("exec", script)).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn claude_codes_billing_values_are_its_own() {
    let (world, read) = (World::new().await, Turn::call("Read", json!({ "file_path": "notes.txt" })));
    world.script(read.clone());
    let mut claude = world.run_claude("-p");
    claude.env("ANTHROPIC_API_KEY", KEY).env("_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL", "1");
    succeed(claude.arg(TASK)).await;
    let main = world.sim.exchanges().into_iter().rfind(|sent| sent.text().contains(NOTE)).unwrap();
    assert!(main.text().contains(" cch=") && main.headers.contains_key("x-client-request-id"));

    let before = world.sim.exchanges().len();
    reads_only_when_allowed(&world, read).await;
    for aside in &world.sim.exchanges()[before..] {
        assert!(!["cch=", "cc_prev_req=", "previous_message_id"].iter().any(|it| aside.text().contains(it)));
        assert!(!aside.headers.contains_key("x-client-request-id"));
        assert!(aside.usage.unwrap().cache_read + 64 > main.usage.unwrap().prompt());
    }
    assert!(world.user.json(&["log"]).await.iter().all(|row| row["miss"].is_null()));
}
