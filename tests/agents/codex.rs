//! Codex, on both shapes of request, with an API key, a ChatGPT login and a provider of the user's own.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::proof::{CHATGPT_TOKEN, Case, KEY, World};

pub const NEWEST: &str = "gpt-6.3-astra";

/// Codex's own sandbox cannot be nested inside every test namespace.
pub const CONFIG: &str = r#"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false
"#;

fn codex(world: &World, resume: bool, model: &str, config: &str) -> Command {
    world.user.write(".codex/config.toml", format!("{CONFIG}{config}"));
    world.run(&format!("codex exec -m {model} {}", if resume { "resume --last" } else { "" }))
}

pub fn with_key(world: &World, resume: bool, model: &str) -> Command {
    world.user.write(".codex/auth.json", json!({ "auth_mode": "apikey", "OPENAI_API_KEY": KEY }));
    codex(world, resume, model, "")
}

pub fn with_provider(world: &World, resume: bool) -> Command {
    let url = world.sim.url();
    let provider = format!("{{ name = 'Relay', base_url = '{url}/relay/v1', env_key = 'RELAY_KEY' }}");
    let config = format!("model_provider = 'relay'\nmodel_providers.relay = {provider}");
    let mut command = codex(world, resume, "gpt-5.5", &config);
    command.env("RELAY_KEY", KEY);
    command
}

/// With a login, Codex sends no turn until it has been told which backend serves the account.
pub async fn account_service() -> String {
    let account = json!({
        "id": "acct-fake",
        "workspace_backend_origin": "https://chatgpt.com",
        "account_routing_override": "NO_CONSTRAINT",
    });
    let check = axum::routing::get(axum::Json(json!({ "accounts": [account] })));
    let service = axum::Router::new().route("/backend-api/wham/accounts/check", check);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/backend-api", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, service).into_future());
    url
}

pub fn log_in(world: &World) {
    let tokens = json!({
        "id_token": CHATGPT_TOKEN,
        "access_token": CHATGPT_TOKEN,
        "refresh_token": "fake",
        "account_id": "acct-fake",
    });
    let auth = json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": jiff::Timestamp::now() });
    world.user.write(".codex/auth.json", auth);
}

fn case<'a>(start: &'a dyn Fn(&World, bool) -> Command, path: &'a str, credential: &'a str) -> Case<'a> {
    let read = Turn::call("exec_command", json!({ "cmd": "cat notes.txt", "login": false }));
    Case { start, read, path, credential }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_aside_reads_the_cache_on_gpt_5_5() {
    let start = |world: &World, resume| with_key(world, resume, "gpt-5.5");
    case(&start, "/openai/v1/responses", KEY).prove().await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_on_the_newest_model() {
    let start = |world: &World, resume| with_key(world, resume, NEWEST);
    let script = r#"text((await tools.exec_command({cmd: "cat notes.txt", login: false})).output)"#;
    let read = Turn::custom_call("exec", script);
    let first = Case { read, ..case(&start, "/openai/v1/responses", KEY) }.prove().await;
    assert_eq!(first.json()["input"][0]["type"], "additional_tools");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_reads_the_cache_with_a_chatgpt_login() {
    let config = format!("chatgpt_base_url = '{}'", account_service().await);
    let start = |world: &World, resume| {
        log_in(world);
        codex(world, resume, "gpt-5.5", &config)
    };
    let first = case(&start, "/chatgpt/backend-api/codex/responses", CHATGPT_TOKEN).prove().await;
    assert_eq!(first.headers["chatgpt-account-id"], "acct-fake");
    assert_eq!(first.headers["content-encoding"], "zstd");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_aside_reads_the_cache_of_a_custom_provider() {
    case(&with_provider, "/relay/v1/responses", KEY).prove().await;
}
