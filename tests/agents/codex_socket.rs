//! Codex over WebSocket, where it prepares a response and then sends only deltas.

use serde_json::{Value, json};
use sidewire_sim::Turn;

use crate::chain::{Agent, Way, assert_one_socket, prove};
use crate::codex::{CONFIG, NEWEST};
use crate::proof::{KEY, World};
use crate::rpc::Rpc;

struct Codex {
    server: Rpc,
    thread: Value,
}

async fn start(world: &World, way: Way) -> Codex {
    world.user.write(".codex/auth.json", json!({ "auth_mode": "apikey", "OPENAI_API_KEY": KEY }));
    world.user.write(".codex/config.toml", CONFIG);
    // In a repository it adds Git's status to a request only if Git has answered by then, so two runs would differ.
    std::fs::remove_dir_all(world.user.path("project/.git")).unwrap();
    let mut server = Rpc::spawn(match way {
        Way::Direct => {
            world.direct("codex", &format!("-c openai_base_url={}/v1 app-server", world.sim.url()))
        }
        Way::Relayed => world.run("codex app-server"),
    });
    let client = json!({ "clientInfo": { "name": "test", "version": "1" } });
    server.write(json!({ "id": 1, "method": "initialize", "params": client })).await;
    let open = json!({ "id": 2, "method": "thread/start", "params": { "model": NEWEST } });
    let thread = server.send(open, "thread/started").await["params"]["thread"]["id"].take();
    Codex { server, thread }
}

impl Agent for Codex {
    async fn turn(&mut self, prompt: &str) {
        let params = json!({ "threadId": self.thread, "input": [{ "type": "text", "text": prompt }] });
        let start = json!({ "id": prompt, "method": "turn/start", "params": params });
        let end = self.server.send(start, "turn/completed").await;
        assert_eq!(end["params"]["turn"]["status"], "completed", "{end}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codex_sends_what_it_would_send_direct_and_an_aside_leaves_its_socket_alone() {
    let script = r#"text((await tools.exec_command({cmd: "cat notes.txt", login: false})).output)"#;
    let requests = prove(Turn::custom_call("exec", script), start).await;
    assert_one_socket(&requests);
    assert_eq!(requests[0].json()["generate"], false);
}
