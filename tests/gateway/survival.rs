//! Nothing that goes wrong beside the relay fails it, and `doctor` says what did.

use std::sync::Arc;
use std::time::Duration;

use sidewire_api::Home;
use sidewire_core::settings::Settings;
use sidewire_gateway::{Options, Server};
use sidewire_sim::{Api, Hold, Sim, Turn};

use crate::aside::set_up;
use crate::aside_timing::hold;
use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, eventually, route};

async fn doctor_reports(gateway: &Gateway, words: &str) {
    let doctor = gateway.run(&["doctor"]).await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains(words), "{}", doctor.stdout);
}

#[tokio::test]
async fn a_damaged_ledger_is_left_alone() {
    let sim = Sim::start().await;
    let mut gateway = Gateway::unstarted(&route(&sim.url()));
    let garbage = b"this is no database, but it is the user's".repeat(200);
    std::fs::write(gateway.file("ledger.sqlite"), &garbage).unwrap();
    gateway.serve(&[]).await;
    Dialogue::new(&gateway, Api::Messages).say("hello").await;
    assert_eq!(gateway.ask("why?").await["tier"], "exact");
    doctor_reports(&gateway, "damaged").await;
    assert!(std::fs::read(gateway.file("ledger.sqlite")).unwrap() == garbage);
}

#[tokio::test]
async fn rows_wait_for_a_locked_ledger() {
    let (_sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("before").await;
    gateway.rows(1).await;
    let other = rusqlite::Connection::open(gateway.file("ledger.sqlite")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    agent.say("during").await;
    doctor_reports(&gateway, "locked").await;
    drop(other);
    gateway.rows(2).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_disk_that_takes_no_more_bytes_fails_no_request() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let (_sim, gateway, mut agent) = set_up(Api::Messages).await;
    let pid = Pid::from_raw(gateway.process.as_ref().unwrap().id().unwrap() as i32);
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    agent.say("one").await;
    agent.say("two").await;
    assert_eq!(gateway.ask("why?").await["tier"], "exact");
    doctor_reports(&gateway, "PROBLEM gateway").await;
}

/// Only a debug build can be told to panic.
#[cfg(debug_assertions)]
#[tokio::test]
async fn a_panic_in_analysis_costs_only_that_analysis() {
    let (_sim, gateway, mut agent) = set_up(Api::Messages).await;
    assert!(agent.clone().header("x-sidewire-panic", "1").say("boom").await.contains("message_stop"));
    agent.say("hello").await;
    assert_eq!(gateway.ask("why?").await["tier"], "exact");
    doctor_reports(&gateway, "analysis failed 1 time").await;
}

/// In this process, so that the gateway's clock can be moved.
#[tokio::test]
async fn ten_minutes_of_silence_is_no_error() {
    for point in [Hold::BeforeHead, Hold::AfterFirstText] {
        let (sim, mut gateway) = (Sim::start().await, Gateway::unstarted(""));
        let settings = Box::new(Arc::new(toml::from_str::<Settings>(&route(&sim.url())).unwrap()));
        let options = Options {
            home: Home::at(gateway.home()),
            listen: "127.0.0.1:0".parse().ok(),
            on_demand: false,
            settings,
        };
        let server = Server::bind(options).await.unwrap();
        gateway.url = format!("http://{}", server.address());
        tokio::spawn(server.run(std::future::pending()));
        let gate = hold(&sim, Turn::text("worth the wait"), point);
        let main = Dialogue::new(&gateway, Api::Messages).start("slow");
        gate.reached().await;
        tokio::time::pause();
        tokio::time::sleep(Duration::from_mins(11)).await;
        tokio::time::resume();
        gate.open();
        assert!(main.await.unwrap().unwrap().contains("message_stop"));
    }
}

#[tokio::test]
async fn the_ledger_is_whole_after_each_of_twenty_kills_under_load() {
    let sim = Sim::start().await;
    let mut gateway = Gateway::unstarted(&route(&sim.url()));
    let (home, mut rows) = (Home::at(gateway.home()), 0);
    for round in 0..20 {
        gateway.serve(&[]).await;
        let mut agent = Dialogue::new(&gateway, Api::Chat);
        agent.history.clear();
        let request = agent.push_user("load").post().body(agent.body().to_string());
        let mut load = tokio::task::JoinSet::new();
        for _ in 0..4 {
            let request = request.try_clone().unwrap();
            load.spawn(async move {
                for _ in 0..2000 {
                    request.try_clone().unwrap().send().await?.bytes().await?;
                }
                reqwest::Result::Ok(())
            });
        }
        eventually(async || sidewire_gateway::sink::ledger::check(&home).ok().filter(|&now| now > rows))
            .await;
        tokio::time::sleep(Duration::from_millis(round * 3)).await;
        gateway.process.take().unwrap().kill().await.unwrap();
        let after = sidewire_gateway::sink::ledger::check(&home).unwrap();
        assert!(std::mem::replace(&mut rows, after) < after);
    }
}
