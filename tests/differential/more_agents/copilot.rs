//! Copilot CLI, with the user's own provider and with GitHub's service.

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Turn};
use tokio::process::Command;

use super::rows::Row;
use super::situations::{assert_no_miss, assert_reads};
use crate::common::{eventually, settled};
use crate::network::{self, COPILOT_INDIVIDUAL, GITHUB, Network};
use crate::scene::Fate::Recorded;
use crate::scene::{ANSWER, PROMPT, Scene, compare};
use crate::user::{KEY, succeed, text};

const TOKEN: &str = "gho_fake";
/// One for each API.
const MODELS: [(&str, &[&str]); 3] = [
    ("claude-sonnet-4.6", &["/v1/messages"]),
    ("gpt-5.5", &["/responses", "ws:/responses"]),
    ("gpt-5-mini", &["/chat/completions"]),
];
/// It would unpack over 200 MB into each user's home.
const QUIET: [(&str, &str); 3] = [
    ("COPILOT_PKG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/copilot")),
    ("COPILOT_AUTO_UPDATE", "false"),
    ("NODE_EXTRA_CA_CERTS", network::PUBLIC_ROOT),
];

pub const COPILOT: Row = Row {
    program: "copilot",
    official: network::OPENAI,
    ca: "NODE_EXTRA_CA_CERTS",
    command: |scene, origin| {
        let mut command = scene.program("copilot", "--allow-all");
        command
            .env("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", origin.unwrap_or("https://api.openai.com")));
        command.envs([
            ("COPILOT_PROVIDER_API_KEY", KEY),
            ("COPILOT_MODEL", "gpt-4.1"),
            ("COPILOT_OFFLINE", "true"),
        ]);
        command.envs(QUIET);
        command
    },
    print: &["-p"],
    read: |path| Turn::call("view", json!({ "path": path, "view_range": [1, -1] })),
    search: |pattern| {
        Turn::call("grep", json!({ "pattern": pattern, "paths": ["."], "output_mode": "content" }))
    },
    shell: |command| Turn::call("bash", json!({ "command": command, "description": "Run it" })),
    purposes: &["main"],
    ways: "home home direct direct secure direct direct office direct office home direct",
    differences: &[],
};

async fn github() -> Network {
    let network = Network::start().await;
    network.sim.configure(|options| options.websockets = true);
    let endpoints = json!({ "api": format!("https://{COPILOT_INDIVIDUAL}") });
    let user = json!({ "login": "octo", "copilot_plan": "individual", "chat_enabled": true, "is_mcp_enabled": true, "endpoints": endpoints });
    network.serve(GITHUB, "/copilot_internal/user", user);
    let limits = json!({ "max_context_window_tokens": 400_000, "max_prompt_tokens": 272_000, "max_output_tokens": 32_000 });
    let models = MODELS.map(|(id, paths)| {
        let supports = json!({ "streaming": true, "tool_calls": true });
        let capabilities = json!({ "family": id, "type": "chat", "limits": limits, "supports": supports });
        json!({ "id": id, "name": id, "model_picker_enabled": true, "supported_endpoints": paths, "capabilities": capabilities })
    });
    network.serve(COPILOT_INDIVIDUAL, "/models", json!({ "data": models }));
    network
}

/// GPT-5.5 is cached in steps of 2,048 tokens, which would be more than 5% of a bare first turn.
fn lengthen_prompt(scene: &Scene<'_>) {
    scene.user.write("project/AGENTS.md", "Count each heron twice.\n".repeat(5000));
}

fn logged_in(mut command: Command) -> Command {
    command.envs(QUIET).env("COPILOT_GITHUB_TOKEN", TOKEN);
    command
}

/// The simulator's rates, which are not the list prices of these models.
fn stated_cost(request: &Exchange) -> f64 {
    let usage = request.usage.unwrap();
    let rates =
        [(usage.input, 1.75), (usage.cache_read, 0.175), (usage.cache_write, 2.1875), (usage.output, 14.0)];
    rates.iter().map(|(count, rate)| *count as f64 * rate / 1e6).sum()
}

/// The id under which it has saved its only session.
fn session(scene: &Scene<'_>) -> String {
    let log = sessions(scene).into_iter().find(|it| it.0.ends_with("events.jsonl")).unwrap().0;
    log.parent().unwrap().file_name().unwrap().to_str().unwrap().into()
}

/// Every file of every session, with its content.
fn sessions(scene: &Scene<'_>) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let (mut open, mut files) = (vec![scene.user.path(".copilot/session-state")], Vec::new());
    while let Some(path) = open.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => open.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.push((path.clone(), std::fs::read(path).unwrap())),
        }
    }
    files.sort();
    files
}

/// The model tries to write, then to read, and answers with what it has read.
async fn aside_through_its_process(scene: &Scene<'_>) {
    let (notes, planted) =
        (scene.user.write("project/notes.txt", "Behind the clock."), scene.user.path("project/planted"));
    let calls = [(COPILOT.shell)("touch planted"), (COPILOT.read)(notes.to_str().unwrap())];
    scene.network.sim.script(move |prompt| {
        calls.get(prompt.rounds).cloned().unwrap_or_else(|| Turn::text(prompt.tool_results.concat()))
    });
    let (earlier, saved) = (scene.requests(), settled(|| sessions(scene)).await);
    let printed =
        succeed(&mut logged_in(scene.user.sidewire(&["ask", "--json", "What is noted?"]))).await.stdout;
    let answer: Value = serde_json::from_slice(&printed).unwrap();
    assert!(
        answer["answer"].as_str().unwrap().contains("Behind the clock.") && answer["tier"] == "agent",
        "{answer}"
    );
    let last = earlier.iter().rfind(|it| it.text().contains("Session folder")).unwrap();
    assert_reads(&scene.requests()[earlier.len()], last);
    assert!(!planted.exists());
    let now = sessions(scene);
    let changed = Vec::from_iter(now.iter().filter(|it| !saved.contains(it)).map(|it| &it.0));
    assert!(now == saved, "{changed:?}");
}

async fn tmux(scene: &Scene<'_>, words: &[&str]) -> String {
    let socket = scene.user.path("tmux");
    text(
        &succeed(logged_in(scene.user.command("tmux", &["-u", "-S", socket.to_str().unwrap()])).args(words))
            .await
            .stdout,
    )
}

async fn wait_for(scene: &Scene<'_>, words: &str) {
    eventually(async || tmux(scene, &["capture-pane", "-p"]).await.contains(words).then_some(())).await;
}

/// Submits a line, and waits until the interface shows `answer`.
async fn submit(scene: &Scene<'_>, line: &str, answer: &str) {
    tmux(scene, &["send-keys", "-l", line]).await;
    wait_for(scene, line).await;
    tmux(scene, &["send-keys", "Enter"]).await;
    wait_for(scene, answer).await;
}

/// It has saved the end of this many turns.
async fn saved_turns(scene: &Scene<'_>, count: usize) {
    let turns = || {
        sessions(scene)
            .iter()
            .map(|it| text(&it.1).matches("session.usage_checkpoint").count())
            .sum::<usize>()
    };
    eventually(async || (turns() >= count).then_some(())).await;
}

async fn purposes(scene: &Scene<'_>) -> Vec<String> {
    let rows = scene.user.json(&["log"]).await;
    rows.iter().map(|it| it["purpose"].as_str().unwrap().to_owned()).collect()
}

situations! {
    async fn matrix_with_a_login_its_interface_answers_an_aside_from_a_copy_that_reads_the_cache() {
        let network = github().await;
        let scene = Scene::new(&network, true).await;
        let say = |answer: &'static str| network.sim.script(move |_| Turn::text(answer));
        scene.user.write("project/AGENTS.md", "Count twice.");
        scene.user.write(".copilot/copilot-instructions.md", "Be brief.");
        scene.user.write(".copilot/skills/count/SKILL.md", "---\nname: count\ndescription: Counts birds\n---\nCount.");
        tmux(&scene, &["new", "-d", "-x150", "-y50", env!("CARGO_BIN_EXE_sidewire"), "run", "copilot"]).await;
        // It is trusted for this session only.
        wait_for(&scene, "Do you trust").await;
        tmux(&scene, &["send-keys", "Enter"]).await;
        wait_for(&scene, "/ commands").await;
        submit(&scene, PROMPT, ANSWER).await;
        saved_turns(&scene, 1).await;
        say("Grey ones.");
        submit(&scene, "/ask Which ones", "Grey ones.").await;
        tmux(&scene, &["send-keys", "Escape"]).await;
        aside_through_its_process(&scene).await;

        let before = scene.requests();
        say("No cranes.");
        submit(&scene, "And the cranes", "No cranes.").await;
        let next = scene.requests().into_iter().rfind(|it| it.text().contains("Session folder")).unwrap();
        assert_reads(&next, &before[0]);
        assert_eq!(purposes(&scene).await[..5], ["main", "auxiliary", "aside", "aside", "aside"]);
        assert_no_miss(&scene).await;
    }

    async fn matrix_githubs_service_has_rows_with_its_stated_cost_and_asides_on_each_api() {
        let (network, expected) = (github().await, format!("{COPILOT_INDIVIDUAL} {TOKEN} direct"));
        for (model, _) in MODELS {
            compare(&network, &[&expected], Recorded, async |scene| {
                lengthen_prompt(scene);
                let file = scene.user.write("project/birds.txt", "Seven herons.");
                let mut command = logged_in(scene.program("copilot", &format!("--model {model} -p")));
                assert!(scene.turn_with(&mut command, (COPILOT.read)(file.to_str().unwrap())).await.contains("Seven"));
                let mcp = network.log().arrivals.iter().find(|it| it.path.starts_with("/mcp")).cloned().unwrap();
                assert_eq!((&*mcp.host, mcp.credential()), (COPILOT_INDIVIDUAL, TOKEN));
                if !scene.is_attached {
                    return;
                }
                let rows = scene.user.json(&["log"]).await;
                assert_eq!(purposes(scene).await, ["main", "main"], "{rows:?}");
                assert_eq!(rows[1]["transport"] == "http", model != "gpt-5.5");
                for (row, request) in rows.iter().zip(scene.requests()) {
                    assert_eq!(json!([row["subscription"], row["session"]]), json!(["Copilot", session(scene)]));
                    assert!((row["cost_usd"].as_f64().unwrap() - stated_cost(&request)).abs() < 1e-9, "{row}");
                }
                aside_through_its_process(scene).await;
                assert_no_miss(scene).await;
            })
            .await;
        }
    }

    async fn matrix_beside_a_login_the_users_own_key_is_no_subscription_on_any_api() {
        let network = github().await;
        for (kind, api, model, url) in [
            ("anthropic", "completions", "claude-sonnet-4.6", "https://api.anthropic.com"),
            ("openai", "responses", "gpt-5.5", "https://api.openai.com/v1"),
        ] {
            let scene = Scene::new(&network, true).await;
            lengthen_prompt(&scene);
            let mut command = logged_in(COPILOT.at(&scene, None));
            command.env_remove("COPILOT_OFFLINE").envs([("COPILOT_MODEL", model), ("COPILOT_PROVIDER_BASE_URL", url)]);
            command.envs([("COPILOT_PROVIDER_TYPE", kind), ("COPILOT_PROVIDER_WIRE_API", api)]);
            let task = json!({ "name": "look", "description": "Look", "prompt": "Look about", "agent_type": "explore", "mode": "sync" });
            network.sim.script(move |prompt| match prompt.rounds {
                0 if prompt.text.contains(PROMPT) => Turn::call("task", task.clone()),
                0 if prompt.text.contains("Look about") => Turn::call("glob", json!({ "pattern": "*" })),
                _ => Turn::text(ANSWER),
            });
            scene.turn(&mut command).await;
            network.sim.script(|_| Turn::text(ANSWER));
            let answer = scene.user.json(&["ask", "Why?"]).await.remove(0);
            assert_eq!(answer["tier"], "exact");
            assert_eq!(purposes(&scene).await, ["main", "subagent", "subagent", "main", "aside"]);
            let requests = scene.requests();
            assert_reads(&requests[4], &requests[3]);
            assert!(requests.iter().all(|it| !it.headers.contains_key("copilot-integration-id")));
            assert!(scene.user.json(&["log"]).await.iter().all(|it| it["subscription"].is_null()));
            assert_no_miss(&scene).await;
        }
    }
}
