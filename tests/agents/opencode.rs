//! OpenCode, with an API key, a ChatGPT login and a base URL in the project's settings.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::proof::{CHATGPT_TOKEN, Case, FAR_FUTURE, KEY, World};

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
async fn an_aside_reads_the_cache_of_a_relay_from_the_projects_settings() {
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
async fn an_aside_reads_the_cache_with_a_chatgpt_login() {
    let start = |world: &World, resume| {
        log_in(world);
        opencode(world, resume, "openai/gpt-5.5")
    };
    let first = case(&start, "/chatgpt/backend-api/codex/responses", CHATGPT_TOKEN).prove().await;
    assert_eq!(first.headers["chatgpt-account-id"], "acct-fake");
}
