//! Features that stay off after failing the live checks.

use std::fs;

use serde_json::{Value, json};
use sidewire_api::Home;
use sidewire_api::failed_checks::{self, Feature, record_failure, record_pass};
use sidewire_sim::{Api, Gate, Hold, Sim, Turn};

use crate::common::dialogue::Dialogue;
use crate::common::system::assert_private;
use crate::common::{Gateway, eventually, route};

const CLAUDE: &str = "claude-sonnet-5-5";

fn switch_off(gateway: &Gateway, feature: Feature, route: &str, model: &str) {
    let fail = |reason| record_failure(&Home::at(gateway.home()), feature, route, model, reason).unwrap();
    assert_eq!([fail("the first reason"), fail("nothing was read")], [false, true]);
}

#[tokio::test]
async fn only_two_failures_with_no_pass_between_switch_a_feature_off_and_status_says_why() {
    let gateway = Gateway::start("").await;
    let (home, feature) = (Home::at(gateway.home()), Feature::SocketContinuation);
    assert!(!record_failure(&home, feature, "up", "gpt-6", "chance").unwrap());
    assert_eq!(gateway.status().await["failed_checks"], json!([]));
    assert!(!record_pass(&home, feature, "up", "gpt-6").unwrap());
    switch_off(&gateway, feature, "up", "gpt-6");

    let mut listed = gateway.status().await["failed_checks"].take();
    let time = listed[0].as_object_mut().unwrap().remove("time").unwrap();
    let command = "sidewire doctor --live --route up --model gpt-6";
    let expected = json!({"feature": "socket_continuation", "route": "up", "model": "gpt-6",
                          "reason": "nothing was read", "command": command});
    assert_eq!(listed, json!([expected]));
    let line = format!(
        "Continuation over a socket is off for gpt-6 on up: it failed the live checks on {} (nothing was read); `{command}` checks again\n",
        &time.as_str().unwrap()[..10]
    );
    assert!(gateway.run(&["status"]).await.stdout.ends_with(&line));

    let off = failed_checks::load(&home).unwrap();
    assert_eq!(off.find(feature, "UP", "GPT-6").map(|it| &*it.reason), Some("nothing was read"));
    for (feature, route, model) in [
        (Feature::StoredContinuation, "up", "gpt-6"),
        (feature, "other", "gpt-6"),
        (feature, "up", "gpt-6.2"),
    ] {
        assert_eq!(off.find(feature, route, model).map(|it| &*it.reason), None);
    }
    assert!(record_pass(&home, feature, "Up", "GPT-6").unwrap());
    assert_eq!(gateway.status().await["failed_checks"], json!([]));
}

#[tokio::test]
async fn keep_warm_stops_and_is_refused_until_it_passes() {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&format!("{}[keep_warm]\nenabled = true", route(&sim.url()))).await;
    let mut agent = Dialogue::new(&gateway, Api::Messages).header("x-opencode-session-id", "s1");
    let state_starts = async |words: &str| {
        eventually(async || {
            let conversation = gateway.client().status().await.unwrap().conversations.remove(0);
            conversation.account.warm.filter(|state| state.starts_with(words))
        })
        .await
    };
    switch_off(&gateway, Feature::KeepWarm, "up", "another-model");
    agent.say("one").await;
    state_starts("on: ").await;
    switch_off(&gateway, Feature::KeepWarm, "UP", &CLAUDE.to_uppercase());
    state_starts("stopped: it failed the live checks").await;
    gateway.run(&["warm"]).await.failed_with("(nothing was read); `sidewire doctor --live");
    let id = gateway.conversations().await[0]["id"].take();
    let shown = gateway.run(&["status", "-c", id.as_str().unwrap()]).await.stdout;
    assert!(shown.contains("Keep-warm is off for CLAUDE") && !shown.contains("another-model"), "{shown}");

    let gate = Gate::new();
    let held = Turn::text("Late").held(Hold::AfterFirstText, &gate);
    sim.script(move |_| held.clone());
    tokio::join!(agent.say("two"), async {
        gate.reached().await;
        gateway.run(&["warm"]).await.failed_with("nothing was read");
        gate.open();
    });
    gateway.rows(2).await;
    record_pass(&Home::at(gateway.home()), Feature::KeepWarm, "up", CLAUDE).unwrap();
    assert!(
        gateway.run(&["warm", "--json"]).await.json()["account"]["warm"].as_str().unwrap().starts_with("on")
    );
    assert_eq!(sim.exchanges().len(), 2);
}

#[tokio::test]
async fn native_compaction_gives_way_to_a_summary_until_it_passes() {
    for (api, model) in [(Api::Responses, "gpt-6.2-sol"), (Api::Messages, CLAUDE)] {
        let sim = Sim::start().await;
        let gateway = Gateway::start(&format!("{}[compaction]\nmode = 'native'", route(&sim.url()))).await;
        let mut agent = Dialogue::new(&gateway, api).header("x-sidewire-session", "s1");
        agent.say("one").await;
        sim.script(|prompt| Turn::text(if prompt.compacts { "Native." } else { "In short." }));
        let compact = async || {
            agent.clone().header("x-sidewire-loan", "span").push_user("filler").send().await;
            gateway.control("/compactions", json!({"session": "s1", "loan": "span", "window": 200_000})).await
        };
        switch_off(&gateway, Feature::NativeCompaction, "up", model);
        let done = compact().await;
        assert_eq!((&done["summary"], &done["checkpoint"]), (&json!("In short."), &Value::Null), "{done}");
        assert_eq!(sim.exchanges().len(), 2);
        record_pass(&Home::at(gateway.home()), Feature::NativeCompaction, "up", model).unwrap();
        assert!(compact().await["checkpoint"].is_object());
    }
}

/// Written as the first release stores it, and then saved by an editor.
#[tokio::test]
async fn a_file_of_format_1_is_read_and_a_damaged_or_newer_one_is_reported_and_kept() {
    let gateway = Gateway::start("").await;
    let (home, file) = (Home::at(gateway.home()), gateway.file("failed-checks.json"));
    let entry = json!({"feature": "keep_warm", "route": "up", "model": "it's $(x)", "failures": 2,
                       "reason": "a\u{1b}[2J\nb", "time": "2027-01-01T00:00:00Z"});
    fs::write(&file, format!("\u{feff}{}\r\n", json!({"format": 1, "checks": [entry]}))).unwrap();
    let shown = gateway.run(&["status"]).await.stdout;
    assert!(
        shown.contains(r#"(a[2J b); `sidewire doctor --live --route up --model "it's "'$(x)'`"#),
        "{shown}"
    );

    for (text, words) in [
        (r#"{"format": 1, "che"#, "cannot read the failed live checks"),
        (r#"{"format": 1}"#, "missing field `checks`"),
        (r#"{"format": 2, "other": 0}"#, "from a newer sidewire"),
    ] {
        fs::write(&file, text).unwrap();
        assert!(gateway.run(&["status"]).await.stderr.contains(words));
        let failure = record_failure(&home, Feature::KeepWarm, "up", "m", "why");
        assert!(failure.unwrap_err().to_string().contains(words));
        assert!(record_pass(&home, Feature::KeepWarm, "up", "m").is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
    assert!(gateway.run(&["doctor"]).await.stdout.contains("from a newer sidewire"));
    fs::remove_file(&file).unwrap();
    assert_eq!(gateway.status().await["problems"], json!([]));
}

#[test]
fn runs_at_the_same_time_lose_no_failure_and_the_file_is_private() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().join("new"));
    std::thread::scope(|scope| {
        for run in 0..32 {
            let (home, model) = (&home, format!("model-{}", run / 2));
            scope.spawn(move || record_failure(home, Feature::KeepWarm, "up", &model, "why").unwrap());
        }
    });
    assert_eq!(failed_checks::load(&home).unwrap().0.len(), 16);
    assert_private(&failed_checks::path(&home));
}
