//! What holds alike for Claude Code, Codex, OpenCode, Pi and DSH.

use serde_json::json;
use tokio::net::TcpListener;

use crate::common::eventually;
use crate::network::{COMPANY_ROOT, LOCAL, Network, PRIVATE, PUBLIC_ROOT, RELAY};
use crate::proxies::{HOME, OFFICE, SECURE, SOCKS};
use crate::scene::Fate::{Direct, Recorded};
use crate::scene::{ANSWER, Agent, PROMPT, Scene, compare};
use crate::user::{KEY, succeed, text};

/// With these variables, at `origin` or the official URL, the agent's requests come by `way`.
async fn goes(network: &Network, agent: Agent, origin: Option<&str>, variables: &[(&str, &str)], way: &str) {
    println!("{agent:?} {origin:?} {variables:?}");
    let host = origin.map_or(agent.official(), |origin| origin.split_once("//").unwrap().1);
    let turn =
        async |scene: &Scene| scene.turn(scene.agent(agent, origin).envs(variables.iter().copied())).await;
    compare(network, &[&format!("{host} {KEY} {way}")], Recorded, turn).await;
}

situations! {
    /// DSH ignores the variables, unless Node is told to read them.
    async fn a_proxy_with_a_password_carries_the_turn_and_the_aside() {
        let network = Network::start().await;
        for agent in Agent::ALL {
            let way = if agent == Agent::Dsh { "direct" } else { "office" };
            compare(&network, &[&format!("{} {KEY} {way}", agent.official())], Recorded, async |scene| {
                scene.turn(scene.agent(agent, None).env("HTTPS_PROXY", OFFICE)).await;
                if scene.is_attached {
                    let answer = scene.user.json(&["ask", "Why seven?"]).await.remove(0);
                    assert_eq!((&answer["answer"], &answer["tier"]), (&json!(ANSWER), &json!("exact")), "{agent:?}");
                }
            })
            .await;
        }
        goes(&network, Agent::Dsh, None, &[("HTTPS_PROXY", OFFICE), ("NODE_USE_ENV_PROXY", "1")], "office").await;
    }

    async fn matrix_each_kind_of_proxy_is_used_by_those_that_use_it() {
        let network = Network::start().await;
        for agent in [Agent::Claude, Agent::Codex, Agent::OpenCode, Agent::Pi] {
            goes(&network, agent, None, &[("HTTPS_PROXY", SECURE)], "secure").await;
        }
        goes(&network, Agent::Claude, None, &[("ALL_PROXY", SOCKS)], "direct").await;
        goes(&network, Agent::Pi, None, &[("HTTPS_PROXY", &SOCKS.replace("5h", "5"))], "socks").await;
        network.sim.configure(|options| options.websockets = true);
        goes(&network, Agent::Codex, None, &[("ALL_PROXY", SOCKS)], "socks").await;
        goes(&network, Agent::Codex, None, &[("HTTP_PROXY", HOME)], "home").await;
        goes(&network, Agent::Codex, None, &[("HTTP_PROXY", HOME), ("ALL_PROXY", OFFICE)], "home").await;
    }

    async fn matrix_no_proxy_and_two_spellings_mean_what_they_mean_to_the_agent() {
        let (network, relay) = (Network::start().await, format!("https://{RELAY}"));
        let variables = [("HTTPS_PROXY", OFFICE), ("https_proxy", HOME), ("NO_PROXY", "localhost, *.EXAMPLE.com")];
        for (agent, way) in [(Agent::Claude, "direct"), (Agent::Codex, "office"), (Agent::OpenCode, "direct"), (Agent::Pi, "direct")] {
            goes(&network, agent, Some(&relay), &variables, way).await;
        }
        goes(&network, Agent::Claude, None, &variables, "home").await;
        goes(&network, Agent::Codex, Some(&relay), &[("HTTPS_PROXY", OFFICE), ("no_proxy", ".example.com")], "direct").await;
    }

    async fn matrix_a_relay_with_a_companys_certificate_is_observed() {
        let (network, private) = (Network::start().await, format!("https://{PRIVATE}"));
        for agent in Agent::ALL {
            let name = if agent == Agent::Codex { "CODEX_CA_CERTIFICATE" } else { "NODE_EXTRA_CA_CERTS" };
            goes(&network, agent, Some(&private), &[(name, COMPANY_ROOT)], "direct").await;
        }
        goes(&network, Agent::OpenCode, Some(&private), &[("SSL_CERT_FILE", COMPANY_ROOT)], "direct").await;
        for agent in [Agent::Claude, Agent::Codex] {
            goes(&network, agent, Some("https://127.0.0.1"), &[("SSL_CERT_FILE", PUBLIC_ROOT)], "direct").await;
        }
    }

    /// The shell that started the gateway trusted it.
    async fn a_certificate_that_the_agent_does_not_trust_fails_its_turn() {
        let network = Network::start().await;
        for agent in [Agent::Claude, Agent::Pi] {
            for is_attached in [false, true] {
                let scene = Scene::new(&network, is_attached).await;
                scene.user.write(".pi/agent/settings.json", json!({ "retry": { "enabled": false } }));
                let output = scene.attempt(scene.agent(agent, Some(&format!("https://{PRIVATE}"))).arg(PROMPT)).await;
                assert!(!output.status.success() && !text(&output.stdout).contains("502"), "{output:?}");
                assert_eq!(network.log().arrivals.iter().filter(|it| it.host == PRIVATE).count(), 0);
            }
        }
    }

    async fn matrix_a_root_that_only_the_system_has_is_trusted_by_opencode_and_not_by_pi() {
        let network = Network::start().await;
        goes(&network, Agent::OpenCode, None, &[("NODE_EXTRA_CA_CERTS", "")], "direct").await;
        compare(&network, &[], Recorded, async |scene| {
            scene.user.write(".pi/agent/settings.json", json!({ "retry": { "enabled": false } }));
            let output = scene.attempt(scene.agent(Agent::Pi, None).env_remove("NODE_EXTRA_CA_CERTS").arg(PROMPT)).await;
            assert!(!output.status.success(), "{output:?}");
        })
        .await;
    }

    /// Claude Code alone sends plain HTTP to `HTTPS_PROXY`.
    async fn matrix_a_local_server_is_observed_and_reached_by_the_agents_own_way() {
        let (network, local) = (Network::start().await, format!("http://{LOCAL}"));
        network.sim.configure(|options| options.websockets = true);
        let ways = ["office", "home", "home", "home", "direct"];
        for (agent, way) in Agent::ALL.into_iter().zip(ways) {
            goes(&network, agent, Some(&local), &[("HTTPS_PROXY", OFFICE), ("HTTP_PROXY", HOME)], way).await;
        }
    }

    async fn after_stop_the_agent_carries_on_and_the_next_program_on_the_port_gets_nothing() {
        let network = Network::start().await;
        for agent in Agent::ALL {
            let told = if matches!(agent, Agent::Claude | Agent::Codex) { "was not running" } else { "it was stopped" };
            compare(&network, &[&format!("{} {KEY} direct", agent.official())], Direct(told), async |scene| {
                let mut stranger = None;
                let stop = async {
                    let Some(gateway) = scene.user.home().running() else { return };
                    let stop = scene.user.sidewire(&["stop"]).stderr(std::process::Stdio::null()).spawn().unwrap();
                    stranger = Some((eventually(async || TcpListener::bind(gateway.address).await.ok()).await, stop));
                };
                scene.turn_around(&mut scene.agent(agent, None), stop).await;
                if let Some((stranger, _)) = stranger {
                    assert!(stranger.into_std().unwrap().accept().is_err(), "{agent:?} connected to it");
                }
            })
            .await;
        }
    }

    async fn a_restart_under_the_agent_loses_no_request() {
        let network = Network::start().await;
        network.sim.configure(|options| options.websockets = true);
        for agent in [Agent::Claude, Agent::Codex, Agent::OpenCode, Agent::Pi] {
            compare(&network, &[&format!("{} {KEY} direct", agent.official())], Recorded, async |scene| {
                let restart = async { drop(succeed(&mut scene.user.sidewire(&["restart"])).await) };
                scene.turn_around(&mut scene.agent(agent, None), restart).await;
            })
            .await;
        }
    }

    /// Direct, there is no redirect to compare with.
    async fn matrix_a_redirected_provider_stays_redirected_when_the_gateway_stops() {
        let network = Network::start().await;
        for agent in [Agent::Claude, Agent::OpenCode, Agent::Pi] {
            let scene = Scene::new(&network, true).await;
            scene.user.write("sidewire/config.toml", format!("routes.anthropic.url = 'https://{RELAY}/team'"));
            let stop = async {
                tokio::spawn(scene.user.sidewire(&["stop"]).output());
                eventually(async || scene.user.home().running().is_none().then_some(())).await;
            };
            scene.turn_around(&mut scene.agent(agent, None), stop).await;
            let arrivals = std::mem::take(&mut network.log().arrivals);
            let calls: Vec<_> = arrivals.iter().filter(|it| it.calls_model()).map(|it| (&*it.host, &*it.path)).collect();
            assert!(calls.len() >= 2 && calls.iter().all(|it| *it == (RELAY, "/team/v1/messages")), "{agent:?} {calls:?}");
        }
    }
}
