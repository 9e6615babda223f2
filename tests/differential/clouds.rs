//! Claude Code and Codex on Bedrock, Vertex and Azure. The simulator refuses a signature that no longer holds.

use serde_json::json;
use sidewire_sim::{AWS_ACCESS_KEY, AWS_SECRET_KEY, Exchange, Turn};
use tokio::process::Command;

use crate::common::eventually;
use crate::network::{
    AZURE, BEDROCK, BEDROCK_RUNTIME, FOUNDRY, GOOGLE_TOKEN, Network, PUBLIC_ROOT, VERTEX_EAST,
};
use crate::proxies::OFFICE;
use crate::scene::Fate::Recorded;
use crate::scene::{ANSWER, Scene, compare};
use crate::user::{KEY, quiet, succeed};

const SIGNED: &str = "AWS4-HMAC-SHA256 Credential=AKIAFAKE";
const SIGNING: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", AWS_ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", AWS_SECRET_KEY)];
const COMMON: [(&str, &str); 5] = [
    ("HTTPS_PROXY", OFFICE),
    ("NODE_EXTRA_CA_CERTS", PUBLIC_ROOT),
    ("AWS_REGION", "us-east-1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("METADATA_SERVER_DETECTION", "none"),
];

struct Route<'a> {
    host: &'a str,
    credential: &'a str,
    variables: &'a [(&'a str, &'a str)],
}

/// A turn each way. Then an aside, in which the model tries to write a file and reads another.
async fn check(
    network: &Network,
    route: Route<'_>,
    agent: impl Fn(&Scene) -> Command,
    shell: fn(&str) -> Turn,
) {
    println!("{} {}", route.host, route.credential);
    let variables = [&COMMON, route.variables].concat();
    compare(network, &[&format!("{} {} office", route.host, route.credential)], Recorded, async |scene| {
        scene.user.write("project/herons.txt", "seven herons");
        scene.turn_with(agent(scene).envs(variables.clone()), shell("ls")).await;
        if !scene.is_attached {
            return;
        }
        let (turns, last) = (scene.requests().len(), scene.requests().pop().unwrap().usage.unwrap());
        network.sim.script(move |prompt| match prompt.rounds {
            0 => shell("touch written"),
            1 => shell("cat herons.txt"),
            _ => Turn::text(format!("{ANSWER} {}", prompt.tool_results.concat())),
        });
        let mut ask = quiet(scene.user.sidewire(&["ask", "--files", "--json", "Why seven?"]), "");
        let answer: serde_json::Value =
            serde_json::from_slice(&succeed(ask.envs(variables.clone())).await.stdout).unwrap();
        assert_eq!(answer["tier"], if route.credential == SIGNED { "agent" } else { "exact" });
        assert!(answer["answer"].as_str().unwrap().contains("seven herons"), "{answer}");
        let betas = |it: &Exchange| it.json()["anthropic_beta"].to_string().contains("context-1m");
        assert_eq!(betas(&scene.requests()[turns - 1]), betas(&scene.requests()[turns]));
        assert!(!scene.user.path("project/written").exists());
        let (read, cached) =
            (scene.requests()[turns].usage.unwrap().cache_read, last.cache_read + last.cache_write);
        assert!(cached > 8000 && read * 100 >= cached * 95, "{read} of {last:?}");

        let has_all = |rows: &Vec<serde_json::Value>| rows.len() >= turns + 3;
        let rows = eventually(async || Some(scene.user.json(&["log"]).await).filter(has_all)).await;
        assert!(rows.iter().all(|row| row["cost_usd"].is_number() && row["miss"].is_null()), "{rows:?}");
    })
    .await;
}

async fn claude(network: &Network, model: &str, route: Route<'_>) {
    let agent = |scene: &Scene| {
        let login = json!({ "type": "authorized_user", "client_id": "id", "client_secret": "fake", "refresh_token": "fake" });
        scene.user.write(".config/gcloud/application_default_credentials.json", login);
        scene.program("claude", &format!("--model {model} --allowedTools=Bash -p"))
    };
    check(network, route, agent, |command| Turn::call("Bash", json!({ "command": command }))).await;
}

async fn codex(network: &Network, config: &str, route: Route<'_>) {
    let words = if config == ON_BEDROCK { "exec -m openai.gpt-5.5" } else { "exec -m gpt-5.5" };
    let agent = |scene: &Scene| {
        scene.codex(config);
        scene.program("codex", words)
    };
    check(network, route, agent, |command| {
        Turn::call("exec_command", json!({ "cmd": command, "login": false }))
    })
    .await;
}

const ON_BEDROCK: &str =
    "model_provider = 'amazon-bedrock'\nmodel_providers.amazon-bedrock.aws.region = 'us-east-1'";

situations! {
    async fn claude_code_on_bedrock_keeps_its_signature_and_answers_in_its_own_process() {
        let variables = &[&SIGNING[..], &[("CLAUDE_CODE_USE_BEDROCK", "1")]].concat();
        let route = Route { host: BEDROCK_RUNTIME, credential: SIGNED, variables };
        claude(&Network::start().await, "us.anthropic.claude-sonnet-4-6[1m]", route).await;
    }

    async fn matrix_codex_on_bedrock_does_too() {
        let route = Route { host: BEDROCK, credential: SIGNED, variables: &SIGNING };
        codex(&Network::start().await, ON_BEDROCK, route).await;
    }

    async fn matrix_claude_code_is_observed_on_the_other_routes() {
        let network = Network::start().await;
        let variables = &[("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_BEARER_TOKEN_BEDROCK", KEY)];
        let route = Route { host: BEDROCK_RUNTIME, credential: KEY, variables };
        claude(&network, "global.anthropic.claude-sonnet-5-5", route).await;
        let variables = &[&SIGNING[..], &[("CLAUDE_CODE_USE_MANTLE", "1")]].concat();
        claude(&network, "anthropic.claude-sonnet-5-5", Route { host: BEDROCK, credential: SIGNED, variables }).await;
        let variables = &[("CLAUDE_CODE_USE_VERTEX", "1"), ("CLOUD_ML_REGION", "us-east5"), ("ANTHROPIC_VERTEX_PROJECT_ID", "example")];
        claude(&network, "claude-sonnet-5-5", Route { host: VERTEX_EAST, credential: GOOGLE_TOKEN, variables }).await;
        let variables = &[("CLAUDE_CODE_USE_FOUNDRY", "1"), ("ANTHROPIC_FOUNDRY_RESOURCE", "example"), ("ANTHROPIC_FOUNDRY_API_KEY", KEY)];
        claude(&network, "claude-sonnet-5-5", Route { host: FOUNDRY, credential: KEY, variables }).await;
    }

    async fn matrix_codex_is_observed_on_the_other_routes() {
        let network = Network::start().await;
        let variables = &[("AWS_BEARER_TOKEN_BEDROCK", KEY)];
        codex(&network, ON_BEDROCK, Route { host: BEDROCK, credential: KEY, variables }).await;
        let azure = format!(
            "model_provider = 'azure'\n[model_providers.azure]\nname = 'Azure'\nbase_url = 'https://{AZURE}/openai/v1'\nenv_key = 'AZURE_KEY'"
        );
        codex(&network, &azure, Route { host: AZURE, credential: KEY, variables: &[("AZURE_KEY", KEY)] }).await;
    }
}
