//! The interfaces of DSH after 0.1.0-rc.8, in `plugins/test/dsh-stand-in.ts`. No such release runs here.

use serde_json::{Value, json};

use crate::common::eventually;
use crate::dsh_compaction::{carrier, compacted};
use crate::dsh_desk::*;
use crate::dsh_web::Web;
use crate::pi_desk::assert_has;
use crate::proof::{NOTE, QUESTION, TASK};

fn stand_in(version: u8, reader: &str) -> Value {
    let name = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/test/dsh-stand-in.ts");
    json!({ "insert": [{ "id": "stand-in", "name": name, "config": { "version": version, "reader": reader } }] })
}

async fn open(desk: &Desk, version: u8, reader: &str, session: &str) -> Driver {
    Driver::start(desk.driven_with(false, RESPONSES, &[stand_in(version, reader)]), RESPONSES, session).await
}

async fn send_back(dsh: &mut Driver) -> Value {
    let order =
        json!({ "command": format!("/aside {QUESTION}"), "choices": [{ "selected": ["Send back"] }] });
    let state = dsh.order(order).await;
    assert_has(&state["shown"][0]["header"].to_string(), "exact");
    state["result"].clone()
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_older_session_is_replayed_compacted_sent_back_to_and_ejected_in_the_later_forms() {
    for (version, reader, block) in
        [(3, "snapshotEvents", "sidewire-checkpoint"), (4, "sessionQuery", "plugin:sidewire-checkpoint")]
    {
        let desk = Desk::new("native").await;
        let session = compacted(&desk, RESPONSES).await.quit().await;
        let mut dsh = open(&desk, version, reader, &session).await;
        assert_has(&dsh.command("/context").await, "made by");
        assert_eq!(carrier(&desk, &mut dsh).await, "native");
        let turn = desk.last().json();

        dsh.prompt(SEARCH).await;
        dsh.command("/compact").await;
        assert_eq!(dsh.events("compaction/summary")[1]["rawOutput"][1]["type"], block);
        assert_eq!(carrier(&desk, &mut dsh).await, "native");
        dsh.command("/sidewire off").await;
        assert_eq!(carrier(&desk, &mut dsh).await, "portable");
        assert_has(&desk.last().text(), NOTE);
        dsh.command("/sidewire on").await;

        assert_has(&dsh.command("/context eject").await, "ordinary summary");
        assert_eq!(desk.last().json()["input"][0], turn["input"][0], "the system prompt");
        assert_eq!(carrier(&desk, &mut dsh).await, "summary");
        assert_eq!(send_back(&mut dsh).await["text"], "Sent back.");
        dsh.prompt("Go on").await;
        assert_has(&desk.last().text(), "<side-conversation>");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_aside_answers_an_open_call_in_the_later_form_and_the_switch_is_remembered() {
    const STUCK: &str =
        "export const apply = (ctx) => void ctx.on('tools/execute', () => new Promise(() => {}));";
    let desk = Desk::new("host").await;
    let stuck = json!({ "insert": [{ "id": "stuck", "name": desk.world.user.write("stuck.mjs", STUCK) }] });
    let command = desk.driven_with(false, RESPONSES, &[stand_in(4, "snapshotEvents"), stuck]);
    let mut dsh = Driver::start(command, RESPONSES, "new").await;
    dsh.order(json!({ "start": TASK })).await;
    eventually(async || {
        dsh.command("/sidewire").await;
        dsh.events("tool/call").pop()
    })
    .await;
    let state = dsh.order(json!({ "command": format!("/aside {QUESTION}") })).await;
    assert_eq!(state["shown"][0]["detail"], ANSWER, "{}", state["result"]);
    assert!(dsh.events("tool/result").is_empty());

    dsh.command("/sidewire off").await;
    assert_has(&open(&desk, 4, "snapshotEvents", "new").await.command("/sidewire").await, "is off");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_a_feature_that_lacks_its_interface_is_off_and_writes_nothing() {
    for (version, reader, reason) in [(4, "none", "read its log"), (5, "snapshotEvents", "has version 5")] {
        let desk = Desk::new("native").await;
        let mut dsh = open(&desk, version, reader, "new").await;
        assert_has(&dsh.command("/sidewire").await, reason);
        dsh.prompt(TASK).await;
        dsh.prompt("Go on").await;
        dsh.command("/compact").await;
        assert_has(&desk.last().text(), OWN_SUMMARY);
        assert_eq!(carrier(&desk, &mut dsh).await, "summary");
        assert_has(&dsh.order(json!({ "command": "/context eject" })).await["result"].to_string(), reason);

        let result = send_back(&mut dsh).await;
        assert_eq!(
            result["text"].as_str().unwrap().starts_with("send-back is off"),
            version == 5,
            "{result}"
        );
        dsh.prompt("Go on").await;
        assert_eq!(dsh.state["log"].to_string().contains(ANSWER), version == 4);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_the_pane_finds_the_later_route() {
    let desk = Desk::new("host").await;
    Web::play(&desk, desk.dsh(false, "web", RESPONSES, &[stand_in(4, "snapshotEvents")]), "aside")
        .await
        .quit()
        .await;
}
