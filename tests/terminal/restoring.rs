//! However the panel ends, the shell gets its terminal back.

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::common::{Gateway, eventually};
use crate::tmux::{Tmux, set_up};

/// Runs `program` between two readings of the terminal's modes, and leaves its process id in the gateway's home.
fn watched(program: &str) -> String {
    format!(
        r#"m=$(stty -g); sh -c 'echo $$ >"$SIDEWIRE_HOME/panel"; exec {program}'; c=$?; [ $m = $(stty -g) ] && echo "same modes after $c.""#
    )
}

fn pid(gateway: &Gateway) -> Pid {
    Pid::from_raw(std::fs::read_to_string(gateway.file("panel")).unwrap().trim().parse().unwrap()).unwrap()
}

async fn restored(tmux: &Tmux, code: i32) -> String {
    let screen = tmux.shows(&format!("same modes after {code}.")).await;
    assert_eq!([tmux.variable("alternate_on"), tmux.variable("cursor_flag")], ["0", "1"]);
    // With bracketed paste still on, the shell would get the brackets too.
    tmux.run(&["set-buffer", "echo pasted $((6 * 7))\n"]);
    tmux.run(&["paste-buffer", "-p"]);
    tmux.shows("pasted 42").await;
    screen
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn after_esc() {
    let (_sim, _gateway, tmux) = set_up().await;
    tmux.open(&watched("sidewire ask")).await;
    tmux.press("Escape");
    restored(&tmux, 0).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn after_a_signal_of_which_it_then_dies() {
    for signal in [Signal::TERM, Signal::HUP] {
        let (_sim, gateway, tmux) = set_up().await;
        tmux.open(&watched("sidewire ask")).await;
        kill_process(pid(&gateway), signal).unwrap();
        restored(&tmux, 128 + signal.as_raw()).await;
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn after_a_panic_whose_message_stays_readable() {
    if std::env::var_os("TMUX_PANE").is_some() && std::env::var_os("PANIC_ON_SCREEN").is_some() {
        let _screen = sidewire_tui::Screen::enter().unwrap();
        panic!("on purpose");
    }
    let (_sim, _gateway, tmux) = set_up().await;
    let own = std::env::current_exe().unwrap();
    tmux.prompt().await;
    tmux.enter(&watched(&format!(
        "env PANIC_ON_SCREEN=1 \"{}\" --ignored --nocapture after_a_panic",
        own.display()
    )));
    assert!(restored(&tmux, 101).await.contains("\non purpose\n"));
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_closed_terminal_leaves_no_process() {
    let (_sim, gateway, tmux) = set_up().await;
    tmux.open(&watched("sidewire ask")).await;
    let pid = pid(&gateway);
    drop(tmux);
    eventually(async || test_kill_process(pid).err()).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn what_cannot_be_opened_is_refused_in_plain_text() {
    let (_sim, gateway, tmux) = set_up().await;
    gateway.run(&["ask"]).await.failed_with("terminal");
    tmux.prompt().await;
    tmux.enter(&watched("sidewire ask --follow"));
    assert!(restored(&tmux, 1).await.contains("there is no aside to follow up on"));
}
