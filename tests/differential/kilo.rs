//! Kilo.

use serde_json::{Value, json};
use sidewire_sim::Turn;
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::common::eventually;
use crate::network::{ANTHROPIC, COMPANY_ROOT, KILO, LOCAL, Network, OPENAI, PRIVATE};
use crate::plugin_routes::{ask, turn_and_aside};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Fate::{Direct, Recorded};
use crate::scene::{Scene, compare};
use crate::user::{KEY, succeed, text};

const CLAUDE: &str = "run -m anthropic/claude-sonnet-4-6";
const SWITCHED_OFF: [&str; 5] = ["AUTOUPDATE", "LSP_DOWNLOAD", "MODELS_FETCH", "PRESENCE", "SESSION_INGEST"];

pub fn kilo(scene: &Scene, words: &str) -> Command {
    let mut command = scene.program("kilo", words);
    command
        .envs(SWITCHED_OFF.map(|it| (format!("KILO_DISABLE_{it}"), "1")))
        .env("KILO_TELEMETRY_LEVEL", "off");
    command.envs([("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", KEY)]);
    command
}

/// Each row's purpose and session, oldest first. All are Kilo's.
async fn rows(scene: &Scene<'_>) -> Vec<(String, Value)> {
    let mut rows = scene.user.json(&["log"]).await;
    rows.sort_by_key(|row| row["id"].as_u64());
    assert!(rows.iter().all(|row| row["agent"] == "kilo"), "{rows:?}");
    rows.iter().map(|row| (row["purpose"].as_str().unwrap().into(), row["session"].clone())).collect()
}

situations! {
    /// There it has OpenCode's user agent. It is slow to start, so the direct run is left to the matrix.
    async fn on_openai_it_is_recorded_as_kilo_and_an_aside_reads_its_cache() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        turn_and_aside(&scene, kilo(&scene, "run -m openai/gpt-5.5").env("HTTPS_PROXY", OFFICE), "exact").await;
        let arrivals = network.log().arrivals.clone();
        assert!(arrivals.iter().filter(|it| it.calls_model()).all(|it| (&*it.host, it.way) == (OPENAI, "office")));
        let rows = rows(&scene).await;
        assert!(rows[0].1.as_str().unwrap().starts_with("ses_"), "{rows:?}");
        assert_eq!(rows, ["main", "aside"].map(|it| (it.to_owned(), rows[0].1.clone())));
    }

    async fn matrix_its_own_service_is_observed() {
        compare(&Network::start().await, &[&format!("{KILO} {KEY} direct")], Recorded, async |scene| {
            let model = json!({ "tool_call": true, "limit": { "context": 200_000, "output": 8000 } });
            scene.user.write("project/kilo.json", json!({ "provider": { "kilo": { "models": { "openai/gpt-5.5": model } } } }));
            turn_and_aside(scene, kilo(scene, "run -m kilo/openai/gpt-5.5").env("KILO_API_KEY", KEY), "exact").await;
        })
        .await;
    }

    async fn matrix_subagents_and_summaries_have_their_purposes() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        let task = json!({ "description": "Look", "prompt": "Look at the pond", "subagent_type": "explore" });
        scene.turn_with(&mut kilo(&scene, CLAUDE), Turn::call("task", task)).await;
        succeed(&mut kilo(&scene, &format!("{CLAUDE} -c --command compact"))).await;
        // A subagent's rows count for the session that started it.
        let rows = Vec::from_iter(rows(&scene).await.into_iter().filter(|row| row.0 != "auxiliary"));
        assert_eq!(rows, ["main", "subagent", "main", "compaction"].map(|it| (it.to_owned(), rows[0].1.clone())));
    }

    async fn matrix_an_aside_reads_files_and_after_a_restart_its_own_process_answers() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        let (notes, mut kilo) = (scene.user.write("project/notes.txt", "A grey heron"), kilo(&scene, CLAUDE));
        scene.turn(&mut kilo).await;
        let cached = scene.requests().iter().map(|it| it.usage.unwrap().prompt()).max().unwrap();
        network.sim.script(move |prompt| match prompt.tool_results.first() {
            Some(result) => Turn::text(result),
            None => Turn::call("read", json!({ "filePath": notes })),
        });
        for tier in ["exact", "agent"] {
            let answer = ask(&scene, &kilo, tier, cached).await;
            assert!(answer.contains("A grey heron"), "{answer}");
            succeed(&mut scene.user.sidewire(&["restart"])).await;
        }
        let listed = async || text(&succeed(&mut self::kilo(&scene, "session list")).await.stdout);
        eventually(async || (listed().await.matches("ses_").count() == 1).then_some(())).await;
    }

    async fn matrix_proxies_and_roots_mean_what_they_mean_to_kilo() {
        let network = Network::start().await;
        let (private, local) = (format!("https://{PRIVATE}"), format!("http://{LOCAL}"));
        let spellings = [("HTTPS_PROXY", OFFICE), ("https_proxy", HOME), ("NODE_EXTRA_CA_CERTS", "")];
        let company = [("HTTPS_PROXY", OFFICE), ("NO_PROXY", "localhost, .EXAMPLE.com"), ("NODE_EXTRA_CA_CERTS", COMPANY_ROOT)];
        for (origin, variables, way) in [
            (&format!("https://{ANTHROPIC}"), &spellings[..], "home"),
            (&private, &company, "direct"),
            (&local, &[("HTTPS_PROXY", OFFICE), ("HTTP_PROXY", HOME)], "home"),
        ] {
            println!("{origin} {variables:?}");
            let expected = format!("{} {KEY} {way}", origin.split_once("//").unwrap().1);
            compare(&network, &[&expected], Recorded, async |scene| {
                let options = json!({ "options": { "baseURL": format!("{origin}/v1") } });
                scene.user.write("project/kilo.json", json!({ "provider": { "anthropic": options } }));
                scene.turn(kilo(scene, CLAUDE).envs(variables.iter().copied())).await;
            })
            .await;
        }
    }

    async fn matrix_it_outlasts_a_restart_and_a_stop_of_the_gateway() {
        let (network, official) = (Network::start().await, format!("{ANTHROPIC} {KEY} direct"));
        compare(&network, &[&official], Recorded, async |scene| {
            let restart = async { drop(succeed(&mut scene.user.sidewire(&["restart"])).await) };
            scene.turn_around(&mut kilo(scene, CLAUDE), restart).await;
        })
        .await;
        compare(&network, &[&official], Direct("it was stopped"), async |scene| {
            let stop = async {
                let Some(gateway) = scene.user.home().running() else { return };
                tokio::spawn(scene.user.sidewire(&["stop"]).output());
                eventually(async || TcpListener::bind(gateway.address).await.ok()).await;
            };
            scene.turn_around(&mut kilo(scene, CLAUDE), stop).await;
        })
        .await;
    }

    async fn matrix_its_daemon_is_observed_if_sidewire_has_started_it() {
        let (network, official) = (Network::start().await, format!("{ANTHROPIC} {KEY} direct"));
        for (is_plain, fate) in [(false, Recorded), (true, Direct("its daemon sends the requests"))] {
            compare(&network, &[&official], fate, async |scene| {
                let mut start = kilo(scene, "daemon start");
                let mut plain = scene.user.command("kilo", &["daemon", "start"]);
                plain.envs(start.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
                succeed(if is_plain { &mut plain } else { &mut start }).await;
                // Only the daemon has the right key.
                scene.turn(kilo(scene, CLAUDE).env("ANTHROPIC_API_KEY", "sk-other")).await;
                succeed(&mut kilo(scene, "daemon stop")).await;
            })
            .await;
        }
    }
}
