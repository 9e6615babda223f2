//! Scripts that stand in for agents.

use std::path::PathBuf;
use std::process::Stdio;

use sidewire_os::IS_WINDOWS;
use sidewire_os::process::Process;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::common::{system, within};
use crate::user::{User, succeed, text};

/// Nothing listens here, and nothing is sent.
pub const RELAY: &str = "http://127.0.0.1:9/relay";
pub const ARGUMENTS: &str = r#"printf '%s\n' "$@""#;

/// A user whose gateway takes a free port. Another test's would take the default one while this one is down.
pub fn user() -> User {
    let user = User::new();
    user.write("sidewire/config.toml", "gateway.listen = '127.0.0.1:0'\n");
    user
}

pub async fn install(user: &User, name: &str, script: &str) -> PathBuf {
    let script = format!("#!/bin/sh\n{script}\n");
    if IS_WINDOWS {
        return install_as_npm_does(user, name, &script);
    }
    let source = user.write("source", script);
    let program = user.write(name, "");
    // Copied by another process: a file that this one has had open for writing may be busy in a forked test.
    succeed(user.command("install", &[]).arg(source).arg(&program)).await;
    program
}

/// With the tests' own shell for Node.
fn install_as_npm_does(user: &User, name: &str, script: &str) -> PathBuf {
    let program = user.write(name, script);
    let shim = include_str!("npm.cmd").replace("@SCRIPT@", program.file_name().unwrap().to_str().unwrap());
    user.write(&format!("{name}.cmd"), shim);
    let node = program.with_file_name("node.exe");
    if !node.exists() {
        sidewire_os::file::link(&system::small_shell(), &node).unwrap();
    }
    program
}

/// `sidewire run` of a script with an agent's name.
pub async fn run(user: &User, name: &str, script: &str, args: &[&str]) -> Command {
    let mut command = user.sidewire(&["run", install(user, name, script).await.to_str().unwrap()]);
    command.args(args);
    command
}

/// As [`run`] with the argument `hi`, of a user's wrapper that may choose a proxy.
pub async fn run_wrapper(user: &User, name: &str) -> Command {
    let script = format!("export HTTPS_PROXY=${{HTTPS_PROXY:-http://corp}}\n{ARGUMENTS}");
    let command = run(user, name, &script, &["hi"]).await;
    if IS_WINDOWS {
        user.write(&format!("{name}.cmd"), "@set HTTPS_PROXY=http://corp\r\n@echo %~1\r\n");
    }
    command
}

/// What it prints. sidewire may say only that the script called no model.
pub async fn lines(command: &mut Command) -> Vec<String> {
    let output = succeed(command).await;
    assert!(text(&output.stderr).lines().all(|line| line.contains("no model request")), "{output:?}");
    text(&output.stdout).lines().map(str::to_owned).collect()
}

/// Asserts that the agent got its arguments as typed, and the user one notice.
pub async fn assert_direct(command: &mut Command, arguments: &str, reason: &str) {
    let output = succeed(command).await;
    let notice = text(&output.stderr);
    assert_eq!(text(&output.stdout).trim(), arguments);
    assert!(notice.lines().count() == 1 && notice.contains("runs without the gateway"), "{notice}");
    assert!(notice.contains(reason), "{notice}");
}

/// Starts an agent that prints one line and then waits for its input to end. Gives that line's words.
pub async fn waiting(command: &mut Command) -> (Child, Vec<String>) {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let line =
        within(BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await.unwrap().unwrap();
    (child, line.split(' ').map(str::to_owned).collect())
}

pub fn listener_of(run: &Child) -> Option<u32> {
    let run = run.id().unwrap();
    let is_listener = |it: &Process| it.parent == Some(run) && it.has_argument_with("listen");
    Process::all().into_iter().find(is_listener).map(|it| it.pid)
}

/// The files under a folder that hold `secret`.
pub fn files_with(folder: &std::path::Path, secret: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let holds = |file: &PathBuf| text(&std::fs::read(file).unwrap_or_default()).contains(secret);
    all.flat_map(
        |it| if it.is_dir() { files_with(&it, secret) } else { Vec::from_iter(holds(&it).then_some(it)) },
    )
    .collect()
}
