//! `install` knows every agent, and five of them are then typed by their plain names into a shell.

use serde_json::json;
use sidewire_sim::Turn;

use crate::proof::{KEY, World};
use crate::user::{succeed, text};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn plain_commands_go_through_the_gateway() {
    let world = World::new().await;
    let (user, url) = (&world.user, world.sim.url());
    world.sim.script(|_| Turn::text("A heron."));
    user.write(".codex/config.toml", crate::codex::CONFIG);
    user.write(".codex/auth.json", json!({ "auth_mode": "apikey", "OPENAI_API_KEY": KEY }));
    let installed = text(&succeed(&mut user.sidewire(&["install", "--yes"])).await.stdout);
    let all = "claude cline codex copilot dsh kilo kimi opencode pi qwen vibe";
    assert!(all.split(' ').all(|agent| installed.contains(&format!("\n    {agent} "))), "{installed}");

    for (shell, line) in [
        ("bash", "claude -p Hello"),
        ("zsh", "codex exec -m gpt-6-sol Hello"),
        ("fish", "opencode run -m anthropic/claude-sonnet-5-5 Hello"),
        ("zsh", "pi --model anthropic/claude-sonnet-5-5 -p Hello"),
        ("fish", "dsh --profile headless Hello"),
    ] {
        let agent = line.split(' ').next().unwrap();
        let mut command =
            world.direct(env!("CARGO_BIN_EXE_sidewire"), &format!("internal apart {shell} -i -c"));
        command.arg(line).env("ANTHROPIC_API_KEY", KEY).env("DEEPSEEK_API_KEY", KEY);
        command.env("DSH_TELEMETRY_MODE", "DISABLED");
        if agent == "claude" {
            command.env("ANTHROPIC_BASE_URL", format!("{url}/anthropic"));
        }
        assert!(text(&succeed(&mut command).await.stdout).contains("A heron."), "{line}");
        let rows = user.json(&["log"]).await;
        assert!(rows.iter().any(|row| row["agent"] == agent && row["purpose"] == "main"), "{line}");
    }
}
