//! `sidewire run`, with shell scripts in the agents' place.

mod common;
#[path = "agents/user.rs"]
mod user;

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use common::eventually;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::{Value, json};
use sidewire_api::Client;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use user::{User, finish, succeed, text};

/// Nothing listens here, and nothing is sent.
const RELAY: &str = "http://127.0.0.1:9/relay";
const OVERRULED: &str = "http://127.0.0.1:9/overruled";
const ARGUMENTS: &str = r#"printf '%s\n' "$@""#;
const SETTINGS: &str = r#"cat "$2"; echo; printf '%s\n' "$@""#;

/// `sidewire run` of a script with an agent's name.
async fn run(user: &User, name: &str, script: &str, args: &[&str]) -> Command {
    let source = user.write("source", format!("#!/bin/sh\n{script}\n"));
    let program = user.path(name);
    // Copied by another process: a file that this one has had open for writing may be busy in a forked test.
    succeed(user.command("install", &[]).arg(source).arg(&program)).await;
    let mut command = user.sidewire(&["run", program.to_str().unwrap()]);
    command.args(args);
    command
}

async fn lines(command: &mut Command) -> Vec<String> {
    let output = succeed(command).await;
    assert_eq!(text(&output.stderr), "");
    text(&output.stdout).lines().map(str::to_owned).collect()
}

/// Asserts that `url` is the gateway's, with a launch label, and stands for `upstream`.
async fn assert_leads_to(user: &User, url: &str, upstream: &str) {
    let client = Client::find(&user.home()).unwrap();
    let labelled = url.strip_prefix(&format!("{}/@", client.endpoint().url())).expect(url);
    assert_eq!(labelled[labelled.find('/').unwrap()..], client.route(upstream).await.unwrap().path);
}

/// Asserts that the agent got its arguments as typed, and the user one notice.
async fn assert_direct(command: &mut Command, arguments: &str, reason: &str) {
    let output = succeed(command).await;
    let notice = text(&output.stderr);
    assert_eq!(text(&output.stdout).trim(), arguments);
    assert!(notice.matches("runs without the gateway").count() == 1 && notice.contains(reason), "{notice}");
}

/// An agent that has set itself up and then waits for its input to end.
async fn waiting(user: &User, set_up: &str) -> Child {
    let script = format!("{set_up}\n\"$1\" status >/dev/null; echo ready; read -r _; exit 0");
    let mut command = run(user, "agent", &script, &[env!("CARGO_BIN_EXE_sidewire")]).await;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    child
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id as i32).unwrap()
}

async fn attached(user: &User) -> sidewire_api::Status {
    let status = async || Client::find(&user.home()).ok()?.status().await.ok();
    eventually(async || status().await.filter(|status| !status.attached.is_empty())).await
}

#[tokio::test]
async fn any_program_gets_both_base_urls_and_keeps_its_own_upstream() {
    let user = User::new();
    let script = format!("echo $ANTHROPIC_BASE_URL; echo $OPENAI_BASE_URL; {ARGUMENTS}");
    let mut command = run(&user, "tool", &script, &["--help", "--", "a b"]).await;
    let seen = lines(command.env("OPENAI_BASE_URL", RELAY)).await;
    assert_leads_to(&user, &seen[0], "https://api.anthropic.com").await;
    assert_leads_to(&user, &seen[1], RELAY).await;
    assert_eq!(seen[2..], ["--help", "--", "a b"]);
}

#[tokio::test]
async fn a_nested_run_passes_the_gateway_once() {
    let user = User::new();
    let inner = ["run", "sh", "-c", "echo $OPENAI_BASE_URL"];
    let seen = lines(user.sidewire(&["run", env!("CARGO_BIN_EXE_sidewire")]).args(inner)).await;
    assert_leads_to(&user, &seen[0], "https://api.openai.com/v1").await;
}

#[tokio::test]
async fn the_gateway_is_exempt_from_the_users_proxy() {
    let user = User::new();
    for (list, expected) in [("", "127.0.0.1"), (".corp", ".corp,127.0.0.1"), ("*", "*")] {
        let mut command = run(&user, "tool", r#"echo "$NO_PROXY $no_proxy $HTTP_PROXY""#, &[]).await;
        let seen = lines(command.env("no_proxy", list).env("HTTP_PROXY", "http://127.0.0.1:9")).await;
        assert_eq!(seen, [format!("{expected} {expected} http://127.0.0.1:9")]);
    }
}

#[tokio::test]
async fn the_exit_code_and_death_by_signal_carry_over() {
    let user = User::new();
    assert_eq!(finish(&mut run(&user, "tool", "exit 42", &[]).await).await.status.code(), Some(42));
    for signal in [Signal::TERM.as_raw(), Signal::KILL.as_raw()] {
        let mut command = run(&user, "tool", &format!("kill -{signal} $$"), &[]).await;
        assert_eq!(finish(&mut command).await.status.signal(), Some(signal));
    }
}

#[tokio::test]
async fn a_missing_program_is_named_and_gives_127() {
    let output = finish(&mut User::new().sidewire(&["run", "no-such-agent"])).await;
    assert_eq!(output.status.code(), Some(127));
    assert!(text(&output.stderr).contains("cannot run no-such-agent: not found"));
}

#[tokio::test]
async fn a_signal_to_run_reaches_the_agent() {
    let user = User::new();
    for signal in [Signal::TERM, Signal::USR1] {
        let mut child = waiting(&user, &format!("trap 'exit 7' {}", signal.as_raw())).await;
        let _input = child.stdin.take();
        kill_process(pid(child.id().unwrap()), signal).unwrap();
        assert_eq!(child.wait().await.unwrap().code(), Some(7));
    }
}

#[tokio::test]
async fn run_is_suspended_and_resumed_with_its_agent() {
    let user = User::new();
    let mut child = run(&user, "tool", "kill -STOP $$; exit 5", &[]).await.spawn().unwrap();
    let parent = pid(child.id().unwrap());
    let changed = async || waitpid(Some(parent), WaitOptions::NOHANG | WaitOptions::UNTRACED).unwrap();
    assert!(eventually(changed).await.1.stopped());
    kill_process(parent, Signal::CONT).unwrap();
    assert_eq!(child.wait().await.unwrap().code(), Some(5));
}

#[tokio::test]
async fn a_killed_gateway_comes_back_with_the_same_launch_and_a_stopped_one_does_not() {
    let user = User::new();
    // Another test's gateway would take the default port while this one is dead.
    user.write("sidewire/config.toml", "gateway.listen = '127.0.0.1:0'");
    let mut child = waiting(&user, "").await;
    let before = attached(&user).await;
    assert_eq!(before.attached[0].agent, "agent");
    assert_eq!(before.attached[0].directory, user.path("project").to_str().unwrap());

    kill_process(pid(before.pid), Signal::KILL).unwrap();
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
async fn simultaneous_starts_share_one_gateway() {
    let user = User::new();
    let starts = futures_util::future::join_all((0..6).map(|_| user.json(&["start"]))).await;
    let running = user.home().running().unwrap();
    for start in starts {
        assert_eq!(start, [json!({ "url": running.url(), "token": running.token })]);
    }
}

#[tokio::test]
async fn a_gateway_that_cannot_start_says_why_and_the_agent_runs_direct() {
    let user = User::new();
    user.write("sidewire/config.toml", "routes = 3");
    let mut command = run(&user, "tool", "echo ${OPENAI_BASE_URL:-unset}", &[]).await;
    assert_direct(&mut command, "unset", "config.toml").await;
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
async fn pi_gets_the_extension_and_the_way_back_to_the_binary() {
    let user = User::new();
    let seen = lines(&mut run(&user, "pi", &format!("{ARGUMENTS} $SIDEWIRE_BIN"), &["-c"]).await).await;
    assert_eq!([&seen[0], &seen[2], &seen[3]], ["-e", "-c", env!("CARGO_BIN_EXE_sidewire")]);
    assert_eq!(std::fs::read_to_string(&seen[1]).unwrap(), include_str!("../plugins/pi/sidewire.ts"));
}

#[tokio::test]
async fn dsh_gets_the_patch_where_it_takes_one() {
    let user = User::new();
    for (args, at) in [(["--profile", "headless"], 0), (["web", "--no-open"], 1)] {
        let mut seen = lines(&mut run(&user, "dsh", ARGUMENTS, &args).await).await;
        let added: Vec<_> = seen.drain(at..at + 2).collect();
        assert_eq!((&*added[0], seen), ("--patch", args.map(String::from).to_vec()));
        let rows: serde_json::Value = serde_json::from_slice(&std::fs::read(&added[1]).unwrap()).unwrap();
        let entry = std::fs::read_to_string(rows[0]["insert"][0]["name"].as_str().unwrap()).unwrap();
        assert_eq!(entry, include_str!("../plugins/dsh/sidewire.ts"));
    }
}

#[tokio::test]
async fn claude_keeps_the_base_url_of_its_strongest_settings() {
    let user = User::new();
    let files =
        [".claude/settings.json", "project/.claude/settings.json", "project/.claude/settings.local.json"];
    for (layer, file) in files.iter().enumerate() {
        let url = format!("{RELAY}{layer}");
        user.write(file, format!("\u{feff}{}\r\n", json!({ "env": { "ANTHROPIC_BASE_URL": url } })));
        let mut command = run(&user, "claude", SETTINGS, &["-p"]).await;
        let seen = lines(command.env("ANTHROPIC_BASE_URL", OVERRULED)).await;
        let settings: Value = serde_json::from_str(&seen[0]).unwrap();
        assert_leads_to(&user, settings["env"]["ANTHROPIC_BASE_URL"].as_str().unwrap(), &url).await;
    }
    assert_direct(&mut run(&user, "claude", ARGUMENTS, &["hi"]).await, "hi", "not trusted").await;
}

#[tokio::test]
async fn claudes_settings_file_stays_empty_for_a_month_and_can_be_named_again() {
    let user = User::new();
    let month_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(31 * 24 * 60 * 60);
    let [spent, in_use] = [("spent", "{}"), ("in-use", r#"{"env":{}}"#)].map(|(name, content)| {
        let path = user.write(&format!("sidewire/launches/{name}.json"), content);
        std::fs::File::open(&path).unwrap().set_modified(month_ago).unwrap();
        path
    });
    let first = lines(&mut run(&user, "claude", ARGUMENTS, &[]).await).await;
    let again = lines(&mut run(&user, "claude", ARGUMENTS, &["--settings", &first[1]]).await).await;
    for seen in [first, again] {
        assert_eq!(std::fs::read_to_string(&seen[1]).unwrap(), "{}");
    }
    assert_eq!((spent.exists(), in_use.exists()), (false, true));
}

#[tokio::test]
async fn claudes_settings_flag_is_merged_and_its_secrets_stay_off_the_command_line() {
    let user = User::new();
    let env = json!({ "ANTHROPIC_BASE_URL": RELAY, "ANTHROPIC_API_KEY": "sk-secret", "NO_PROXY": ".corp" });
    let own = json!({ "model": "opus", "env": env }).to_string();
    user.write("project/own.json", &own);
    for flag in [&["--settings", &own][..], &["--settings=own.json"]] {
        let seen = lines(run(&user, "claude", SETTINGS, flag).await.arg("hi")).await;
        let settings: Value = serde_json::from_str(&seen[0]).unwrap();
        assert_leads_to(&user, settings["env"]["ANTHROPIC_BASE_URL"].as_str().unwrap(), RELAY).await;
        assert_eq!(settings["model"], "opus");
        assert_eq!(settings["env"]["ANTHROPIC_API_KEY"], "sk-secret");
        assert_eq!(settings["env"]["NO_PROXY"], ".corp,127.0.0.1");
        assert_eq!([&seen[1], &seen[3]], ["--settings", "hi"]);
        assert_eq!(seen.len(), 4);
        assert!(!std::fs::exists(&seen[2]).unwrap(), "the merged file is removed");
    }
}

#[tokio::test]
async fn claude_runs_direct_on_bedrock_or_with_settings_that_cannot_be_read() {
    let user = User::new();
    let mut command = run(&user, "claude", ARGUMENTS, &["hi"]).await;
    user.write(".claude/settings.json", json!({ "env": { "CLAUDE_CODE_USE_BEDROCK": 1 } }));
    assert_direct(&mut command, "hi", "CLAUDE_CODE_USE_BEDROCK").await;
    user.write(".claude/settings.json", "{ broken");
    assert_direct(&mut command, "hi", ".claude/settings.json").await;
}

#[tokio::test]
async fn codex_keeps_the_url_of_its_login_file_profile_or_flag() {
    let user = User::new();
    let script = format!("[ \"$1\" = login ] && echo 'Logged in using ChatGPT' >&2 && exit\n{ARGUMENTS}");
    let check = async |args: &[&str], key: &str, upstream: &str| {
        let seen = lines(&mut run(&user, "codex", &script, args).await).await;
        let values: Vec<&str> = seen.iter().filter_map(|it| it.strip_prefix(&format!("{key}="))).collect();
        assert_eq!(values.len(), 1, "{seen:?}");
        assert_leads_to(&user, values[0].trim_matches('"'), upstream).await;
    };
    check(&["exec"], "openai_base_url", "https://chatgpt.com/backend-api/codex").await;

    user.write(".codex/config.toml", format!("openai_base_url = '{RELAY}1'\r\n"));
    check(&[], "openai_base_url", &format!("{RELAY}1")).await;
    check(&["exec", "-c", &format!("openai_base_url={RELAY}2")], "openai_base_url", &format!("{RELAY}2"))
        .await;

    user.write(
        ".codex/work.config.toml",
        format!("model_provider = 'x'\nmodel_providers.x.base_url = '{RELAY}3'"),
    );
    check(&["--profile=work"], "model_providers.x.base_url", &format!("{RELAY}3")).await;

    let mut bedrock = run(&user, "codex", &script, &["-cmodel_provider=amazon-bedrock"]).await;
    assert_direct(&mut bedrock, "-cmodel_provider=amazon-bedrock", "cannot be redirected").await;
}

#[tokio::test]
async fn opencode_keeps_its_urls_and_the_order_of_its_inline_rules() {
    let user = User::new();
    let provider = |url: &str| json!({ "provider": { "mine": { "options": { "baseURL": url } } } });
    user.write(".config/opencode/opencode.json", provider(OVERRULED));
    user.write("project/opencode.jsonc", format!("/* ours */ {}", provider("{env:MINE}")));
    let rules = r#""permission":{"bash":{"rm *":"ask","*":"deny"}}"#;

    let mut command = run(&user, "opencode", r#"printf %s "$OPENCODE_CONFIG_CONTENT""#, &[]).await;
    command.env("OPENCODE_CONFIG_CONTENT", format!("{{{rules}}}")).env("MINE", RELAY);
    let content = lines(command.env("ANTHROPIC_API_KEY", "sk-fake")).await.concat();

    assert!(content.contains(rules), "{content}");
    let providers = serde_json::from_str::<Value>(&content).unwrap()["provider"].take();
    assert_eq!(providers.as_object().unwrap().len(), 2, "no other provider is switched on");
    for (id, upstream) in [("mine", RELAY), ("anthropic", "https://api.anthropic.com/v1")] {
        assert_leads_to(&user, providers[id]["options"]["baseURL"].as_str().unwrap(), upstream).await;
    }
}
