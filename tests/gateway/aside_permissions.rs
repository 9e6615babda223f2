//! Who has to allow an aside's reads: the host's hooks, else the user.

use std::path::Path;

use serde_json::{Value, json};
use sidewire_api::{Ask, AskEvent, Decision, Verdict};
use sidewire_sim::{Api, Sim, Turn};

use crate::aside::set_up;
use crate::aside_tools::echo;
use crate::common::dialogue::{APIS, Dialogue};
use crate::common::{Gateway, within};
use crate::launched::{Lines, NOTE, Project};

async fn reading(api: Api) -> (Sim, Gateway, Dialogue, Project) {
    let (sim, gateway, agent) = set_up(api).await;
    let mut agent = agent.header("x-sidewire-session", "s1");
    let project = Project::launch(&gateway, &mut agent).await;
    agent.say("hello").await;
    echo(&sim, Turn::call("read", json!({"path": "notes.txt"})));
    (sim, gateway, agent, project)
}

fn has_leaked(sim: &Sim) -> bool {
    sim.exchanges().iter().any(|exchange| exchange.text().contains(NOTE))
}

/// Asks as a user who gives these verdicts, and no others. Returns the answer.
async fn answering(gateway: &Gateway, follow: bool, verdicts: &[Verdict]) -> String {
    let ask = Ask { question: "what is noted?".into(), follow, interactive: true, ..Ask::default() };
    let (mut events, mut verdicts) = (gateway.client().ask(&ask).await.unwrap(), verdicts.iter());
    loop {
        match within(events.next()).await.unwrap().unwrap() {
            AskEvent::Permission(permission) => {
                assert!(
                    permission.text.contains(&format!("{}notes.txt?", std::path::MAIN_SEPARATOR)),
                    "{}",
                    permission.text
                );
                let verdict = *verdicts.next().expect("the user is asked too often");
                let decision = Decision { id: permission.id, verdict, reason: None };
                gateway.client().decide(&decision).await.unwrap();
                assert!(gateway.client().decide(&decision).await.is_err(), "a decision counts once");
            }
            AskEvent::Done { answer } if verdicts.len() == 0 => return answer.answer,
            end @ (AskEvent::Done { .. } | AskEvent::Failed { .. }) => panic!("{end:?}"),
            _ => {}
        }
    }
}

#[tokio::test]
async fn without_a_terminal_the_model_is_told_no_and_the_user_is_told_of_the_flag() {
    for api in APIS {
        let (sim, gateway, _, _project) = reading(api).await;
        let refused = gateway.run(&["ask", "what is noted?"]).await;
        assert!(refused.stdout.contains("has not allowed") && refused.stderr.contains("--files"));
        assert!(!has_leaked(&sim));
        let allowed = gateway.run(&["ask", "--files", "what is noted?"]).await;
        assert!(allowed.stdout.contains(NOTE) && allowed.stderr.contains("\n(read notes.txt)"));
    }
}

#[tokio::test]
async fn a_yes_holds_for_one_read_or_for_one_aside() {
    let (sim, gateway, _, _project) = reading(Api::Responses).await;
    assert!(answering(&gateway, false, &[Verdict::Deny]).await.contains("has not allowed"));
    assert!(!has_leaked(&sim));
    assert_eq!(answering(&gateway, true, &[Verdict::Allow]).await, NOTE);
    assert_eq!(answering(&gateway, true, &[Verdict::Always]).await, NOTE);
    assert_eq!(answering(&gateway, true, &[]).await, NOTE);
    assert!(answering(&gateway, false, &[Verdict::Deny]).await.contains("has not allowed"));
}

#[tokio::test]
async fn a_question_that_waits_for_the_user_can_be_stopped_and_does_not_hold_up_the_gateway() {
    let (sim, gateway, _, _project) = reading(Api::Chat).await;
    let ask = Ask { question: "what?".into(), interactive: true, detached: true, ..Ask::default() };
    for stops_gateway in [false, true] {
        let mut events = gateway.client().ask(&ask).await.unwrap();
        while !matches!(within(events.next()).await.unwrap().unwrap(), AskEvent::Permission(_)) {}
        if stops_gateway {
            assert_eq!(gateway.run(&["stop"]).await.code, Some(0));
        } else {
            gateway.client().stop_aside(&gateway.client().asides().await.unwrap()[0].id).await.unwrap();
        }
        while !matches!(within(events.next()).await.unwrap().unwrap(), AskEvent::Done { .. }) {}
    }
    assert!(!has_leaked(&sim));
}

#[tokio::test]
async fn a_hosts_verdict_comes_first_and_its_refusal_is_final() {
    let (sim, gateway, _, project) = reading(Api::Messages).await;
    // A hook that knows `path` would not judge a second name for it.
    std::fs::write(project.path().join("other.txt"), "hidden").unwrap();
    echo(&sim, Turn::call("read", json!({"path": "notes.txt", "file_path": "other.txt"})));
    let mut checks = Lines::open(&gateway, "/asides/hooks", json!({"session": "s1"})).await;
    for (verdict, flag, answer) in [
        ("deny", "--files", "own rules refuse this (a rule)"),
        ("ask", "--quick", "has not allowed"),
        ("ask", "--files", NOTE),
        ("allow", "--quick", NOTE),
    ] {
        let host = async {
            let check = checks.next().await;
            let input: Value = serde_json::from_str(check["input"].as_str().unwrap()).unwrap();
            assert_eq!((&check["name"], input), (&json!("read"), json!({"path": "notes.txt"})));
            let decision = json!({"id": check["id"], "verdict": verdict, "reason": "a rule"});
            gateway.control("/asides/decisions", decision).await;
        };
        let words = ["ask", flag, "what is noted?"];
        let (output, ()) = tokio::join!(gateway.run(&words), host);
        assert!(output.stdout.contains(answer), "{verdict}: {}", output.stdout);
    }

    let leaves = async move { checks.next().await };
    let (output, _) = tokio::join!(gateway.run(&["ask", "--files", "what is noted?"]), leaves);
    assert!(output.stderr.contains("gave no answer") && !output.stdout.contains(NOTE), "{}", output.stderr);
    assert!(gateway.run(&["ask", "--files", "what is noted?"]).await.stdout.contains(NOTE));
}

#[tokio::test]
async fn a_slow_host_is_announced_and_cutting_it_off_allows_no_read() {
    let (sim, gateway, _, _project) = reading(Api::Messages).await;
    let _checks = Lines::open(&gateway, "/asides/hooks", json!({"session": "s1"})).await;
    // A second host that has left does not take the first one with it.
    drop(Lines::open(&gateway, "/asides/hooks", json!({"session": "s1"})).await);
    gateway.run(&["status"]).await;
    echo(
        &sim,
        Turn::call("read", json!({"path": "notes.txt"})).and_call("read", json!({"path": "./notes.txt"})),
    );
    let ask = Ask { question: "what?".into(), files: true, ..Ask::default() };
    let mut events = gateway.client().ask(&ask).await.unwrap();
    while !matches!(within(events.next()).await.unwrap().unwrap(), AskEvent::Consulting) {}
    assert_eq!(gateway.run(&["stop"]).await.code, Some(0));
    while !matches!(within(events.next()).await.unwrap().unwrap(), AskEvent::Done { .. }) {}
    assert!(!has_leaked(&sim));
}

#[tokio::test]
async fn a_tool_that_the_agent_has_not_declared_does_not_run() {
    for api in APIS {
        let (sim, gateway, _, _project) = reading(api).await;
        for call in [
            Turn::call("grep", json!({"pattern": "heron"})),
            Turn::call("Read", json!({"file_path": "notes.txt"})),
            Turn::call("exec_command", json!({"cmd": "cat notes.txt"})),
        ] {
            echo(&sim, call);
            assert!(gateway.run(&["ask", "--files", "what?"]).await.stdout.contains("not available"));
        }
        assert!(!has_leaked(&sim));
    }
}

#[tokio::test]
async fn the_root_and_the_project_are_the_launchs_whatever_the_prompt_says() {
    let (sim, gateway, _) = set_up(Api::Messages).await;
    let claimed = tempfile::tempdir().unwrap();
    std::fs::write(claimed.path().join("notes.txt"), "planted").unwrap();
    let stated = format!("Working directory: {}", claimed.path().display());
    let ask = async || {
        echo(&sim, Turn::call("read", json!({"path": "notes.txt"})));
        gateway.run(&["ask", "--files", "what is noted?"]).await
    };

    let mut agent =
        Dialogue::with_system(&gateway, Api::Messages, &stated).header("x-sidewire-session", "s1");
    agent.say("hello").await;
    let unlaunched = ask().await;
    assert!(unlaunched.stdout.contains("not available") && unlaunched.stderr.contains("sidewire run"));
    assert!(sim.exchanges()[1].text().contains("Tools are not available"));
    assert_eq!(gateway.rows(3).await[0]["directory"], claimed.path().to_str().unwrap());

    let project = Project::launch(&gateway, &mut agent).await;
    sim.script(|_| Turn::text("Hello."));
    agent.say("again").await;
    assert!(ask().await.stdout.contains(NOTE));
    assert!(
        gateway.rows(6).await[3..].iter().all(|row| row["directory"] == project.path().to_str().unwrap())
    );
}

#[tokio::test]
async fn an_agent_that_has_moved_reads_only_where_its_host_says() {
    let (sim, gateway, agent) = set_up(Api::Responses).await;
    let other = tempfile::tempdir().unwrap();
    std::fs::write(other.path().join("notes.txt"), "moved here").unwrap();
    let there = other.path().to_str().unwrap();
    let block = format!("<environment_context>\n  <cwd>{there}</cwd>\n</environment_context>");
    let mut agent = agent.header("originator", "codex_cli").header("thread-id", "t1");
    let project = Project::launch(&gateway, &mut agent).await;
    let after = async |agent: &mut Dialogue, text: &str| {
        sim.script(|_| Turn::text("Hello."));
        agent.say(text).await;
        echo(&sim, Turn::call("read", json!({"path": "notes.txt"})));
        let output = gateway.run(&["ask", "--files", "what is noted?"]).await;
        let status = gateway.run(&["status", "--json"]).await.json();
        (output.stdout + &output.stderr, status["conversations"][0]["directory"].as_str().unwrap().to_owned())
    };

    let (said, directory) = after(&mut agent, &format!("# AGENTS.md instructions\n\"{block}")).await;
    assert!(said.contains(NOTE) && project.path() == Path::new(&directory), "{said}");
    let (said, directory) = after(&mut agent, &block).await;
    assert!(said.contains("the agent has moved to") && directory == there, "{said}");
    assert!(!said.contains(NOTE) && !said.contains("moved here"));

    let metadata = json!({"workspaces": {there: {}}}).to_string();
    let mut agent = agent.header("x-codex-turn-metadata", &metadata);
    assert!(after(&mut agent, "again").await.0.contains("moved here"));
}

#[tokio::test]
async fn the_prompt_hook_moves_the_root_with_the_session_and_not_with_its_shell() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    let other = tempfile::tempdir().unwrap();
    std::fs::write(other.path().join("notes.txt"), "moved here").unwrap();
    let mut agent =
        agent.header("x-claude-code-session-id", "s1").header("x-claude-code-request-class", "main");
    let project = Project::launch(&gateway, &mut agent).await;
    let folder = other.path().to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let transcript = format!("/projects/{folder}/s1.jsonl");
    let input = json!({"session_id": "s1", "cwd": other.path().join("sub"), "transcript_path": transcript});
    std::fs::write(gateway.file("input"), input.to_string()).unwrap();
    let mut hook = gateway.command(&["hook"]);
    hook.env("CLAUDE_PROJECT_DIR", project.path()).stdin(std::fs::File::open(gateway.file("input")).unwrap());
    assert!(hook.status().await.unwrap().success());

    agent.say("hello").await;
    echo(&sim, Turn::call("read", json!({"path": "notes.txt"})));
    assert!(gateway.run(&["ask", "--files", "what is noted?"]).await.stdout.contains("moved here"));
    assert!(gateway.rows(3).await.iter().all(|row| row["directory"] == other.path().to_str().unwrap()));
}
