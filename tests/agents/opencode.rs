//! OpenCode, with an API key, a ChatGPT login and a base URL in the project's settings.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::proof::{CHATGPT_TOKEN, Case, FAR_FUTURE, KEY, World};
use crate::user::succeed;

fn opencode(world: &World, resume: bool, model: &str) -> Command {
    world.run(&format!("opencode run -m {model} {}", if resume { "-c" } else { "" }))
}

pub fn log_in(world: &World) {
    let login = json!({
        "type": "oauth",
        "access": CHATGPT_TOKEN,
        "refresh": "fake",
        "expires": FAR_FUTURE,
        "accountId": "acct-fake",
    });
    world.user.write(".local/share/opencode/auth.json", json!({ "openai": login }));
}

fn case<'a>(start: &'a dyn Fn(&World, bool) -> Command, path: &'a str, credential: &'a str) -> Case<'a> {
    let read = Turn::call("read", json!({ "filePath": "notes.txt" }));
    Case { start, read, path, credential }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_on_messages() {
    let start = |world: &World, resume| {
        let mut command = opencode(world, resume, "anthropic/claude-sonnet-5-5");
        command.env("ANTHROPIC_API_KEY", KEY);
        command
    };
    case(&start, "/anthropic/v1/messages", KEY).prove().await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn matrix_an_aside_reads_the_cache_of_a_relay_from_the_projects_settings() {
    let start = |world: &World, resume| {
        let options = json!({ "baseURL": format!("{}/relay/v1", world.sim.url()), "apiKey": KEY });
        let config = json!({ "provider": { "openai": { "options": options } } });
        world.user.write("project/opencode.jsonc", format!("// Our relay\n{config}"));
        opencode(world, resume, "openai/gpt-5.5")
    };
    case(&start, "/relay/v1/responses", KEY).prove().await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn matrix_an_aside_reads_the_cache_with_a_chatgpt_login() {
    let start = |world: &World, resume| {
        log_in(world);
        opencode(world, resume, "openai/gpt-5.5")
    };
    let first = case(&start, "/chatgpt/backend-api/codex/responses", CHATGPT_TOKEN).prove().await;
    assert_eq!(first.headers["chatgpt-account-id"], "acct-fake");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn it_starts_without_the_npm_registry_and_its_commands_get_no_limits_of_ours() {
    let world = World::new().await;
    let mut command = opencode(&world, false, "anthropic/claude-sonnet-5-5");
    command.env("ANTHROPIC_API_KEY", KEY).env_remove("npm_config_offline");
    command.env("npm_config_registry", "http://127.0.0.1:1");
    let call = json!({"command": "env | grep ^npm_config_[fr] | sed 's/^/seen:/'", "description": "A look"});
    world.script(Turn::call("bash", call));
    succeed(command.arg("Look")).await;
    let sent = world.sim.exchanges().pop().unwrap().text();
    assert!(sent.contains("seen:npm_config_registry") && !sent.contains("seen:npm_config_fetch"));
}
