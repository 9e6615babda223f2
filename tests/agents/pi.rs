//! Pi, on the three APIs and with both subscription logins.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::proof::{CHATGPT_TOKEN, CLAUDE_TOKEN, Case, FAR_FUTURE, KEY, World};

fn pi(world: &World, resume: bool, model: &str) -> Command {
    world.run(&format!("pi --model {model} {} -p", if resume { "-c" } else { "" }))
}

fn with_key(world: &World, resume: bool, model: &str) -> Command {
    let mut command = pi(world, resume, model);
    command.envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY"].map(|name| (name, KEY)));
    command
}

fn with_login(world: &World, resume: bool, model: &str, token: &str) -> Command {
    let (provider, _) = model.split_once('/').unwrap();
    let login = json!({ "type": "oauth", "access": token, "refresh": "fake", "expires": FAR_FUTURE });
    world.user.write(".pi/agent/auth.json", json!({ provider: login }));
    pi(world, resume, model)
}

fn case<'a>(start: &'a dyn Fn(&World, bool) -> Command, path: &'a str, credential: &'a str) -> Case<'a> {
    let read = Turn::call("read", json!({ "path": "notes.txt" }));
    Case { start, read, path, credential }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_on_messages_at_the_users_own_url() {
    let start = |world: &World, resume| {
        let anthropic = json!({ "baseUrl": format!("{}/relay", world.sim.url()) });
        world.user.write(".pi/agent/models.json", json!({ "providers": { "anthropic": anthropic } }));
        with_key(world, resume, "anthropic/claude-sonnet-5-5")
    };
    case(&start, "/relay/v1/messages", KEY).prove().await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_aside_reads_the_cache_on_responses() {
    let start = |world: &World, resume| with_key(world, resume, "openai/gpt-6-sol");
    case(&start, "/openai/v1/responses", KEY).prove().await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_aside_reads_the_cache_on_chat_completions() {
    let start = |world: &World, resume| with_key(world, resume, "deepseek/deepseek-v4-pro");
    case(&start, "/deepseek/chat/completions", KEY).prove().await;
}

/// Pi opens a message thread only at Anthropic's own URL.
#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn with_a_claude_login_pi_still_sees_the_official_url() {
    let start =
        |world: &World, resume| with_login(world, resume, "anthropic/claude-sonnet-5-5", CLAUDE_TOKEN);
    let first = case(&start, "/anthropic/v1/messages", CLAUDE_TOKEN).prove().await;
    assert_eq!(first.json()["thread"]["type"], "create");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_with_a_chatgpt_login() {
    let start = |world: &World, resume| with_login(world, resume, "openai-codex/gpt-6-sol", CHATGPT_TOKEN);
    let first = case(&start, "/chatgpt/backend-api/codex/responses", CHATGPT_TOKEN).prove().await;
    assert_eq!(first.headers["chatgpt-account-id"], "acct-fake");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_aside_reads_the_cache_at_the_official_url_with_threads_off() {
    let start = |world: &World, resume| {
        let anthropic = json!({ "compat": { "supportsMessageThreads": false } });
        world.user.write(".pi/agent/models.json", json!({ "providers": { "anthropic": anthropic } }));
        with_key(world, resume, "anthropic/claude-sonnet-5-5")
    };
    let first = case(&start, "/anthropic/v1/messages", KEY).prove().await;
    assert!(first.json()["thread"].is_null());
}
