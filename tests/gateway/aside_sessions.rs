//! Which session a question goes to.

use std::path::{Path, PathBuf};

use serde_json::json;
use sidewire_sim::{Api, Sim};

use crate::aside::set_up;
use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, Output, eventually};
use crate::launched::Lines;

pub const TYPED: &str = "claude-cli/2.1 (external, cli)";
const BATCH: &str = "claude-cli/2.1 (external, sdk-cli)";

/// A session of Claude Code's that has had one turn. It runs until the result is dropped.
pub async fn session(gateway: &Gateway, id: &str, directory: &Path, client: &str) -> (Lines, Dialogue) {
    let launch = json!({"id": id, "agent": "claude", "directory": directory, "arguments": ["--tools", "Read"], "restricted": true});
    let mut attachment = Lines::open(gateway, "/launches", launch).await;
    attachment.next().await;
    let agent = Dialogue::new(gateway, Api::Messages).header("x-claude-code-session-id", id);
    let mut agent = agent.header("user-agent", client).header("x-claude-code-request-class", "main");
    agent.url = agent.url.replace("/up/", &format!("/@{id}/up/"));
    agent.say(&format!("I am {id}.")).await;
    (attachment, agent)
}

fn repository(gateway: &Gateway, name: &str) -> PathBuf {
    std::fs::create_dir_all(gateway.file(name).join(".git")).unwrap();
    gateway.file(name)
}

async fn run(gateway: &Gateway, directory: &Path, args: &[&str], variables: &[(&str, &str)]) -> Output {
    let mut command = gateway.command(args);
    Output::of(command.current_dir(directory).envs(variables.iter().copied()).spawn().unwrap()).await
}

#[track_caller]
fn assert_asked(sim: &Sim, output: &Output, id: &str) {
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert!(sim.exchanges().pop().unwrap().text().contains(&format!("I am {id}.")), "{}", output.stderr);
}

#[tokio::test]
async fn of_two_in_one_repository_none_is_chosen_in_silence() {
    let (sim, gateway, _) = set_up(Api::Messages).await;
    let shop = repository(&gateway, "shop");
    let _running =
        (session(&gateway, "first", &shop, TYPED).await, session(&gateway, "second", &shop, TYPED).await);
    let transcript = gateway.file("claude/projects/shop/first.jsonl");
    std::fs::create_dir_all(transcript.parent().unwrap()).unwrap();
    std::fs::write(transcript, json!({"type": "custom-title", "customTitle": "Fix\u{1b}[2J it"}).to_string())
        .unwrap();
    let folder = gateway.file("claude");
    let named = [("CLAUDE_CONFIG_DIR", folder.to_str().unwrap())];

    for command in [&["ask", "why?"][..], &["warm"]] {
        let refused = run(&gateway, &shop, command, &named).await;
        ["Claude Code · Fix[2J it · ", "Claude Code · second · "]
            .into_iter()
            .for_each(|it| refused.failed_with(it));
    }
    assert_eq!(sim.exchanges().len(), 2);
    for wanted in ["first", "FIX\u{1b}[2j IT", "fir"] {
        let output = run(&gateway, &shop, &["ask", "-c", wanted, "why?"], &named).await;
        assert_asked(&sim, &output, "first");
        assert!(
            output.stderr.starts_with(&format!("Claude Code · Fix[2J it · {} · active ", shop.display()))
        );
    }
    let inside = run(&gateway, &shop, &["ask", "why?"], &[("CLAUDE_CODE_SESSION_ID", "first")]).await;
    assert_asked(&sim, &inside, "first");
    assert_eq!(run(&gateway, &shop, &["log", "--json", "-c", "second"], &[]).await.stdout.lines().count(), 1);
}

#[tokio::test]
async fn an_interactive_session_comes_before_a_newer_run_of_a_script() {
    let (sim, gateway, _) = set_up(Api::Messages).await;
    let shop = repository(&gateway, "shop");
    std::fs::create_dir(shop.join("src")).unwrap();
    drop(session(&gateway, "ended", &shop, TYPED).await);
    let (_running, agent) = session(&gateway, "typed", &shop.join("src"), TYPED).await;
    agent.header("x-claude-code-session-id", "worker").header("user-agent", BATCH).say("I am a hook.").await;
    drop(session(&gateway, "printed", &shop, BATCH).await);
    eventually(async || (gateway.status().await["attached"].as_array()?.len() == 1).then_some(())).await;

    let output = run(&gateway, &shop, &["ask", "why?"], &[]).await;
    assert_asked(&sim, &output, "typed");
    assert!(output.stderr.contains(" · typed · "), "{}", output.stderr);
}

#[tokio::test]
async fn another_project_is_never_asked_unnamed_and_a_script_belongs_to_none() {
    let (sim, gateway, mut script) = set_up(Api::Messages).await;
    let (shop, nested) = (repository(&gateway, "shop"), repository(&gateway, "shop/vendor/other"));
    let _running = session(&gateway, "shop", &shop, TYPED).await;
    assert_asked(&sim, &run(&gateway, &shop, &["ask", "why?"], &[]).await, "shop");
    for elsewhere in [&nested, &repository(&gateway, "blog")] {
        run(&gateway, elsewhere, &["ask", "why?"], &[]).await.failed_with("no session of this project");
        run(&gateway, elsewhere, &["ask", "--follow", "and?"], &[])
            .await
            .failed_with("no aside to follow up on here");
        assert_eq!(run(&gateway, elsewhere, &["status", "--line"], &[]).await.stdout, "\n");
    }
    assert_eq!(sim.exchanges().len(), 2);

    script.say("I am curl.").await;
    assert_asked(&sim, &run(&gateway, &nested, &["ask", "why?"], &[]).await, "curl");
    assert_asked(&sim, &run(&gateway, &shop, &["ask", "--follow", "and?"], &[]).await, "shop");
    assert_asked(&sim, &run(&gateway, &shop, &["ask", "why?"], &[]).await, "shop");
}

#[tokio::test]
async fn the_status_line_is_about_the_session_that_claude_code_names() {
    let (_sim, gateway, _) = set_up(Api::Messages).await;
    let shop = repository(&gateway, "shop");
    let (_first, mut long) = session(&gateway, "long", &shop, TYPED).await;
    long.say(&"word ".repeat(20_000)).await;
    let _second = session(&gateway, "short", &shop, TYPED).await;
    let line = async |input: &str| {
        std::fs::write(gateway.file("input"), input).unwrap();
        let mut command = gateway.command(&["status", "--line"]);
        command.current_dir(&shop).stdin(std::fs::File::open(gateway.file("input")).unwrap());
        Output::of(command.spawn().unwrap()).await.stdout
    };
    for (id, tokens) in [("long", "26,"), ("short", "1,")] {
        let shown = line(&json!({"session_id": id}).to_string()).await;
        assert!(shown.starts_with(tokens), "{shown}");
    }
    assert_eq!(line(r#"{"session_id": "new"}"#).await, "\n");
    assert!(line("").await.starts_with("2 sessions"));
}

#[tokio::test]
async fn a_session_runs_from_when_it_is_resumed_until_another_is_opened() {
    let (_sim, gateway, _) = set_up(Api::Messages).await;
    let shop = repository(&gateway, "shop");
    drop((session(&gateway, "one", &shop, TYPED).await, session(&gateway, "two", &shop, TYPED).await));
    let live = async |wanted: &[&str]| {
        let ids = async || {
            Vec::from_iter(
                gateway
                    .client()
                    .sessions()
                    .await
                    .unwrap()
                    .into_iter()
                    .filter(|it| it.live)
                    .filter_map(|it| it.id),
            )
        };
        eventually(async || (ids().await == wanted).then_some(())).await;
    };
    live(&[]).await;
    let launch = json!({"id": "again", "agent": "claude", "directory": shop, "pid": std::process::id(), "arguments": ["--resume", "one"]});
    let _running = Lines::open(&gateway, "/launches", launch).await;
    live(&["one"]).await;
    for (opened, wanted) in [("two", &["two"][..]), ("new", &[])] {
        gateway.control("/sessions", json!({"session": opened, "kind": "opened", "launch": "again"})).await;
        live(wanted).await;
    }
    run(&gateway, &shop, &["ask", "why?"], &[]).await.failed_with("has sent no request yet");
}
