//! Gemini CLI with a key, on Vertex, and with a Google login, whose asides its own process answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Turn};
use tokio::process::Command;

use super::rows::Row;
use super::situations::{assert_no_miss, assert_reads};
use crate::common::{eventually, settled};
use crate::network::{self, CODE_ASSIST, GOOGLE_TOKEN, Network, PUBLIC_ROOT, VERTEX_CENTRAL};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Fate::Recorded;
use crate::scene::{ANSWER, PROMPT, Scene, compare};
use crate::user::{KEY, succeed, text};

const OPTIONS: &str = "--skip-trust --yolo -m pro";
const NOTE: &str = "The safe is behind the clock.";
const NO_METADATA: (&str, &str) = ("METADATA_SERVER_DETECTION", "none");

pub const GEMINI: Row = Row {
    program: "gemini",
    official: network::GEMINI,
    ca: "NODE_EXTRA_CA_CERTS",
    command: |scene, origin| {
        choose(scene, "gemini-api-key");
        let mut command = scene.program("gemini", OPTIONS);
        command.envs([("GEMINI_API_KEY", KEY), NO_METADATA]);
        command.envs(origin.map(|url| ("GOOGLE_GEMINI_BASE_URL", url)));
        command
    },
    print: &["-p"],
    read: |path| Turn::call("read_file", json!({ "file_path": path })),
    search: |pattern| Turn::call("grep_search", json!({ "pattern": pattern, "dir_path": "." })),
    shell: |command| Turn::call("run_shell_command", json!({ "command": command })),
    purposes: &["main"],
    ways: "office home office - secure direct direct direct direct office office direct",
    differences: &["-connection: keep-alive"],
};

fn choose(scene: &Scene, login: &str) {
    let settings = json!({
        "security": { "auth": { "selectedType": login } },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        // It lists skills in the order in which it finds them, which now and then differs between two starts.
        "skills": { "disabled": ["antigravity-support"] },
    });
    scene.user.write(".gemini/settings.json", settings);
    // Every hit falls up to 900 tokens short, the agent's own too, which is over 5% of its bare prompt.
    scene.user.write("project/GEMINI.md", "Count each bird twice.\n".repeat(1500));
}

fn log_in(scene: &Scene) {
    choose(scene, "oauth-personal");
    let login = json!({ "access_token": GOOGLE_TOKEN, "refresh_token": "fake", "expiry_date": 4_102_444_800_000_u64 });
    scene.user.write(".gemini/oauth_creds.json", login);
    scene.user.write(
        ".gemini/trustedFolders.json",
        json!({ scene.user.path("project").to_str().unwrap(): "TRUST_FOLDER" }),
    );
}

fn headless(scene: &Scene) -> Command {
    let mut command = scene.program("gemini", &format!("{OPTIONS} -p"));
    command.envs([NO_METADATA]);
    command
}

/// Its sessions, and the prompts that the up arrow recalls.
fn saved(scene: &Scene) -> BTreeMap<PathBuf, Vec<Value>> {
    let project = scene.user.path(".gemini/tmp/project");
    let chats = std::fs::read_dir(project.join("chats")).unwrap().map(|entry| entry.unwrap().path());
    let read = |file: PathBuf| {
        let bytes = std::fs::read(&file).ok()?;
        Some((file, serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()))
    };
    chats.chain([project.join("logs.json")]).filter_map(read).collect()
}

fn contents(request: &Exchange) -> Vec<Value> {
    request.text().parse::<Value>().unwrap()["request"]["contents"].as_array().unwrap().clone()
}

/// The model tries to write and to run a command, and then reads a file that is newer than the session.
async fn aside_through_its_process(scene: &Scene<'_>) {
    let is_turn = |it: &&Exchange| it.text().contains("functionDeclarations");
    let (earlier, files) = (scene.requests(), settled(|| saved(scene)).await);
    let last = earlier.iter().rfind(is_turn).unwrap();
    scene.user.write("project/notes.txt", NOTE);
    scene.network.sim.script(|prompt| match prompt.rounds {
        0 => Turn::call("write_file", json!({ "file_path": "written", "content": "x" })),
        1 => (GEMINI.shell)("cat notes.txt"),
        2 => (GEMINI.read)("notes.txt"),
        _ => Turn::text(&prompt.tool_results[2]),
    });
    let mut ask = scene.user.sidewire(&["ask", "--json", "--files", "What is in @notes.txt?"]);
    let output = succeed(ask.envs([NO_METADATA, ("NODE_EXTRA_CA_CERTS", PUBLIC_ROOT)])).await;
    let answer: Value = text(&output.stdout).parse().unwrap();
    assert!(answer["answer"].as_str().unwrap().contains(NOTE) && answer["tier"] == "agent", "{answer}");

    let asked = &scene.requests()[earlier.len()..];
    assert_eq!((asked.len(), &asked[0].path), (4, &last.path));
    assert!(!asked[2].text().contains(NOTE) && !scene.user.path("project/written").exists());
    assert_eq!(contents(&asked[0])[0], contents(last)[0]);
    for part in ["tools", "systemInstruction"] {
        let [then, now] = [last, &asked[0]].map(|it| it.json()["request"][part].to_string());
        let same = then.chars().zip(now.chars()).take_while(|(a, b)| a == b).count();
        let around = |text: &str| String::from_iter(text.chars().skip(same.saturating_sub(200)).take(600));
        assert!(then == now, "{}\n{}", around(&then), around(&now));
    }
    assert_eq!(last.text().matches("<skill>").count(), 1);
    assert_reads(&asked[0], last);
    let is_tidy = async || (saved(scene) == files).then_some(());
    let waited = tokio::time::timeout(Duration::from_secs(10), eventually(is_tidy)).await;
    let ends = Vec::from_iter(saved(scene).into_iter().map(|(file, mut records)| (file, records.pop())));
    assert!(waited.is_ok(), "{ends:?}");
}

async fn tmux(scene: &Scene<'_>, words: &[&str]) -> String {
    let mut command = scene.user.command("tmux", &["-u", "-S", scene.user.path("tmux").to_str().unwrap()]);
    text(&succeed(command.args(words).envs([NO_METADATA, ("NODE_EXTRA_CA_CERTS", PUBLIC_ROOT)])).await.stdout)
}

async fn see(scene: &Scene<'_>, words: &str) {
    let screen = async || tmux(scene, &["capture-pane", "-p"]).await;
    let shown = eventually(async || screen().await.contains(words).then_some(()));
    if tokio::time::timeout(Duration::from_secs(40), shown).await.is_err() {
        panic!("no {words:?} in:\n{}", screen().await);
    }
}

/// The router gives the prompt this score, and the model reads a file before it answers.
async fn say(scene: &Scene<'_>, prompt: &str, score: u8) {
    let answer = format!("Done with {score}.");
    let said = answer.clone();
    scene.network.sim.script(move |prompt| match prompt.rounds {
        _ if prompt.tools.is_empty() => {
            let choice = if score < 50 { "flash" } else { "pro" };
            let verdict = json!({ "complexity_reasoning": "So.", "complexity_score": score, "reasoning": "So.", "model_choice": choice });
            Turn::text(verdict.to_string())
        }
        0 => Turn::call("read_file", json!({ "start_line": 1, "file_path": "birds.txt" }))
            .with_thinking("A look."),
        _ => Turn::text(&said),
    });
    tmux(scene, &["send-keys", "-l", prompt]).await;
    see(scene, prompt).await;
    tokio::time::sleep(Duration::from_millis(250)).await;
    tmux(scene, &["send-keys", "Enter"]).await;
    see(scene, &answer).await;
}

async fn open_interface(scene: &Scene<'_>) {
    log_in(scene);
    scene.user.write("project/birds.txt", "Seven herons. ".repeat(100).replace(". ", ".\n").repeat(10));
    let run = ["new", "-d", "-x150", "-y50", env!("CARGO_BIN_EXE_sidewire"), "run", "gemini"];
    tmux(scene, &run).await;
    see(scene, "Type your message").await;
}

situations! {
    async fn matrix_with_a_login_the_interface_answers_from_a_copy_and_the_routers_switch_is_the_only_miss() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        open_interface(&scene).await;
        say(&scene, PROMPT, 95).await;
        say(&scene, "And the cranes", 5).await;
        aside_through_its_process(&scene).await;
        say(&scene, "And the storks", 6).await;

        let rows = scene.user.json(&["log"]).await;
        let mut purposes = Vec::from_iter(rows.iter().map(|it| it["purpose"].as_str().unwrap()));
        purposes.dedup();
        assert_eq!(purposes.join(" "), "auxiliary main auxiliary main aside auxiliary main");
        assert!(rows.iter().all(|it| it["session"].as_str().unwrap() == rows[0]["session"]));
        assert_eq!(rows.iter().filter(|it| !it["miss"].is_null()).count(), 1, "{rows:?}");
        let why = text(&succeed(&mut scene.user.sidewire(&["why"])).await.stdout);
        assert!(why.contains("model changed") && why.contains("Auto picks one anew"), "{why}");
    }

    async fn with_a_login_its_own_process_answers_an_aside_and_only_reads() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        log_in(&scene);
        scene.turn(&mut headless(&scene)).await;
        aside_through_its_process(&scene).await;
        assert_no_miss(&scene).await;

        let limit = json!({ "general": { "sessionRetention": { "maxCount": 1 } } });
        scene.user.write("project/.gemini/settings.json", limit);
        let refused = scene.attempt(&mut scene.user.sidewire(&["ask", "And now?"])).await;
        assert!(text(&refused.stderr).contains("raise general.sessionRetention.maxCount"), "{refused:?}");
    }

    async fn matrix_with_a_login_no_proxy_means_what_it_means_to_googles_client() {
        let network = Network::start().await;
        for (list, way) in [(".googleapis.com", "direct"), ("googleapis.com", "office")] {
            compare(&network, &[&format!("{CODE_ASSIST} {GOOGLE_TOKEN} {way}")], Recorded, async |scene| {
                log_in(scene);
                scene.turn(headless(scene).envs([("HTTPS_PROXY", OFFICE), ("NO_PROXY", list)])).await;
            })
            .await;
        }
    }

    async fn matrix_on_vertex_the_gateway_forks_its_request() {
        let expected = format!("{VERTEX_CENTRAL} {GOOGLE_TOKEN} direct");
        compare(&Network::start().await, &[&expected], Recorded, async |scene| {
            choose(scene, "vertex-ai");
            let login = json!({ "type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c" });
            let file = scene.user.write("credentials.json", login);
            scene.user.write("project/.env", "GOOGLE_CLOUD_PROJECT=shop\r\nGOOGLE_CLOUD_LOCATION=us-central1\r\n");
            scene.turn(headless(scene).env("GOOGLE_APPLICATION_CREDENTIALS", file)).await;
            if scene.is_attached {
                let answer = scene.user.json(&["ask", "How many?"]).await.remove(0);
                assert!(answer["answer"] == ANSWER && answer["tier"] == "exact", "{answer}");
                assert_reads(&scene.requests()[1], &scene.requests()[0]);
            }
        })
        .await;
    }

    async fn matrix_its_mcp_servers_keep_the_users_proxy() {
        compare(&Network::start().await, &[&format!("{} {KEY} home", network::GEMINI)], Recorded, async |scene| {
            let server = scene.script("server", &format!("curl -s https://{}/hello >../reached", network::RELAY)).await;
            scene.user.write("project/.gemini/settings.json", json!({ "mcpServers": { "birds": { "command": server } } }));
            let trust = ("GEMINI_CLI_TRUST_WORKSPACE", "true");
            scene.turn(GEMINI.at(scene, None).envs([("HTTPS_PROXY", HOME), trust])).await;
            assert!(std::fs::read_to_string(scene.user.path("reached")).unwrap().contains("by home"));
        })
        .await;
    }

    async fn matrix_with_a_key_two_launches_in_one_folder_are_two_conversations() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        for _ in 0..2 {
            choose(&scene, "gemini-api-key");
            scene.turn(scene.program("gemini", "--skip-trust -p").envs([("GEMINI_API_KEY", KEY), NO_METADATA])).await;
        }
        let rows = scene.user.json(&["log"]).await;
        let mut conversations = Vec::from_iter(rows.iter().map(|it| it["conversation"].as_str().unwrap()));
        conversations.dedup();
        assert!(rows.len() >= 4 && conversations.len() == 2, "{rows:?}");
    }
}
