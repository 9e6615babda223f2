//! Codex's logins, providers, `.env`, commands and patience.

use std::time::Duration;

use serde_json::json;
use sidewire_sim::Turn;

use crate::network::{LOCAL, Network, OPENAI, REGIONAL, RELAY};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Agent::Codex;
use crate::scene::Fate::{Direct, Recorded};
use crate::scene::{Scene, compare};
use crate::user::{CHATGPT_TOKEN, KEY};

fn log_in(scene: &Scene) {
    let tokens = json!({ "id_token": CHATGPT_TOKEN, "access_token": CHATGPT_TOKEN, "refresh_token": "fake", "account_id": "acct-fake" });
    let auth = json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": jiff::Timestamp::now() });
    scene.user.write(".codex/auth.json", auth);
}

situations! {
    async fn a_login_goes_to_its_workspaces_backend() {
        let network = Network::start().await;
        network.sim.configure(|options| options.websockets = true);
        let own_service = format!("chatgpt_base_url = 'https://{RELAY}/backend-api'");
        for (config, backend) in [("", "chatgpt.com"), ("", REGIONAL), (&*own_service, RELAY)] {
            compare(&network, &[&format!("{backend} {CHATGPT_TOKEN} direct")], Recorded, async |scene| {
                log_in(scene);
                network.log().backend = Some(backend);
                scene.turn(&mut scene.codex(config)).await;
            })
            .await;
        }
    }

    async fn a_proxy_in_its_env_file_is_used() {
        compare(&Network::start().await, &["api.openai.com sk-fake home"], Direct(".env sets HTTPS_PROXY"), async |scene| {
            scene.user.write(".codex/.env", format!("HTTPS_PROXY={HOME}\n"));
            scene.turn(scene.agent(Codex, None).env("HTTPS_PROXY", OFFICE)).await;
        })
        .await;
    }

    /// With a password in the user's proxy, a command keeps the listener.
    async fn its_commands_see_the_users_proxy_or_are_tunnelled_through_it() {
        let network = Network::start().await;
        for (proxy, way) in [(HOME, "home"), (OFFICE, "office")] {
            compare(&network, &[&format!("{OPENAI} {KEY} {way}")], Recorded, async |scene| {
                let command = format!(r#"echo "[$HTTPS_PROXY $NO_PROXY $CODEX_CA_CERTIFICATE]"; curl -sS https://{OPENAI}/hello https://{RELAY}/hello"#);
                let call = Turn::call("exec_command", json!({ "cmd": command, "login": false }));
                let result = scene.turn_with(scene.agent(Codex, None).envs([("HTTPS_PROXY", proxy), ("NO_PROXY", RELAY)]), call).await;
                assert!(result.contains(&format!("{OPENAI} by {way}")) && result.contains(&format!("{RELAY} by direct")), "{result}");
                assert!(proxy == OFFICE || result.contains(&format!("[{HOME} {RELAY} ]")), "{result}");
            })
            .await;
        }
    }

    async fn a_socket_that_was_opened_without_a_gateway_comes_back_to_the_next() {
        let network = Network::start().await;
        network.sim.configure(|options| options.websockets = true);
        let scene = Scene::new(&network, true).await;
        let own = env!("CARGO_BIN_EXE_sidewire");
        scene.agent(Codex, None);
        let wrapper = scene.script("bin/codex", &format!(r#"{own} stop; exec codex "$@""#)).await;
        let start = json!({ "cmd": format!("{own} start; sleep 2"), "login": false });
        scene.turn_with(&mut scene.program(&wrapper, "exec -m gpt-5.5"), Turn::call("exec_command", start)).await;
        assert!(scene.requests().iter().all(|request| request.socket.is_some()));
        assert_eq!(scene.user.json(&["ask", "Why?"]).await[0]["tier"], "exact");
    }

    /// With no retry to spend, any error would end the turn.
    async fn matrix_it_waits_out_an_outage() {
        let network = Network::start().await;
        for origin in [format!("https://{RELAY}"), format!("http://{LOCAL}")] {
            let host = origin.split_once("//").unwrap().1;
            compare(&network, &[&format!("{host} {KEY} direct")], Recorded, async |scene| {
                let provider = format!("name = 'Relay', base_url = '{origin}/v1', env_key = 'KEY', request_max_retries = 0, stream_max_retries = 0");
                let mut codex = scene.codex(&format!("model_provider = 'relay'\nmodel_providers.relay = {{ {provider} }}"));
                network.go_down().await;
                let recovery = async {
                    tokio::time::sleep(Duration::from_secs(3)).await;
                    network.come_up().await;
                };
                tokio::join!(scene.turn(codex.env("KEY", KEY)), recovery);
            })
            .await;
        }
    }
}
