//! What still differs on the wire. `docs/reference/agents.md` says the same in words.

use std::collections::BTreeSet;

use sidewire_sim::Exchange;
use tokio::process::Command;

use crate::network::Network;
use crate::scene::{Agent, PROMPT, Scene};

/// Their values name a session, a request or a scratch folder.
const PARTICULAR: [&str; 8] = [
    "session",
    "request-id",
    "thread",
    "x-affinity",
    "prompt-id",
    "x-codex-",
    "content-length",
    "sec-websocket-key",
];

/// A request's path, its headers with their values, and the names of its body's fields.
fn features(request: &Exchange) -> BTreeSet<String> {
    let headers = request.headers.iter().flat_map(|(name, value)| {
        let is_particular =
            PARTICULAR.iter().any(|part| name.as_str().contains(part)) || name.as_str().ends_with("-id");
        let value = if is_particular { "" } else { value.to_str().unwrap() };
        let values = if name == "anthropic-beta" { value.split(',').collect() } else { vec![value] };
        values.into_iter().map(move |value| format!("{name}: {value}"))
    });
    let body = request.json();
    let fields = body.as_object().unwrap().keys().map(|key| format!("field {key}"));
    let marks = ["cch=", r#""scope":"global""#]
        .into_iter()
        .filter(|it| request.text().contains(it))
        .map(str::to_owned);
    headers.chain(fields).chain(marks).chain([request.path.clone()]).collect()
}

/// What a first turn loses through sidewire, and then what it gains.
pub async fn differences(network: &Network, command: impl Fn(&Scene) -> Command) -> Vec<String> {
    let mut both = Vec::new();
    for is_attached in [false, true] {
        let scene = Scene::new(network, is_attached).await;
        scene.turn(&mut command(&scene)).await;
        let main = scene
            .requests()
            .into_iter()
            .filter(|it| it.text().contains(PROMPT))
            .max_by_key(|it| it.body.len());
        both.push(features(&main.unwrap()));
    }
    let lost = both[0].difference(&both[1]).map(|lost| format!("-{lost}"));
    lost.chain(both[1].difference(&both[0]).map(|added| format!("+{added}"))).collect()
}

situations! {
    async fn only_the_documented_differences_remain() {
        let network = Network::start().await;
        network.sim.configure(|options| options.websockets = true);
        let mut found = Vec::new();
        for agent in Agent::ALL {
            let command = |scene: &Scene| {
                let mut command = scene.agent(agent, None);
                if agent == Agent::Claude {
                    // It has the system's roots, and an extra one alone would change its requests.
                    command.env_remove("NODE_EXTRA_CA_CERTS");
                }
                command
            };
            found.extend(differences(&network, command).await.iter().map(|it| format!("{agent:?} {it}")));
        }
        let expected = [
            "Claude -anthropic-beta: message-threads-2026-08-12",
            "Claude -connection: keep-alive",
            "Claude -content-encoding: gzip",
            "Claude -field thread",
            "Claude -user-agent: claude-cli/2.1.358 (external, sdk-cli, threads-default)",
            "Claude +user-agent: claude-cli/2.1.358 (external, sdk-cli)",
            "OpenCode -connection: keep-alive",
            "Pi -connection: keep-alive",
            "Dsh -connection: keep-alive",
        ];
        assert_eq!(found, expected);
    }
}
