//! Cline's hub, which serves all of a user's sessions with the variables of the one that started it.

use sidewire_os::process::Process;

use super::rows::CLINE;
use crate::network::Network;
use crate::proxies::{HOME, OFFICE};
use crate::scene::{PROMPT, Scene};
use crate::user::{succeed, text};

fn hubs() -> Vec<u32> {
    Process::all().iter().filter(|it| it.has_argument_with("hub-daemon")).map(|it| it.pid).collect()
}

/// The way of the model requests since the last call.
fn ways(network: &Network) -> Vec<&'static str> {
    let arrivals = std::mem::take(&mut network.log().arrivals);
    let mut ways: Vec<_> = arrivals.iter().filter(|it| it.calls_model()).map(|it| it.way).collect();
    ways.dedup();
    ways
}

situations! {
    /// With the script that `npm install -g cline` puts on `PATH`.
    async fn matrix_a_launch_neither_starts_nor_uses_nor_harms_the_users_hub() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        let binary = sidewire_os::program::all_named("cline".as_ref()).remove(0);
        let wrapper = binary.parent().unwrap().join("../cline/bin/cline");
        let template = CLINE.at(&scene, None);
        let cline = |words: &[&str], proxy| {
            let mut command = scene.user.command(words[0], &words[1..]);
            command.envs(template.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
            command.env("HTTPS_PROXY", proxy);
            command
        };
        let plain = [wrapper.to_str().unwrap(), "--act"];
        let attached = [&[env!("CARGO_BIN_EXE_sidewire"), "run"][..], &plain].concat();

        scene.turn(&mut cline(&attached, OFFICE)).await;
        assert_eq!((ways(&network), hubs()), (vec!["office"], vec![]));
        succeed(&mut cline(&[plain[0], "hub", "start"], HOME)).await;
        let users = hubs();
        assert_eq!(users.len(), 1);
        scene.turn(&mut cline(&attached, OFFICE)).await;
        assert_eq!(ways(&network), ["office"]);
        scene.turn(&mut cline(&plain, OFFICE)).await;
        assert_eq!((ways(&network), hubs()), (vec!["home"], users));

        assert_eq!(scene.user.json(&["log"]).await.iter().filter(|it| it["purpose"] == "main").count(), 2);
        let history = succeed(&mut cline(&[plain[0], "history"], HOME)).await;
        assert_eq!(text(&history.stdout).matches(PROMPT).count(), 3, "{history:?}");
    }
}
