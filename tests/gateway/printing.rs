//! What holds for every command that prints: a closed pipe is no failure, and `NO_COLOR` is honoured.

use std::collections::BTreeSet;

use sidewire_os::IS_WINDOWS;
use sidewire_sim::{Api, Sim};
use tokio::process::Command;

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, Output};
use crate::misses::{change_the_day, set_up};

const PRINTING: &[&str] = &[
    "",
    "--help",
    "--version",
    "help ask",
    "ask why?",
    "ask --json why?",
    "asides",
    "asides --json",
    "completions bash",
    "demo",
    "demo --json",
    "diff before.json before.json",
    "diff --json before.json before.json",
    "disable search",
    "doctor",
    "doctor --json",
    "enable search",
    "log",
    "log --json",
    "metrics",
    "prices",
    "prices --json gpt-5.5",
    "quota",
    "quota --json",
    "report",
    "report --csv",
    "report --html",
    "report --json",
    "search herons",
    "search --json herons",
    "start",
    "start --json",
    "status",
    "status --json",
    "status --line",
    "warm --off",
    "warm --off --json",
    "why",
    "why --json",
];
/// These have no results for a reader: they draw on a terminal, write files, or leave standard output to an agent.
const OTHERS: &[&str] =
    &["eject", "hook", "install", "man", "restart", "run", "serve", "stop", "top", "uninstall"];

/// A gateway that has something to say to every command.
async fn busy() -> (Sim, Gateway) {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    std::fs::write(gateway.file("before.json"), agent.push_user("two").body().to_string()).unwrap();
    change_the_day(&mut agent);
    std::fs::write(gateway.file("after.json"), agent.body().to_string()).unwrap();
    agent.say("three").await;
    Dialogue::new(&gateway, Api::Responses).say("one").await;
    (sim, gateway)
}

/// With no agent for `doctor` to find.
fn typed(gateway: &Gateway, line: &str) -> Command {
    let mut command = gateway.command(&line.split_whitespace().collect::<Vec<_>>());
    command.env("PATH", gateway.home());
    command
}

fn closed() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

async fn output(command: &mut Command) -> Output {
    Output::of(command.spawn().unwrap()).await
}

#[tokio::test]
async fn these_tests_know_every_command() {
    let help = Gateway::unstarted("").run(&["--help"]).await.stdout;
    let listed = help.lines().take_while(|line| *line != "Options:").filter(|line| line.starts_with("  "));
    let listed: BTreeSet<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    let known = PRINTING.iter().chain(OTHERS).filter_map(|line| line.split_whitespace().next());
    assert_eq!(listed, known.filter(|name| !name.starts_with('-') && *name != "help").collect());
}

#[tokio::test]
async fn a_closed_pipe_is_quiet_and_hides_no_verdict() {
    let (_sim, gateway) = busy().await;
    for line in PRINTING {
        let Output { code, stderr, .. } = output(typed(&gateway, line).stdout(closed())).await;
        assert_eq!(code, Some(0), "{line}: {stderr}");
        assert!(!stderr.contains("sidewire:") && !stderr.contains("pipe"), "{line}: {stderr}");
    }

    let (name, script) = if IS_WINDOWS { ("pi.cmd", "@exit /b 1") } else { ("pi", "#!/bin/sh\nexit 1\n") };
    std::fs::write(gateway.file(name), script).unwrap();
    sidewire_os::program::make_executable(&gateway.file(name)).unwrap();
    for (line, code) in [
        ("diff before.json after.json", 1),
        ("doctor", 1),
        ("why 99", 1),
        ("run no-agent", 127),
        ("nonsense", 2),
    ] {
        let ended = output(typed(&gateway, line).stdout(closed()).stderr(closed())).await;
        assert_eq!(ended.code, Some(code), "{line}");
    }
}

#[tokio::test]
async fn no_color_beats_even_a_wish_for_colour() {
    let (_sim, gateway) = busy().await;
    let is_styled = async |line: &str, no_color: &str| {
        let shown = output(typed(&gateway, line).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color)).await;
        assert_ne!(shown.stdout, "", "{line}: {}", shown.stderr);
        (shown.stdout + &shown.stderr).contains('\u{1b}')
    };
    let styled = ["--help", "why", "diff before.json after.json", "demo"];
    for line in styled {
        assert!(is_styled(line, "").await, "{line}");
    }
    for line in PRINTING.iter().chain(&styled).collect::<BTreeSet<_>>() {
        assert!(!is_styled(line, "1").await, "{line}");
    }
}
