//! Stopping, idling out, reloading, and meeting a gateway of another version.

use std::time::Duration;

use sidewire_api::{Client, Endpoint, Home, Launch, LaunchEvent};
use sidewire_sim::{Api, Hold, Sim, Turn};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::aside::set_up;
use crate::aside_timing::hold;
use crate::common::dialogue::Dialogue;
use crate::common::upstream::Peer;
use crate::common::{Gateway, Output, eventually, route, within};

/// Waits until the gateway has let go of its address, though it may still be draining.
pub async fn until_released(gateway: &Gateway) {
    eventually(async || Home::at(gateway.home()).running().is_none().then_some(())).await;
}

async fn attach(gateway: &Gateway) -> sidewire_api::Events<LaunchEvent> {
    let launch =
        Launch { id: "a1".into(), agent: "codex".into(), directory: "/project".into(), ..Launch::default() };
    Client::find(&Home::at(gateway.home())).unwrap().attach(&launch.into()).await.unwrap()
}

#[tokio::test]
async fn stop_warns_of_attached_agents_and_lets_a_stream_finish() {
    let (sim, mut gateway, mut agent) = set_up(Api::Messages).await;
    let _attached = attach(&gateway).await;
    let gate = hold(&sim, Turn::text("the whole reply"), Hold::AfterFirstText);
    let main = agent.start("slow");
    gate.reached().await;
    let stop = gateway.command(&["stop"]).spawn().unwrap();
    until_released(&gateway).await;
    gate.open();
    assert!(main.await.unwrap().unwrap().contains("message_stop"));
    assert!(Output::of(stop).await.stderr.contains("codex in /project carries on direct"));
    assert!(within(gateway.process.take().unwrap().wait()).await.unwrap().success());
    assert!(!gateway.file("ledger.sqlite-wal").exists(), "the ledger is not one whole file");
    assert_eq!(gateway.rows(1).await[0]["complete"], true);
}

/// Does what the manual says to forget everything, while the gateway is kept from ending until `release`.
async fn stop_and_delete_the_state(mut gateway: Gateway, release: impl FnOnce()) {
    let mut stop = gateway.command(&["stop"]).spawn().unwrap();
    let mut said = BufReader::new(stop.stderr.take().unwrap()).lines();
    let mut next_line = async || within(said.next_line()).await.unwrap().unwrap();
    assert_eq!(next_line().await, "Waiting for open replies to finish; `sidewire stop --force` cuts them.");
    release();
    assert_eq!(next_line().await, "The gateway has stopped.");
    std::fs::remove_dir_all(gateway.home()).unwrap();
    assert!(within(gateway.process.take().unwrap().wait()).await.unwrap().success());
    assert!(!gateway.home().exists());
}

#[tokio::test]
async fn stop_waits_for_a_gateway_that_a_slow_client_holds_up() {
    let gateway = Gateway::start("").await;
    let Endpoint { address, token, .. } = gateway.client().endpoint().clone();
    // A connection's first request counts as an open reply. Its second only delays the exit.
    let mut client = Peer::begin(&gateway, "GET /nowhere", "").await;
    assert_eq!(client.message().await.status(), 404);
    let head = format!(
        "POST /_sidewire/v1/sessions HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: 9\r\nexpect: 100-continue\r\n\r\n"
    );
    client.send(head).await;
    assert_eq!(client.head().await.status(), 100);
    stop_and_delete_the_state(gateway, || drop(client)).await;
}

#[tokio::test]
async fn stop_waits_for_a_gateway_that_was_replaced_or_stopped_before() {
    for earlier in ["restart", "stop"] {
        let (sim, gateway, mut agent) = set_up(Api::Messages).await;
        let gate = hold(&sim, Turn::text("the whole reply"), Hold::AfterFirstText);
        let main = agent.start("slow");
        gate.reached().await;
        let command = gateway.command(&[earlier]).spawn().unwrap();
        match earlier {
            "restart" => assert_eq!(Output::of(command).await.code, Some(0)),
            _ => until_released(&gateway).await,
        }
        stop_and_delete_the_state(gateway, || gate.open()).await;
        assert!(main.await.unwrap().unwrap().contains("message_stop"));
    }
}

#[tokio::test]
async fn a_stop_is_undone_neither_by_a_gateway_that_was_starting_on_demand_nor_by_one_that_fails() {
    let gateway = Gateway::start("gateway.listen = '127.0.0.1:0'").await;
    gateway.run(&["stop"]).await;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    gateway.run(&["serve", "--listen", &address]).await.failed_with("cannot listen");
    gateway.run(&["serve", "--on-demand"]).await.failed_with("`sidewire stop` was run");
    gateway.run(&["start", "--json"]).await.json();
    assert!(gateway.run(&["stop"]).await.stderr.ends_with("The gateway has stopped.\n"));
}

#[cfg(unix)]
#[tokio::test]
async fn stop_ends_a_gateway_that_takes_its_address_only_afterwards() {
    use tokio::net::unix::pipe;
    let mut gateway = Gateway::unstarted("gateway.listen = '127.0.0.1:0'");
    // It reads this file as it starts, and so a pipe holds it up.
    let copy = gateway.file("config.last-good.toml");
    assert!(tokio::process::Command::new("mkfifo").arg(&copy).status().await.unwrap().success());
    gateway.process = Some(gateway.command(&["serve", "--on-demand"]).spawn().unwrap());
    let pipe = eventually(async || pipe::OpenOptions::new().open_sender(&copy).ok()).await;
    std::fs::remove_file(copy).unwrap();
    stop_and_delete_the_state(gateway, || drop(pipe)).await;
}

#[tokio::test]
async fn stop_ends_a_gateway_whose_address_or_lock_was_deleted() {
    for name in ["gateway.json", "gateway.lock"] {
        let mut gateway = Gateway::start("").await;
        let mut launch = attach(&gateway).await;
        assert!(matches!(launch.next().await, Ok(Some(LaunchEvent::Attached))));
        std::fs::remove_file(gateway.file(name)).unwrap();
        assert_eq!(gateway.run(&["stop"]).await.code, Some(0));
        assert!(matches!(launch.next().await, Ok(Some(LaunchEvent::Stopping))));
        gateway.run(&["internal", "revive"]).await.failed_with("it was stopped");
        assert!(within(gateway.process.take().unwrap().wait()).await.unwrap().success());
    }
}

#[tokio::test]
async fn restart_refuses_no_connection_and_lets_a_stream_finish() {
    let (sim, mut gateway, mut agent) = set_up(Api::Messages).await;
    let gate = hold(&sim, Turn::text("the whole reply"), Hold::AfterFirstText);
    let main = agent.start("slow");
    gate.reached().await;
    let requests = async {
        for _ in 0..20_000 {
            assert_eq!(Peer::begin(&gateway, "GET /nowhere", "").await.head().await.status(), 404);
        }
    };
    let restarts = async {
        for _ in 0..3 {
            let before = gateway.status().await["pid"].take();
            assert_eq!(gateway.run(&["restart"]).await.stdout.trim(), gateway.url);
            assert_ne!(gateway.status().await["pid"], before);
        }
    };
    tokio::select! { biased; () = restarts => {}, () = requests => panic!("the restarts never ended") }
    gate.open();
    assert!(main.await.unwrap().unwrap().contains("message_stop"));
    assert!(within(gateway.process.take().unwrap().wait()).await.unwrap().success());
    agent.say("to the successor").await;
    assert!(gateway.rows(2).await.iter().all(|row| row["complete"] == true));
    gateway.run(&["stop"]).await;
}

#[tokio::test]
async fn a_successor_that_cannot_start_leaves_the_gateway_as_it_was() {
    let gateway = Gateway::start("").await;
    let before = gateway.status().await["pid"].take();
    gateway.configure("routes = 3");
    gateway.run(&["restart"]).await.failed_with("the gateway stays");
    assert_eq!(gateway.status().await["pid"], before);
}

#[tokio::test]
async fn force_cuts_a_stream_also_after_a_plain_stop_and_the_cut_has_its_row() {
    for is_stopping in [false, true] {
        let (sim, mut gateway, mut agent) = set_up(Api::Messages).await;
        let gate = hold(&sim, Turn::text("never finished"), Hold::AfterFirstText);
        let main = agent.start("slow");
        gate.reached().await;
        let _stop = is_stopping.then(|| gateway.command(&["stop"]).spawn().unwrap());
        if is_stopping {
            until_released(&gateway).await;
        }
        assert_eq!(gateway.run(&["stop", "--force"]).await.code, Some(0));
        assert!(main.await.unwrap().is_err());
        assert!(within(gateway.process.take().unwrap().wait()).await.unwrap().success());
        assert_eq!(gateway.rows(1).await[0]["complete"], false);
    }
}

#[tokio::test]
async fn a_gateway_that_cannot_prove_itself_is_sent_no_token_and_is_replaced_by_restart() {
    let mut gateway = Gateway::start("gateway.listen = '127.0.0.1:0'").await;
    let home = Home::at(gateway.home());
    home.publish(&Endpoint { token: "another".into(), ..home.running().unwrap() }).unwrap();
    gateway.run(&["status"]).await.failed_with("does not prove to be your gateway");
    assert_eq!(gateway.run(&["restart"]).await.code, Some(0));
    assert!(within(gateway.process.take().unwrap().wait()).await.unwrap().success());
    gateway.status().await;
    gateway.run(&["stop"]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_gateway_raises_its_limit_on_descriptors() {
    let gateway = Gateway::unstarted("gateway.listen = '127.0.0.1:0'");
    let mut start = tokio::process::Command::new("sh");
    start.args(["-c", r#"ulimit -Sn 64 && exec "$0" start >/dev/null"#, env!("CARGO_BIN_EXE_sidewire")]);
    assert!(start.env_clear().env("SIDEWIRE_HOME", gateway.home()).status().await.unwrap().success());
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", gateway.status().await["pid"])).unwrap();
    gateway.run(&["stop"]).await;
    let soft = limits.lines().find_map(|line| line.strip_prefix("Max open files")?.split_whitespace().next());
    assert!(soft.unwrap().parse::<u64>().unwrap() >= 1024, "{limits}");
}

#[tokio::test]
async fn a_file_that_is_gone_for_a_moment_changes_nothing_and_one_that_stays_gone_does() {
    let (sim, gateway, mut agent) = set_up(Api::Chat).await;
    std::fs::remove_file(gateway.file("config.toml")).unwrap();
    agent.say("while it is missing").await;
    gateway.configure("");
    agent.say("while it is empty").await;
    assert_eq!(sim.exchanges().len(), 2);
    let is_unknown = async || Peer::begin(&gateway, "GET /up/v1/models", "").await.message().await.body;
    eventually(async || {
        String::from_utf8(is_unknown().await).unwrap().contains("no route named").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_second_gateway_is_refused() {
    Gateway::start("").await.run(&["serve"]).await.failed_with("already running");
}

#[tokio::test]
async fn a_gateway_started_on_demand_exits_when_unused_but_not_under_an_agent() {
    let gateway = Gateway::unstarted("[gateway]\nlisten = \"127.0.0.1:0\"\nidle_exit = \"1s\"\n");
    gateway.run(&["start", "--json"]).await.json();
    let attached = attach(&gateway).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(gateway.status().await["attached"][0]["agent"], "codex");
    drop(attached);
    until_released(&gateway).await;
}

#[tokio::test]
async fn an_edit_applies_at_once_and_a_bad_one_names_line_and_key_and_changes_nothing() {
    let (first, gateway, mut agent) = set_up(Api::Chat).await;
    let second = Sim::start().await;
    gateway.configure(&route(&second.url()));
    agent.say("one").await;
    gateway.configure(&format!("{}reuse_login = \"yes\"\n", route(&first.url())));
    agent.say("two").await;
    assert_eq!((first.exchanges().len(), second.exchanges().len()), (0, 2));
    assert!(gateway.run(&["status"]).await.stderr.contains("line 3, at `reuse_login`"));
    let doctor = gateway.run(&["doctor"]).await;
    assert!(
        doctor.code == Some(1) && doctor.stdout.contains("line 3, at `reuse_login`"),
        "{}",
        doctor.stdout
    );

    gateway.run(&["stop"]).await;
    gateway.run(&["serve"]).await.failed_with("line 3, at `reuse_login`");
    let url = gateway.run(&["start", "--json"]).await.json()["url"].as_str().unwrap().to_owned();
    agent.url = format!("{url}/up/v1/chat/completions");
    agent.say("three").await;
    gateway.run(&["stop"]).await;
    assert_eq!(second.exchanges().len(), 3);
}

#[tokio::test]
async fn a_file_from_windows_works_and_each_bad_value_is_named() {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&format!("\u{feff}{}", route(&sim.url()).replace('\n', "\r\n"))).await;
    Dialogue::new(&gateway, Api::Chat).say("hello").await;
    for (config, words) in [
        ("[ledger]\nretention = \"soon\"", "line 2, at `retention`: \"soon\" is no length of time"),
        ("[gateway]\nlisten = \"0.0.0.0:80\"", "not a loopback address"),
        ("[routes.OpenAI]\nurl = \"https://example.com\"", "as \"openai\""),
        ("[routes.x]\nurl = \"example.com\"", "start with http"),
        ("\n\n[routs.x]", "line 3, at `[routs.x]`: unknown field `routs`"),
    ] {
        Gateway::unstarted(config).run(&["serve"]).await.failed_with(words);
    }
}

#[tokio::test]
async fn a_secret_pasted_in_the_wrong_place_is_not_repeated() {
    for (config, words) in [
        ("[keep_warm]\nmax_usd = \"0.5\"", "expected a number, not text"),
        ("[gateway]\nlisten\u{a0}= \"127.0.0.1:1\"", "no-break space"),
        ("```toml\n[gateway]\n```", "Markdown fence"),
        ("[routes.x]\nsk-SECRET", "line 2: "),
        ("[routes.x]\nSECRET==", "line 2: "),
        ("# SECRET\r[gateway]\ridle_exit = \"1h\"", "line 1: carriage return"),
        ("[routes.x]\nhttps://me:SECRET@example.com/?a=b", "line 2: "),
        ("[routes.x]\napi_key = \"SECRET\"", "line 2, at `api_key`: unknown field"),
        ("[routes]\nx = \"https://me:SECRET@example.com\"", "line 2, at `x`: expected a table"),
        ("\u{feff}[routs] # SECRET", "line 1, at `[routs]`: unknown field"),
    ] {
        let refusal = Gateway::unstarted(config).run(&["serve"]).await;
        refusal.failed_with(words);
        assert!(!refusal.stderr.contains("SECRET"), "{}", refusal.stderr);
    }
}

#[test]
fn the_ledger_is_kept_until_a_retention_is_set() {
    assert_eq!(sidewire_core::settings::Settings::default().ledger.retention.0, None);
}

#[tokio::test]
async fn a_shorter_retention_prunes_the_ledger_without_a_restart() {
    let (sim, gateway, mut agent) = set_up(Api::Chat).await;
    agent.say("one").await;
    agent.say("two").await;
    gateway.rows(2).await;
    let ledger = rusqlite::Connection::open(gateway.file("ledger.sqlite")).unwrap();
    let two_days = Duration::from_hours(48).as_nanos() as i64;
    ledger.execute("UPDATE requests SET time_ns = time_ns - ? WHERE id = 1", [two_days]).unwrap();
    gateway.configure(&format!("{}[ledger]\nretention = \"1d\"\n", route(&sim.url())));
    agent.say("three").await;
    eventually(async || gateway.rows(2).await.first().filter(|row| row["id"] == 2).map(drop)).await;
}

#[tokio::test]
async fn a_retention_that_turns_up_after_the_start_does_not_trust_a_clock_that_has_jumped() {
    let (_sim, mut gateway, mut agent) = set_up(Api::Chat).await;
    agent.say("one").await;
    gateway.run(&["stop"]).await;
    within(gateway.process.take().unwrap().wait()).await.unwrap();
    let years = Duration::from_hours(24 * 800).as_nanos() as i64;
    let ledger = rusqlite::Connection::open(gateway.file("ledger.sqlite")).unwrap();
    ledger.execute("UPDATE requests SET time_ns = time_ns - ?", [years]).unwrap();
    std::fs::remove_file(gateway.file("config.toml")).unwrap();
    gateway.serve(&[]).await;
    gateway.status().await;
    gateway.configure("ledger.retention = '90d'");
    gateway.status().await;
    assert_eq!(gateway.rows(0).await.len(), 1);
}

#[tokio::test]
async fn a_gateway_of_another_version_is_noticed() {
    let gateway = Gateway::start("").await;
    let home = Home::at(gateway.home());
    home.publish(&Endpoint { version: "0.0.1".into(), ..home.running().unwrap() }).unwrap();
    let run = gateway.run(&["run", env!("CARGO_BIN_EXE_sidewire"), "--version"]).await;
    assert!(run.stderr.contains("the running gateway is version 0.0.1"));
    assert!(gateway.run(&["doctor"]).await.stdout.contains("sidewire restart"));
}

#[tokio::test]
async fn doctor_lists_installed_agents_with_what_they_lose() {
    let gateway = Gateway::start("").await;
    let claude = gateway.file("claude").with_extension(std::env::consts::EXE_EXTENSION);
    sidewire_os::file::link(env!("CARGO_BIN_EXE_sidewire").as_ref(), &claude).unwrap();
    let doctor = gateway.command(&["doctor", "--json"]).env("PATH", gateway.home()).spawn().unwrap();
    let report = Output::of(doctor).await.json();
    let checks = report["checks"].as_array().unwrap();
    let present = checks.iter().filter(|check| check["verdict"] != "absent");
    let verdicts = Vec::from_iter(
        present.map(|check| format!("{} {}", check["name"], check["verdict"]).replace('"', "")),
    );
    assert_eq!(verdicts, ["gateway ok", "configuration ok", "ledger ok", "claude ok"]);
    assert!(report["checks"][5]["detail"].as_str().unwrap().contains(env!("CARGO_PKG_VERSION")));
    assert!(report["checks"][5]["note"].as_str().unwrap().contains("message threads"));
}
