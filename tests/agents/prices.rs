//! A plug-in passes on the price that its agent has for a model which no table lists.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::proof::{KEY, World};
use crate::user::succeed;

/// At $7 and $11 a million.
async fn is_priced_by_the_agent(world: &World, command: &mut Command) {
    succeed(command.arg("Say hello")).await;
    let rows = world.user.json(&["log"]).await;
    assert!(rows.iter().any(|row| row["purpose"] == "main" && row["session"].is_string()), "{rows:?}");
    for row in &rows {
        let tokens = |kind: &str| row["usage"][kind].as_f64().unwrap();
        let expected = (tokens("input") * 7.0 + tokens("cache_read") * 0.5 + tokens("output") * 11.0) / 1e6;
        assert!(row["cost_usd"].as_f64().is_some_and(|cost| (cost - expected).abs() < 1e-9), "{row}");
    }
    let price: Value = world.user.json(&["prices", "house-model"]).await.remove(0);
    assert_eq!(json!([price[0]["source"], price[0]["origin"]]), json!(["agent", rows[0]["agent"]]));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_passes_on_a_price_from_its_models_file() {
    let world = World::new().await;
    let model =
        json!({"id": "house-model", "cost": {"input": 7, "output": 11, "cacheRead": 0.5, "cacheWrite": 0}});
    let url = format!("{}/house/v1", world.sim.url());
    let house = json!({"baseUrl": url, "api": "openai-completions", "apiKey": KEY, "models": [model]});
    world.user.write(".pi/agent/models.json", json!({"providers": {"house": house}}));
    is_priced_by_the_agent(&world, &mut world.run("pi --model house/house-model -p")).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_opencode_passes_on_a_price_from_its_settings() {
    let world = World::new().await;
    let house = json!({"npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{}/house/v1", world.sim.url()), "apiKey": KEY},
        "models": {"house-model": {"cost": {"input": 7, "output": 11, "cache_read": 0.5}}}});
    world.user.write("project/opencode.json", json!({"provider": {"house": house}}));
    is_priced_by_the_agent(&world, &mut world.run("opencode run -m house/house-model")).await;
}
