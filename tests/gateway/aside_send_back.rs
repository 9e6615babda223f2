//! Sending an aside back through the prompt hook.

use std::process::Stdio;

use serde_json::{Value, json};
use sidewire_sim::Api;
use tokio::io::AsyncWriteExt;

use crate::aside::set_up;
use crate::common::{Gateway, Output};

async fn prompt(gateway: &Gateway, session: &str) -> String {
    hook(gateway, json!({"session_id": session, "prompt": "next"})).await
}

async fn hook(gateway: &Gateway, input: Value) -> String {
    let mut hook = gateway.command(&["hook"]).stdin(Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(input.to_string().as_bytes()).await.unwrap();
    let output = Output::of(hook).await;
    assert_eq!((output.code, output.stderr.as_str()), (Some(0), ""));
    output.stdout
}

#[tokio::test]
async fn it_arrives_once_with_the_next_prompt_of_its_own_session_and_sends_nothing() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    let answer = gateway.ask("why? [[say because]]").await;
    let send_back =
        async || gateway.client().send_back(answer["aside"].as_str().unwrap(), None).await.unwrap();
    assert!(!send_back().await.delivered, "the session has shown no hook yet");

    assert_eq!(prompt(&gateway, "s1").await, "");
    assert!(send_back().await.delivered && send_back().await.delivered);
    assert_eq!(prompt(&gateway, "s2").await, "");
    assert_eq!(hook(&gateway, json!({"session_id": "s1", "agent_id": "a subagent"})).await, "");
    assert_eq!(prompt(&gateway, "s1").await.matches("<side-conversation>").count(), 1);
    assert_eq!(prompt(&gateway, "s1").await, "");
    assert_eq!(sim.exchanges().len(), 2);
}

#[tokio::test]
async fn the_hook_is_silent_without_a_gateway() {
    assert_eq!(prompt(&Gateway::unstarted(""), "s1").await, "");
}

#[tokio::test]
async fn it_outlasts_the_gateway_and_can_be_the_last_answer_or_an_edited_text() {
    let (_sim, mut gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    gateway.run(&["ask", "--send-back", "why? [[say because]]"]).await.failed_with("cannot take it");
    prompt(&gateway, "s1").await;
    gateway.run(&["ask", "--follow", "--send-back", "--last", "and? [[say so it is]]"]).await;
    gateway.run(&["stop"]).await;
    let (first, second) = tokio::join!(prompt(&gateway, "s1"), prompt(&gateway, "s1"));
    let arrived = first + &second;
    assert_eq!((arrived.matches("so it is").count(), arrived.contains("because")), (1, false), "{arrived}");

    gateway.serve(&[]).await;
    let edit = async |editor| {
        let mut ask = gateway.command(&["ask", "--send-back", "--edit"]);
        Output::of(ask.env("EDITOR", editor).env("PATH", "/usr/bin:/bin").spawn().unwrap()).await
    };
    let [empty, change] = if sidewire_os::IS_WINDOWS {
        [
            ("empty.cmd", "@type nul >%1"),
            ("change.cmd", "@echo ## Answer>%1\r\n@echo.>>%1\r\n@echo therefore>>%1"),
        ]
        .map(|(name, text)| {
            std::fs::write(gateway.file(name), text).unwrap();
            format!("\"{}\"", gateway.file(name).display())
        })
    } else {
        ["cp /dev/null", "sed -i.old s/because/therefore/"].map(String::from)
    };
    edit(empty).await.failed_with("nothing was sent back");
    assert_eq!(prompt(&gateway, "s1").await, "");
    assert_eq!(edit(change).await.code, Some(0));
    assert!(prompt(&gateway, "s1").await.replace(r"\r", "").contains(r"## Answer\n\ntherefore"));
}

#[tokio::test]
async fn a_hook_gets_no_more_than_it_can_carry_and_nothing_that_was_deleted() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    agent.header("x-claude-code-session-id", "s1").say("hello").await;
    prompt(&gateway, "s1").await;
    std::fs::write(gateway.file("diff"), "+a line\n".repeat(3000)).unwrap();
    let send = async |words: usize| {
        sim.script(move |_| sidewire_sim::Turn::text("word ".repeat(words)));
        let mut ask = gateway.command(&["ask", "--json", "--send-back", "is this it?"]);
        Output::of(ask.stdin(std::fs::File::open(gateway.file("diff")).unwrap()).spawn().unwrap()).await
    };
    send(2000).await.failed_with("the agent's hook takes 9,500");
    let answers = [send(1000).await.json(), send(1000).await.json(), send(1000).await.json()];
    gateway.run(&["asides", "--delete", answers[0]["aside"].as_str().unwrap()]).await;
    for arrived in [1, 1, 0] {
        assert_eq!(prompt(&gateway, "s1").await.matches("(With 3000 lines of input").count(), arrived);
    }
}
