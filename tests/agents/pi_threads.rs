//! Pi with Anthropic's message threads, which it uses when the URL names Anthropic's host.

use serde_json::json;
use sidewire_sim::{Exchange, Turn};

use crate::chain::{Agent, Way, prove};
use crate::proof::{KEY, World};
use crate::rpc::Rpc;

impl Agent for Rpc {
    async fn turn(&mut self, prompt: &str) {
        self.prompt(prompt).await;
        assert!(self.notices.is_empty(), "{:?}", self.notices);
    }
}

/// The scenario on `model`, whose base URL is `path` on the simulator when Pi goes direct.
pub async fn prove_pi(model: &str, path: &str, credential: serde_json::Value) -> Vec<Exchange> {
    let (provider, _) = model.split_once('/').unwrap();
    let words = format!("--model {model} --mode rpc");
    let start = async |world: &World, way| {
        world.user.write(".pi/agent/auth.json", json!({ provider: credential }));
        if way == Way::Relayed {
            return Rpc::spawn(world.run(&format!("pi {words}")));
        }
        let providers = json!({ provider: { "baseUrl": world.sim.url() + path } });
        world.user.write(".pi/agent/models.json", json!({ "providers": providers }));
        Rpc::spawn(world.direct("pi", &words))
    };
    prove(Turn::call("read", json!({ "path": "notes.txt" })), start).await
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_sends_what_it_would_send_direct_and_an_aside_leaves_its_thread_alone() {
    let key = json!({ "type": "api_key", "key": KEY });
    let requests = prove_pi("anthropic/claude-sonnet-5-5", "/api.anthropic.com", key).await;
    let kinds: Vec<_> = requests.iter().map(|it| it.json()["thread"]["type"].take()).collect();
    assert_eq!(kinds, ["create", "continue", "continue"]);
}
