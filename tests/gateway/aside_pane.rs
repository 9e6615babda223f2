//! What the panes of Claude Code and OpenCode are given to draw.

use std::process::Stdio;

use serde_json::{Value, json};
use sidewire_sim::{Api, Turn};
use tokio::io::AsyncWriteExt;

use crate::aside::set_up;
use crate::common::{Gateway, Output};

/// The last line that is printed.
async fn typed(gateway: &Gateway, session: &str, options: &[&str], text: &str) -> Value {
    let request = json!({"session": session, "options": options, "text": text, "appends": true});
    updates(gateway, request).await.pop().unwrap()
}

async fn updates(gateway: &Gateway, request: Value) -> Vec<Value> {
    let mut pane = gateway.command(&["internal", "pane"]).stdin(Stdio::piped()).spawn().unwrap();
    pane.stdin.take().unwrap().write_all(request.to_string().as_bytes()).await.unwrap();
    Output::of(pane).await.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_follow_up_on_an_aside_that_is_gone_starts_a_new_one_and_says_so() {
    let (_sim, gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    let aside = typed(&gateway, "s1", &[], "why?").await["aside"].take();
    let request =
        json!({"session": "s1", "aside": aside, "options": ["--follow"], "text": "and?", "appends": true});
    assert!(updates(&gateway, request.clone()).await.iter().all(|it| it["aside"] == aside));

    gateway.client().delete_aside(aside.as_str().unwrap()).await.unwrap();
    let all = updates(&gateway, request).await;
    let view = all.last().unwrap();
    assert!(all[0]["text"].as_str().unwrap().contains("a new aside"), "{all:?}");
    assert!(view["blocks"][0]["text"] == "and?" && view["status"].as_str().unwrap().starts_with("exact"));
}

#[tokio::test]
async fn a_pane_follows_up_on_its_own_sessions_aside_and_gets_only_text() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    sim.script(|_| Turn::text("be\u{1b}[2Jcause\u{202e}"));
    typed(&gateway, "s1", &[], "why?").await;
    let view = typed(&gateway, "s1", &["--follow"], "--and?").await;
    let of = |kind| {
        let blocks = view["blocks"].as_array().unwrap().iter().filter(|block| block["kind"] == kind);
        Vec::from_iter(blocks.map(|block| block["text"].as_str().unwrap()))
    };
    assert_eq!((of("question"), of("markdown")), (vec!["why?", "--and?"], vec!["be[2Jcause"; 2]));
    assert!(view["status"].as_str().unwrap().starts_with("exact · read "), "{view}");
    assert_eq!(typed(&gateway, "s1", &[], "").await, view);
    let sent = typed(&gateway, "s1", &["--send-back"], "").await;
    assert!(sent["type"] == "append" && sent["text"].as_str().unwrap().ends_with("</side-conversation>"));
}

#[tokio::test]
async fn what_cannot_be_done_is_an_error_with_its_cause_and_sends_nothing() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    for (session, options, text, cause) in [
        ("s2", &[][..], "why?", "send the agent a prompt first"),
        ("s1", &["--force"], "why?", "use /aside"),
        ("s1", &["--stop"], "why?", "use /aside"),
        ("s1", &["--follow"], "", "use /aside"),
        ("s1", &["--send-back"], "", "there is no aside yet"),
    ] {
        let error = typed(&gateway, session, options, text).await;
        assert!(error["type"] == "error" && error["text"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(sim.exchanges().len(), 1);
}

#[tokio::test]
async fn a_pane_gets_the_end_of_an_answer_that_is_too_long_to_draw() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    sim.script(|_| Turn::text("é".repeat(3000)));
    let question = "ü".repeat(45_001);
    let view = typed(&gateway, "s1", &[], &question).await;
    let texts =
        Vec::from_iter(view["blocks"].as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap()));
    assert!(texts[0].contains("has the start") && texts.last().unwrap().ends_with('é'));
    assert_eq!(texts[1..].concat().len(), 80_000);
}
