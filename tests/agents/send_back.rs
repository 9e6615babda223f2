//! An aside that is sent back reaches Claude Code and Codex with the next prompt, through their prompt hook.

use serde_json::json;
use sidewire_api::Client;
use tokio::process::Command;

use crate::codex::CONFIG;
use crate::proof::{KEY, World};
use crate::user::succeed;

async fn prove(world: &World, start: impl Fn(bool) -> Command) {
    succeed(start(false).arg("hello")).await;
    let answer = world.user.json(&["ask", "why? [[say herons wade]]"]).await.remove(0);
    let (client, before) = (Client::find(&world.user.home()).unwrap(), world.sim.exchanges().len());
    assert!(client.send_back(answer["aside"].as_str().unwrap(), None).await.unwrap().delivered);
    assert_eq!(world.sim.exchanges().len(), before);
    for prompt in ["the second prompt", "the third prompt"] {
        succeed(start(true).arg(prompt)).await;
        let sent = world.sim.exchanges().into_iter().rfind(|it| it.text().contains(prompt)).unwrap();
        assert_eq!(sent.text().matches("<side-conversation>").count(), 1, "{prompt}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn claude_code_gets_it_through_the_hook_that_run_passes() {
    let world = World::new().await;
    prove(&world, |resume| {
        let mut command = world.run_claude(if resume { "-c -p" } else { "-p" });
        command.env("ANTHROPIC_API_KEY", KEY);
        command
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codex_gets_it_through_the_hook_that_run_passes() {
    let world = World::new().await;
    world.user.write(".codex/auth.json", json!({ "auth_mode": "apikey", "OPENAI_API_KEY": KEY }));
    world.user.write(".codex/config.toml", CONFIG);
    let untrusted = r#"hooks.UserPromptSubmit=[{hooks=[{type="command",command="touch ran"}]}]"#;
    prove(&world, |resume| {
        let mut command = world.run("codex exec -m gpt-5.5 -c");
        command.arg(untrusted).args(["resume", "--last"].iter().filter(|_| resume));
        command
    })
    .await;
    assert!(!world.user.path("project/ran").exists(), "only sidewire's hook is trusted");
}
