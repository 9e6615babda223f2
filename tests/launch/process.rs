//! `run` as a process: how it ends, what it passes on, and what it leaves.

use std::process::Stdio;

use serde_json::json;
use sidewire_api::Client;
use sidewire_os::process::Process;
use sidewire_os::signal::Signal;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::common::system::{TEMPORARY, suspend};
use crate::common::{eventually, within};
use crate::script::{self, ARGUMENTS, RELAY, assert_direct, install, lines, user};
use crate::user::{User, finish, succeed, text};

/// A program that gets a listener, so that `run` stays as its parent.
pub async fn run(user: &User, name: &str, script: &str, args: &[&str]) -> Command {
    let mut command = script::run(user, name, script, args).await;
    command.env("OPENAI_BASE_URL", RELAY);
    command
}

/// An agent that has set itself up and then waits for its input to end.
pub async fn waiting(user: &User, set_up: &str) -> Child {
    let script = format!("{set_up}\n\"$1\" status >/dev/null; echo ready; read -r _; exit 0");
    script::waiting(&mut run(user, "agent", &script, &[env!("CARGO_BIN_EXE_sidewire")]).await).await.0
}

async fn attached(user: &User) -> sidewire_api::Status {
    let status = async || Client::find(&user.home()).ok()?.status().await.ok();
    eventually(async || status().await.filter(|status| !status.attached.is_empty())).await
}

#[tokio::test]
async fn the_exit_code_carries_over() {
    assert_eq!(finish(&mut run(&User::new(), "tool", "exit 42", &[]).await).await.status.code(), Some(42));
}

#[tokio::test]
async fn a_missing_program_is_named_and_gives_127() {
    let output = finish(&mut User::new().sidewire(&["run", "no-such-agent"])).await;
    assert_eq!(output.status.code(), Some(127));
    assert!(text(&output.stderr).contains("cannot run no-such-agent: not found"));
}

#[tokio::test]
async fn a_killed_gateway_comes_back_with_the_same_launch_and_a_stopped_one_does_not() {
    let user = user();
    let mut child = waiting(&user, "").await;
    let before = attached(&user).await;
    assert_eq!(before.attached[0].agent, "agent");
    assert_eq!(before.attached[0].directory, user.path("project").to_str().unwrap());

    Signal::Kill.send_to(before.pid);
    let after = eventually(async || Some(attached(&user).await).filter(|it| it.pid != before.pid)).await;
    assert_eq!((&after.url, &after.attached), (&before.url, &before.attached));

    succeed(&mut user.sidewire(&["stop"])).await;
    eventually(async || user.home().running().is_none().then_some(())).await;
    // Had `run` started one, this gateway would lose the lock.
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    let own = user.sidewire(&["serve"]).stderr(Stdio::null()).spawn().unwrap();
    let again = attached(&user).await;
    assert_eq!((Some(again.pid), again.attached), (own.id(), before.attached));
    assert!(child.wait().await.unwrap().success());
}

#[tokio::test]
async fn simultaneous_starts_share_one_gateway_and_a_stop_ends_them_all() {
    let user = User::new();
    let starts = futures_util::future::join_all((0..6).map(|_| user.json(&["start"]))).await;
    let running = user.home().running().unwrap();
    for start in starts {
        assert_eq!(start, [json!({ "url": running.url(), "token": running.token })]);
    }
    // Those that lost try the lock for a moment longer, so one of them may get it.
    succeed(&mut user.sidewire(&["stop"])).await;
    let home = user.path("sidewire");
    let is_left = |it: &Process| it.has_variable_with(home.to_str().unwrap());
    eventually(async || (!Process::all().iter().any(is_left)).then_some(())).await;
}

#[tokio::test]
async fn a_bad_configuration_is_named_and_the_agent_runs_direct() {
    let user = User::new();
    user.write("sidewire/config.toml", "routes = 3");
    let mut command = run(&user, "tool", "echo $OPENAI_BASE_URL", &[]).await;
    assert_direct(&mut command, RELAY, "config.toml").await;
}

#[tokio::test]
async fn management_commands_run_as_typed_and_start_no_gateway() {
    let user = User::new();
    for (agent, first) in
        [("pi", "install"), ("claude", "mcp"), ("codex", "login"), ("opencode", "--version")]
    {
        assert_eq!(lines(&mut run(&user, agent, ARGUMENTS, &[first, "x"]).await).await, [first, "x"]);
    }
    assert!(user.home().running().is_none());
}

#[tokio::test]
async fn an_agent_does_not_outlive_a_killed_run() {
    let user = user();
    for name in ["agent", "pi"] {
        let mut command = run(&user, name, "trap '' TERM HUP; echo ready; read -r _", &[]).await;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (_input, mut output) = (child.stdin.take(), child.stdout.take().unwrap());
        within(output.read_u8()).await.unwrap();
        // Until `run` has told the listener, which is a moment after the agent has started.
        if name == "agent" {
            attached(&user).await;
        }
        child.kill().await.unwrap();
        within(output.read_to_end(&mut Vec::new())).await.unwrap();
    }
}

#[tokio::test]
#[cfg_attr(windows, ignore = "no signal suspends a process")]
async fn a_gateway_that_was_too_stuck_to_say_that_it_was_stopped_stays_stopped() {
    let user = user();
    let _agent = waiting(&user, "").await;
    suspend(attached(&user).await.pid);
    succeed(&mut user.sidewire(&["stop", "--force"])).await;
    // Long enough for the listener to have started another.
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    assert!(user.home().running().is_none());
    succeed(user.sidewire(&["start"]).env(TEMPORARY, "/missing")).await;
    attached(&user).await;
    succeed(user.sidewire(&["restart"]).env(TEMPORARY, "/missing")).await;
}

#[tokio::test]
#[cfg_attr(windows, ignore = "its wrapper is a script for sh")]
async fn a_shim_with_the_agents_name_is_passed_over() {
    let user = user();
    let own = env!("CARGO_BIN_EXE_sidewire");
    install(&user, "real/claude", ARGUMENTS).await;
    let path = |folders: &[&str]| {
        std::env::join_paths(folders.iter().map(|it| user.path(it)).chain(["/usr/bin".into()])).unwrap()
    };
    for shim in [format!(r#"exec "{own}" run claude "$@""#), format!(r#"{own} run "$(basename "$0")" "$@""#)]
    {
        let mut command =
            user.command(install(&user, "shims/claude", &shim).await.to_str().unwrap(), &["hi"]);
        let seen = lines(command.env("PATH", path(&["shims", "real"]))).await;
        assert_eq!((&*seen[0], &seen[2..]), ("--settings", &["hi".to_owned()][..]));
        let alone = finish(command.env("PATH", path(&["shims"]))).await;
        assert!(text(&alone.stderr).contains("which calls sidewire"), "{alone:?}");
    }
}
