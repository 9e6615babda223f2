//! Claude Code, with an API key, a subscription login and settings of the user's own.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::proof::{CLAUDE_TOKEN, Case, KEY, World};
use crate::user::{succeed, text};

fn claude(world: &World, resume: bool, (variable, credential): (&str, &str)) -> Command {
    let mut command = world.run_claude(if resume { "-c -p" } else { "-p" });
    command.env(variable, credential);
    command
}

fn case<'a>(start: &'a dyn Fn(&World, bool) -> Command, path: &'a str, credential: &'a str) -> Case<'a> {
    let read = Turn::call("Read", json!({ "file_path": "notes.txt" }));
    Case { start, read, path, credential }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_with_an_api_key() {
    let start = |world: &World, resume| claude(world, resume, ("ANTHROPIC_API_KEY", KEY));
    let first = case(&start, "/anthropic/v1/messages", KEY).prove().await;
    assert_eq!(first.headers["x-claude-code-request-class"], "main");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_with_a_login_and_a_relay_from_the_settings() {
    let start = |world: &World, resume| {
        let env = json!({ "ANTHROPIC_BASE_URL": format!("{}/allowed", world.sim.url()) });
        world.user.write(".claude/settings.json", json!({ "env": env }));
        claude(world, resume, ("CLAUDE_CODE_OAUTH_TOKEN", CLAUDE_TOKEN))
    };
    case(&start, "/allowed/v1/messages", CLAUDE_TOKEN).prove().await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_settings_file_keeps_its_key_and_the_meaning_of_its_deny_rules() {
    let world = World::new().await;
    world.user.write("project/conf/private.txt", "the combination is 7391");
    let settings =
        json!({ "env": { "ANTHROPIC_API_KEY": KEY }, "permissions": { "deny": ["Read(/private.txt)"] } });
    world.user.write("project/conf/settings.json", settings);

    let prompt = r#"[[call Read {"file_path":"conf/private.txt"}]]"#;
    succeed(world.run_claude("--settings conf/settings.json -p").arg(prompt)).await;

    let last = world.sim.exchanges().pop().unwrap();
    assert_eq!(last.headers["x-api-key"], KEY);
    assert!(last.text().contains("denied by your permission settings"));
    assert!(!last.text().contains("the combination"));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn its_management_commands_work() {
    let world = World::new().await;
    assert!(text(&succeed(&mut world.run("claude mcp list")).await.stdout).contains("No MCP servers"));
    assert!(text(&succeed(&mut world.run("claude --version")).await.stdout).contains("Claude Code"));
}
