//! The Pi extension over a longer session: purposes, new sessions, and a gateway that dies, stops or is missing.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::common::eventually;
use crate::proof::{KEY, World};
use crate::rpc::Rpc;
use crate::user::{succeed, text};

const PI: &str = "pi --model anthropic/claude-sonnet-5-5";

/// The model's URL is the simulator's, so that Pi also gets an answer when it goes direct.
async fn world() -> World {
    let world = World::new().await;
    let anthropic = json!({ "baseUrl": format!("{}/relay", world.sim.url()), "apiKey": KEY });
    world.user.write(".pi/agent/models.json", json!({ "providers": { "anthropic": anthropic } }));
    world.user.write(".pi/agent/settings.json", json!({ "compaction": { "keepRecentTokens": 1 } }));
    world
}

fn start(world: &World) -> Rpc {
    Rpc::spawn(world.run(&format!("{PI} --mode rpc")))
}

/// The ledger, once it has `count` rows.
pub async fn rows(world: &World, count: usize) -> Vec<Value> {
    eventually(async || Some(world.user.json(&["log"]).await).filter(|rows| rows.len() >= count)).await
}

fn has_labels(world: &World) -> bool {
    world
        .sim
        .exchanges()
        .iter()
        .any(|it| it.headers.keys().any(|name| name.as_str().starts_with("x-sidewire")))
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn compaction_is_labelled_and_a_new_session_is_a_new_conversation() {
    let world = world().await;
    let mut pi = start(&world);
    pi.prompt("One").await;
    pi.send(json!({ "type": "compact" }), "response").await;
    pi.prompt("Two").await;
    pi.send(json!({ "type": "new_session" }), "response").await;
    pi.prompt("One").await;

    let rows = rows(&world, 4).await;
    let purposes: Vec<&Value> = rows.iter().map(|row| &row["purpose"]).collect();
    assert_eq!(purposes, ["main", "compaction", "main", "main"]);
    assert_ne!(rows[0]["conversation"], rows[3]["conversation"]);
    assert!(rows.iter().all(|row| row["agent"] == "pi"));
    assert_eq!(world.user.json(&["status"]).await[0]["attached"].as_array().unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_killed_gateway_comes_back_and_a_stopped_one_does_not() {
    let world = world().await;
    let home = world.user.home();
    let mut pi = start(&world);
    pi.prompt("One").await;
    rows(&world, 1).await;

    let killed = home.running().unwrap().pid;
    kill_process(Pid::from_raw(killed as i32).unwrap(), Signal::KILL).unwrap();
    eventually(async || home.running().filter(|next| next.pid != killed)).await;
    pi.prompt("Two").await;
    rows(&world, 2).await;

    succeed(&mut world.user.sidewire(&["stop"])).await;
    eventually(async || home.running().is_none().then_some(())).await;
    pi.prompt("Three").await;
    assert!(home.running().is_none());
    assert_eq!(pi.notices, ["sidewire: pi runs without the gateway: it was stopped"]);

    succeed(&mut world.user.sidewire(&["start"])).await;
    pi.prompt("Four").await;
    assert_eq!((rows(&world, 3).await.len(), world.sim.exchanges().len()), (3, 4));
    assert!(!has_labels(&world));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_stuck_gateway_is_passed_by_and_stays_stopped_after_stop_force() {
    let world = world().await;
    let home = world.user.home();
    let mut pi = start(&world);
    pi.prompt("One").await;
    rows(&world, 1).await;

    kill_process(Pid::from_raw(home.running().unwrap().pid as i32).unwrap(), Signal::STOP).unwrap();
    pi.prompt("Two").await;
    assert_eq!(pi.notices, ["sidewire: pi runs without the gateway: it does not answer"]);

    succeed(&mut world.user.sidewire(&["stop", "--force"])).await;
    pi.prompt("Three").await;
    assert!(home.running().is_none());
    assert_eq!((rows(&world, 1).await.len(), world.sim.exchanges().len()), (1, 3));
    assert!(!has_labels(&world));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn without_a_gateway_pi_goes_direct_with_one_notice() {
    let world = world().await;
    world.user.write("sidewire/config.toml", "routes = 3");
    let output = succeed(world.run(&format!("{PI} -p")).arg(r#"[[call read {"path":"notes.txt"}]]"#)).await;
    assert_eq!(text(&output.stderr).matches("runs without the gateway").count(), 1, "{output:?}");
    assert_eq!(world.sim.exchanges().len(), 2);
    assert!(!has_labels(&world));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn another_extensions_request_to_the_same_provider_is_left_alone() {
    let world = world().await;
    let url = format!("{}/relay/v1/messages", world.sim.url());
    let fetch = format!(r#"await fetch("{url}", {{ method: "POST", body: "{{}}" }});"#);
    let source = format!(r#"export default (pi) => {{ pi.on("turn_start", async () => {{ {fetch} }}); }};"#);
    world.user.write("project/other.js", source);
    succeed(&mut world.run(&format!("{PI} -e ./other.js -p Hello"))).await;
    assert_eq!(world.sim.exchanges().len(), 2);
    let rows = rows(&world, 1).await;
    assert_eq!((rows.len(), &rows[0]["status"]), (1, &json!(200)));
}
